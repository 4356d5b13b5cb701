//! `cargo xtask bench`.

mod chart;
mod figures;
mod rows;

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
pub use figures::Figures;
pub use rows::check_limits;

use crate::arch::Arch;
use crate::build;
use crate::guest::{ARM_EXACT, Boot, Plan, User, X86};
use crate::provision::cargo_for;
use crate::shell::Run;

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Print an array of {"name", "unit", "value", "floor", "best_peer"} in place of the table
    #[arg(long)]
    json: bool,
    /// Also draw the main rows, as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

pub fn run(options: &Options) -> Result<()> {
    let program = |arch: Arch| build::peers(arch, &["--bin=bareperf-peers"])?.get("bareperf-peers");
    let mut lines = sizes()?;
    for guest in [X86, ARM_EXACT] {
        eprintln!("counting instructions in {}", guest.name);
        let (boot, mut plan) = (Boot::prepare(guest)?, Plan::default());
        plan.run("instructions", User::Root, &program(guest.arch)?, &["instructions".into()]);
        lines += &boot.run(plan)?.output()?;
    }
    eprintln!("timing this machine");
    for part in ["times", "hardware"] {
        lines += &Command::new(program(Arch::HOST)?).arg(part).read()?;
    }
    for feature in ["", "hundred", "thousand", "ten-thousand"] {
        let sites = build::peers(Arch::HOST, &["--bin=sites", "--features", feature])?;
        lines += &Command::new(sites.get("sites")?).read()?;
    }
    let growth = ["run", "--quiet", "--release", "--package=bareperf-bench", "--example=growth"];
    lines += &cargo_for(Arch::HOST)?.args(growth).arg("--features=growth").read()?;

    let figures = Figures::parse(&lines);
    if options.json {
        println!("{:#}", figures.json());
    } else {
        print!("{}", figures.table());
    }
    options.chart.iter().try_for_each(|path| std::fs::write(path, chart::draw(&figures)))?;
    Ok(())
}

/// In the format of the benchmark's own lines.
pub fn sizes() -> Result<String> {
    let programs = build::no_libc(Arch::X86_64)?;
    let line = |(whose, program): (&str, &str)| -> Result<String> {
        Ok(format!("size\t{whose}\tbytes\t{}\n", programs.get(program)?.metadata()?.len()))
    };
    [("bareperf", "smallest"), ("floor", "bare")].into_iter().map(line).collect()
}
