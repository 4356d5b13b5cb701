//! `cargo xtask allocators`: one program over each of several allocators, measured by `libbareperf-malloc.so`.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::arch::Arch;
use crate::c::Installed;
use crate::provision;
use crate::shell::Run;

/// Python parses one of its own modules, with its small objects sent to `malloc` too.
const DEFAULT: [&str; 5] = [
    "env",
    "PYTHONMALLOC=malloc",
    "python3",
    "-c",
    "import argparse, ast, inspect\nfor _ in range(40): ast.parse(inspect.getsource(argparse))",
];
const RUNS: usize = 5;

#[derive(Debug, clap::Args)]
pub struct Options {
    /// The program and its arguments. Its process that makes the most calls is shown
    #[arg(last = true)]
    command: Vec<String>,
}

pub fn run(options: &Options) -> Result<()> {
    let installed = Installed::temporarily(Arch::HOST)?;
    let ours = installed.path("lib/libbareperf-malloc.so").display().to_string();
    let command =
        if options.command.is_empty() { &DEFAULT.map(String::from)[..] } else { &options.command };
    println!(
        "| Allocator | Calls | ms in all | Page faults | `malloc[<=64]`, p50 and p99 ns | `free`, p50 and p99 ns | Slowest call, µs |"
    );
    println!("|---|---|---|---|---|---|---|");
    println!("| glibc | {} |", row(command, &ours)?);
    for name in provision::ALLOCATORS {
        println!(
            "| {name} | {} |",
            row(command, &format!("{ours} {}", provision::allocator(name)?.display()))?
        );
    }
    Ok(())
}

/// The times come from the median of some runs with no events, since reading those disturbs the caches.
fn row(command: &[String], preload: &str) -> Result<String> {
    let mut runs = (0..RUNS).map(|_| scopes(command, preload, "")).collect::<Result<Vec<_>>>()?;
    runs.sort_by_key(|rows| sum(rows, "/time_ns"));
    let rows = &runs[RUNS / 2];
    let quantiles = |name: &str| match rows.iter().find(|row| row["name"] == name) {
        Some(row) => format!("{}, {}", row["p50_ns"], row["p99_ns"]),
        None => "-".into(),
    };
    let slowest = rows.iter().filter_map(|row| row["max_ns"].as_u64()).max().unwrap_or(0);
    Ok(format!(
        "{} | {} | {} | {} | {} | {}",
        sum(rows, "/calls"),
        sum(rows, "/time_ns") / 1_000_000,
        sum(&scopes(command, preload, "page-faults:u")?, "/events/0/total"),
        quantiles("malloc[<=64]"),
        quantiles("free"),
        slowest / 1000
    ))
}

fn sum(rows: &[Value], pointer: &str) -> u64 {
    rows.iter().filter_map(|row| row.pointer(pointer)?.as_u64()).sum()
}

fn scopes(command: &[String], preload: &str, events: &str) -> Result<Vec<Value>> {
    let directory = tempfile::tempdir()?;
    let mut program = Command::new(&command[0]);
    program.args(&command[1..]).env("LD_PRELOAD", preload).env("BAREPERF_EVENTS", events);
    program
        .env("BAREPERF_REPORT", directory.path().join("%p.json"))
        .env("BAREPERF_ONE_IN", "1")
        .read()?;
    let read = |file: &Path| -> Result<Vec<Value>> {
        let json: Value = std::fs::read_to_string(file)?.parse()?;
        Ok(json["scopes"].as_array().cloned().unwrap_or_default())
    };
    let reports = std::fs::read_dir(&directory)?
        .map(|file| read(&file?.path()))
        .collect::<Result<Vec<_>>>()?;
    reports
        .into_iter()
        .max_by_key(|rows| sum(rows, "/calls"))
        .context("it wrote no report; is it linked statically?")
}
