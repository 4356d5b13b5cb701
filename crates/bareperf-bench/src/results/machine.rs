//! Where and with what a figure was measured.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Machine {
    pub(super) architecture: String,
    pub(super) cpu: String,
    /// Unknown for a command.
    pub(super) compiler: Option<String>,
}

impl Machine {
    pub(super) fn this(compiler: Option<&str>) -> Self {
        let about = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        Self {
            architecture: std::env::consts::ARCH.into(),
            cpu: cpu_in(&about),
            compiler: compiler.map(String::from),
        }
    }
}

/// An x86 CPU has a name, and an Arm one only numbers.
fn cpu_in(cpuinfo: &str) -> String {
    let field = |wanted: &str| {
        let mut fields = cpuinfo.lines().filter_map(|line| line.split_once(':'));
        let (_, value) = fields.find(|(name, _)| name.trim() == wanted)?;
        Some(if wanted == "model name" {
            value.trim().into()
        } else {
            format!("{wanted} {}", value.trim())
        })
    };
    let fields = ["model name", "cpu family", "model", "CPU implementer", "CPU part"];
    let found = Vec::from_iter(fields.into_iter().filter_map(field));
    if found.is_empty() { "unknown".into() } else { found.join(", ") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_kinds_of_cpu_are_told() {
        let x86 = "cpu family\t: 25\nmodel\t\t: 1\nmodel name\t: AMD EPYC\n";
        let arm = "CPU implementer\t: 0x41\nCPU part\t: 0xd0c\n";
        assert_eq!(
            [x86, arm, ""].map(cpu_in),
            ["AMD EPYC, cpu family 25, model 1", "CPU implementer 0x41, CPU part 0xd0c", "unknown"]
        );
    }
}
