//! The CPU's identity, as the tables' map files write it.

use std::fmt;
use std::str::FromStr;

use bareperf_metrics::__private::CpuModel;
use regex_lite::Regex;

use crate::CpuIdError;

/// In Arm's main id register, everything but the variant and the revision.
const ARM_MODEL_BITS: u64 = 0xff0f_fff0;

/// A CPU model: `GenuineIntel-6-8F-8` (vendor, decimal family, hex model and stepping), or on Arm
/// the main id register, such as `0x410fd0c0`. A machine with several kinds of Arm core has several,
/// with commas between.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CpuId(String);

impl CpuId {
    /// From `/proc/cpuinfo`, if that can be read.
    #[must_use]
    pub fn of_this_machine() -> Option<Self> {
        Self::from_cpuinfo(&std::fs::read_to_string("/proc/cpuinfo").ok()?)
    }

    fn from_cpuinfo(cpuinfo: &str) -> Option<Self> {
        let mut ids: Vec<String> = cpuinfo.split("\n\n").filter_map(one_cpu).collect();
        ids.sort();
        ids.dedup();
        (!ids.is_empty()).then(|| Self(ids.join(",")))
    }

    pub(crate) fn is_arm(&self) -> bool {
        self.arm_models().next().is_some()
    }

    /// That of its first kind of core.
    #[doc(hidden)]
    #[must_use]
    pub fn model(&self) -> Option<CpuModel> {
        CpuModel::named(self.0.split(',').next()?)
    }

    pub(crate) fn is_from(&self, vendor: &str) -> bool {
        self.0.starts_with(vendor)
    }

    fn arm_models(&self) -> impl Iterator<Item = u64> {
        self.0.split(',').filter_map(arm_model)
    }

    /// Whether the pattern from a map file or an Arm table stands for this CPU.
    pub(crate) fn matches(&self, pattern: &str) -> Result<bool, regex_lite::Error> {
        if let Some(model) = arm_model(pattern) {
            return Ok(self.arm_models().any(|own| own == model));
        }
        // A pattern may leave out the stepping.
        let pattern = Regex::new(&format!("(?i)^(?:{pattern})(?:-[[:xdigit:]]+)?$"))?;
        Ok(self.0.split(',').any(|id| pattern.is_match(id)))
    }
}

/// Arm's own tables shorten the register to the implementer and the part, as in `0x41d0c`.
fn arm_model(text: &str) -> Option<u64> {
    let id = u64::from_str_radix(text.trim().strip_prefix("0x")?, 16).ok()?;
    Some(if id >> 20 == 0 { main_id(id >> 12, id & 0xfff) } else { id & ARM_MODEL_BITS })
}

fn main_id(implementer: u64, part: u64) -> u64 {
    implementer << 24 | 0xf << 16 | part << 4
}

fn one_cpu(block: &str) -> Option<String> {
    let field = |name: &str| {
        block.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.trim() == name)
    };
    let number = |name: &str| crate::definition::parse_number(field(name)?.1);
    match field("vendor_id") {
        Some((_, vendor)) => {
            let stepping = number("stepping").unwrap_or(0);
            Some(format!(
                "{}-{}-{:X}-{stepping:X}",
                vendor.trim(),
                number("cpu family")?,
                number("model")?
            ))
        }
        None => {
            let revision =
                number("CPU variant").unwrap_or(0) << 20 | number("CPU revision").unwrap_or(0);
            Some(format!(
                "{:#010x}",
                main_id(number("CPU implementer")?, number("CPU part")?) | revision
            ))
        }
    }
}

impl FromStr for CpuId {
    type Err = CpuIdError;

    fn from_str(text: &str) -> Result<Self, CpuIdError> {
        let is_id = |id: &str| arm_model(id).is_some() || (3..=4).contains(&id.split('-').count());
        text.split(',').all(is_id).then(|| Self(text.trim().to_owned())).ok_or(CpuIdError)
    }
}

impl fmt::Display for CpuId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_text_is_refused() {
        assert!(
            ["", "skylake", "0xfg", "0x410fd0c0,"]
                .iter()
                .all(|text| text.parse::<CpuId>().is_err())
        );
    }

    #[test]
    fn x86_ids_match_with_or_without_a_stepping() {
        let cpu = "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 85\nmodel name\t: X\nstepping\t: 11\n\n";
        let id = CpuId::from_cpuinfo(&cpu.repeat(2)).unwrap();
        assert_eq!(id.to_string(), "GenuineIntel-6-55-B");
        let patterns = [
            "GenuineIntel-6-55",
            "GenuineIntel-6-55-[56789AB]",
            "GenuineIntel-6-55-[0-4]",
            "GenuineIntel-6-5",
        ];
        assert_eq!(
            patterns.map(|pattern| id.matches(pattern).unwrap()),
            [true, true, false, false]
        );
    }

    #[test]
    fn each_kind_of_arm_core_matches_in_either_notation() {
        let id = CpuId::from_cpuinfo("CPU implementer : 0x41\nCPU part : 0xd05\n\nCPU implementer : 0x41\nCPU part : 0xd0b\n").unwrap();
        assert_eq!(id.to_string(), "0x410fd050,0x410fd0b0");
        assert_eq!(
            ["0x41d05", "0x00000000413fd0b1", "0x41d0c"]
                .map(|pattern| id.matches(pattern).unwrap()),
            [true, true, false]
        );
    }
}
