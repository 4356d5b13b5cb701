//! The programs that run on the host and in every guest alike.

use std::path::PathBuf;

use anyhow::Result;

use crate::arch::Arch;
use crate::build;

/// The tests that interrupt reads at every instruction. They take too long under emulation.
pub const EXHAUSTIVE: [&str; 2] = ["emulated::exhaustive", "emulated::broken_readers"];

#[derive(Debug)]
pub struct Suite {
    pub kernel_tests: PathBuf,
    /// The `bareperf` command, which the kernel tests look for on PATH.
    pub command: PathBuf,
    /// Programs that pass by exiting with 0, under their labels.
    pub programs: Vec<(String, PathBuf)>,
}

impl Suite {
    pub fn build(arch: Arch, filtered: bool) -> Result<Self> {
        let built = build::for_guests(arch)?;
        let mut programs = Vec::new();
        if !filtered {
            let no_libc = build::no_libc(arch)?;
            for name in build::NO_LIBC_PROGRAMS {
                programs.push((format!("no-libc {name}"), no_libc.get(name)?));
            }
            programs.push(("example hot_loop".into(), built.get("hot_loop")?));
        }
        Ok(Self { kernel_tests: built.get("kernel")?, command: built.get("bareperf")?, programs })
    }
}

pub fn harness_arguments(filter: Option<&str>, skipped: &[&str]) -> Vec<String> {
    let skips = skipped.iter().map(|name| format!("--skip={name}"));
    skips.chain(["--color=never"].into_iter().chain(filter).map(String::from)).collect()
}
