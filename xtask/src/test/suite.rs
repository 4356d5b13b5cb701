//! The programs that run on the host and in every guest alike.

use std::path::PathBuf;

use anyhow::Result;

use crate::arch::Arch;
use crate::build;

/// The tests that interrupt reads at every instruction. They take too long under emulation.
pub const EXHAUSTIVE: [&str; 3] =
    ["emulated::exhaustive", "emulated::broken_readers", "emulated::scopes"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// What every change must pass.
    Usual,
    /// Also what is slow and rarely fails.
    Thorough,
}

/// Which kernel tests to run.
#[derive(Clone, Copy, Debug)]
pub struct Selection<'a> {
    pub depth: Depth,
    pub filter: Option<&'a str>,
}

impl Selection<'_> {
    /// The arguments for the harness, which takes `--include-ignored` to mean a thorough run.
    pub fn arguments(self, left_out: &[&str]) -> Vec<String> {
        let mut arguments = Vec::from_iter(left_out.iter().map(|name| format!("--skip={name}")));
        arguments.push("--color=never".into());
        if self.depth == Depth::Thorough {
            arguments.push("--include-ignored".into());
        }
        arguments.extend(self.filter.map(String::from));
        arguments
    }
}

#[derive(Debug)]
pub struct Suite {
    pub kernel_tests: PathBuf,
    /// The `bareperf` command, which the kernel tests look for on PATH.
    pub command: PathBuf,
    /// Programs that pass by exiting with 0, under their labels.
    pub programs: Vec<(String, PathBuf)>,
}

impl Suite {
    pub fn build(arch: Arch, selection: Selection<'_>) -> Result<Self> {
        let built = build::for_guests(arch)?;
        let mut programs = Vec::new();
        // Building them for a second CPU takes too long for every run.
        if selection.filter.is_none() && (arch == Arch::HOST || selection.depth == Depth::Thorough)
        {
            let no_libc = build::no_libc(arch)?;
            for name in build::NO_LIBC_PROGRAMS {
                programs.push((format!("no-libc {name}"), no_libc.get(name)?));
            }
            if selection.depth == Depth::Thorough {
                for program in build::for_no_os(arch)? {
                    programs.push((
                        program.file_name().unwrap_or_default().display().to_string(),
                        program,
                    ));
                }
            }
        }
        if selection.filter.is_none() {
            programs.push(("example hot_loop".into(), built.get("hot_loop")?));
        }
        Ok(Self { kernel_tests: built.get("kernel")?, command: built.get("bareperf")?, programs })
    }
}
