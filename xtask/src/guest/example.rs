//! `cargo xtask guest`.

use anyhow::Result;

use super::{ARM_EXACT, Boot, Guest, Plan, User};
use crate::build;

#[derive(Debug, clap::Args)]
pub struct Options {
    /// The guest to boot
    #[arg(long, default_value = ARM_EXACT.name, value_parser = Guest::named)]
    on: Guest,
    /// The example's name
    example: String,
    /// Its arguments
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<String>,
}

pub fn run(options: &Options) -> Result<()> {
    let Options { on: guest, example, arguments } = options;
    let boot = Boot::prepare(*guest)?;
    let program = build::example(guest.arch, example)?;
    let mut plan = Plan::default();
    plan.run(example, User::Root, &program, arguments);
    eprintln!(
        "booting {}; its PMU is emulated, so cycles are not those of a real CPU\n",
        guest.name
    );
    print!("{}", boot.run(plan)?.output()?);
    Ok(())
}
