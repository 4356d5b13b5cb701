//! `cargo xtask bench`.

mod chart;
mod command;
mod figures;
mod harnesses;
mod of_c;
mod rows;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use clap::ValueEnum;
pub use figures::Figures;
pub use rows::check_limits;

use crate::arch::Arch;
use crate::build;
use crate::guest::{ARM_EXACT, Boot, Guest, Plan, User, X86, X86_AMD, X86_HYBRID};
use crate::provision::cargo_for;
use crate::shell::Run;

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Measure just these parts
    parts: Vec<Part>,
    /// Print an array of {"name", "unit", "value", "floor", "best_peer"} in place of the table
    #[arg(long)]
    json: bool,
    /// Also draw the main rows, as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

/// What the rows are measured by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Part {
    /// Sizes, and instructions in QEMU guests
    Instructions,
    /// The instructions of the C library, libperf and PAPI, in QEMU guests
    C,
    /// Times on this machine
    Times,
    /// The preloaded library, on this machine
    Malloc,
    /// The command beside perf, on this machine
    Command,
    /// The benchmark harness beside gungraun, on this machine
    Harness,
    /// Cycles and nanoseconds from this machine's PMU
    Hardware,
    /// How time and memory grow
    Growth,
}

fn measure(part: Part) -> Result<String> {
    let program = |arch: Arch| build::peers(arch, &["--bin=bareperf-peers"])?.get("bareperf-peers");
    let in_guest = |guest: Guest, program: &Path, argument: &str| {
        eprintln!("counting instructions in {}", guest.name);
        let mut plan = Plan::default();
        plan.run("instructions", User::Root, program, &[argument.into()]);
        Boot::prepare(guest)?.run(plan)?.output()
    };
    let mut lines = String::new();
    match part {
        Part::Instructions => {
            lines += &sizes()?;
            lines += &in_guest(ARM_EXACT, &program(Arch::Aarch64)?, "instructions")?;
            let x86 = program(Arch::X86_64)?;
            let counted =
                in_guest(X86_AMD, &x86, "counted")? + &in_guest(X86_HYBRID, &x86, "counted")?;
            lines += &figures::reconcile(&counted, &in_guest(X86, &x86, "instructions")?)?;
        }
        Part::C => {
            // PAPI does not know the CPU of the other exact Arm guest.
            for guest in [X86_AMD, Guest::named("arm-6.1-32bit").map_err(anyhow::Error::msg)?] {
                lines += &in_guest(guest, &of_c::instructions(guest.arch)?, "")?;
            }
        }
        Part::Times => lines += &Command::new(program(Arch::HOST)?).arg("times").read()?,
        Part::Malloc => lines += &of_c::malloc_time()?,
        Part::Command => lines += &command::measure()?,
        Part::Harness => lines += &harnesses::measure()?,
        Part::Hardware => lines += &Command::new(program(Arch::HOST)?).arg("hardware").read()?,
        Part::Growth => {
            for feature in ["", "hundred", "thousand", "ten-thousand"] {
                let sites = build::peers(Arch::HOST, &["--bin=sites", "--features", feature])?;
                lines += &Command::new(sites.get("sites")?).read()?;
            }
            let growth =
                ["run", "--quiet", "--release", "--package=bareperf-figures", "--example=growth"];
            lines += &cargo_for(Arch::HOST)?.args(growth).arg("--features=growth").read()?;
        }
    }
    Ok(lines)
}

type Contender<'a> = (&'a str, &'a dyn Fn() -> Result<f64>);

/// Lets the contenders take turns, and gives each one's median in the format of the benchmark's own lines.
fn race(row: &str, unit: &str, rounds: usize, contenders: &[Contender<'_>]) -> Result<String> {
    let mut figures = vec![Vec::new(); contenders.len()];
    for _ in 0..rounds {
        for ((_, run), figures) in contenders.iter().zip(&mut figures) {
            figures.push(run()?);
        }
    }
    let mut lines = String::new();
    for ((whose, _), mut figures) in contenders.iter().zip(figures) {
        figures.sort_by(f64::total_cmp);
        lines += &format!("{row}\t{whose}\t{unit}\t{}\n", figures[rounds / 2]);
    }
    Ok(lines)
}

pub fn run(options: &Options) -> Result<()> {
    let parts = if options.parts.is_empty() { Part::value_variants() } else { &options.parts };
    let lines = parts.iter().map(|part| measure(*part)).collect::<Result<String>>()?;
    let figures = Figures::parse(&lines);
    if options.json {
        println!("{:#}", figures.json());
    } else {
        println!("{}\n", this_machine()?);
        print!("{}", figures.table());
    }
    if let Some(path) = &options.chart {
        std::fs::write(path, chart::draw(&figures))?;
    }
    Ok(())
}

/// What someone who reads pasted figures needs to know.
fn this_machine() -> Result<String> {
    let about_cpu = Command::new("lscpu").env("LC_ALL", "C").read()?;
    let field = |name: &str| {
        about_cpu.lines().find_map(|line| Some(line.trim().strip_prefix(name)?.trim()))
    };
    let system = Command::new("uname").arg("-srm").read()?;
    let rust = Command::new("rustc").arg("--version").read()?;
    let host = field("Hypervisor vendor:")
        .map_or("no hypervisor seen".into(), |name| format!("under {name}"));
    Ok(format!(
        "{}, {host}; {}; {}",
        field("Model name:").unwrap_or("an unknown CPU"),
        system.trim(),
        rust.trim()
    ))
}

/// In the format of the benchmark's own lines.
pub fn sizes() -> Result<String> {
    let programs = build::no_libc(Arch::X86_64)?;
    let line = |(row, whose, program): (&str, &str, &str)| -> Result<String> {
        Ok(format!("{row}\t{whose}\tbytes\t{}\n", programs.get(program)?.metadata()?.len()))
    };
    let programs = [
        ("size", "bareperf", "smallest"),
        ("size", "floor", "bare"),
        ("size-general", "bareperf", "general"),
        ("size-general", "floor", "bare"),
    ];
    programs.into_iter().map(line).collect()
}
