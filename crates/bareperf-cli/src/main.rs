//! The `bareperf` command.

mod catalog;
mod compare;
mod counting;
mod derive;
mod doctor;
mod explain;
mod list;
mod metric_output;
mod perf_flags;
mod record;
mod stat;
mod streams;
mod sys;
mod text;
mod watched;

use std::process::ExitCode;

use anyhow::Result;
use bareperf_bench::results::{bad_input, status_after, unless_reader_left};
use clap::Parser;

/// Linux performance counters
#[derive(Debug, Parser)]
#[command(name = "bareperf", version)]
enum Command {
    /// Find out what works on this machine, and how to fix the rest
    Doctor,
    /// List the names of events and metrics
    List(list::Options),
    /// Show how events are encoded, or what a metric needs. Opens nothing
    Explain(explain::Options),
    /// Count events while a command or a process runs
    Stat(Box<stat::Options>),
    /// Sample a command or a process, and show its hottest functions
    Record(Box<record::Options>),
    /// Work metrics out from the saved output of `perf stat` or `bareperf stat`
    Derive(derive::Options),
    /// Compare commands with each other or with a baseline, and fail on a regression
    Compare(Box<compare::Options>),
}

fn main() -> ExitCode {
    let out = &mut std::io::stdout().lock();
    let printed = |written: Result<()>| unless_reader_left(written).map(|()| ExitCode::SUCCESS);
    let command = Command::try_parse().unwrap_or_else(|error| perf_flags::explained(error).exit());
    let result = match command {
        Command::Doctor => printed(doctor::run(out)),
        Command::List(options) => printed(list::run(&options, out)),
        Command::Explain(options) => printed(explain::run(&options, out)),
        Command::Stat(options) => stat::run(*options),
        Command::Record(options) => record::run(&options),
        Command::Derive(options) => printed(derive::run(&options, out)),
        Command::Compare(options) => compare::run(&options),
    };
    result.unwrap_or_else(|error| {
        text::tell(format_args!("bareperf: {error:#}\n"));
        status_after(&error).into()
    })
}
