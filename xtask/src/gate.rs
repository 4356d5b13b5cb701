//! `cargo xtask gate`: our own use of the benchmark harness.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::arch::Arch;
use crate::build;
use crate::shell::workspace;

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Record today's counts as the baseline
    #[arg(long)]
    save: bool,
}

/// The baseline is of this CPU.
pub const ARCH: Arch = Arch::X86_64;

pub fn command(saves: bool) -> Result<Command> {
    let mut gated = Command::new(build::example(Arch::HOST, "gated")?);
    gated.current_dir(workspace().join("tests/bench")).env_remove("CARGO_PKG_NAME");
    gated.args(["--event=instructions", "--single-step", "--duration=0.01"]);
    if saves {
        gated.arg("--save-baseline=baseline.json");
    } else {
        // There is room for other compilers.
        gated.args(["--baseline=baseline.json", "--limit=instructions=10%"]);
    }
    Ok(gated)
}

pub fn run(options: &Options) -> Result<()> {
    ensure!(Arch::HOST == ARCH, "the baseline is for {}", ARCH.name());
    ensure!(command(options.save)?.status()?.success(), "the gate failed");
    Ok(())
}
