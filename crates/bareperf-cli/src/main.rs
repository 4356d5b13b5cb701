//! The `bareperf` command.

mod catalog;
mod defined_probes;
mod detached;
mod doctor;
mod explain;
mod expression;
mod list;
mod record;
mod stat;
mod sys;
mod text;
mod watched;

use std::io::ErrorKind;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

/// Linux performance counters
#[derive(Debug, Parser)]
#[command(name = "bareperf", version)]
enum Command {
    /// Find out what works on this machine, and how to fix the rest
    Doctor,
    /// List the names of events
    List(list::Options),
    /// Show how events are encoded, and the Rust for them. Opens nothing
    Explain(explain::Options),
    /// Count events while a command or a process runs
    Stat(Box<stat::Options>),
    /// Sample a command or a process, and show its hottest functions
    Record(Box<record::Options>),
}

/// A mistake in what the user gave, which ends the command with status 2.
#[derive(Debug)]
struct BadInput(String);

impl std::fmt::Display for BadInput {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for BadInput {}

fn bad_input(message: impl ToString) -> anyhow::Error {
    BadInput(message.to_string()).into()
}

fn status_after(error: &anyhow::Error) -> u8 {
    if error.is::<BadInput>() { 2 } else { 1 }
}

/// A reader such as `head` may leave once it has seen enough, which is no failure.
fn unless_reader_left(written: Result<()>) -> Result<()> {
    written.or_else(|error| match error.downcast_ref::<std::io::Error>() {
        Some(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(()),
        _ => Err(error),
    })
}

fn main() -> ExitCode {
    let out = &mut std::io::stdout().lock();
    let printed = |written: Result<()>| unless_reader_left(written).map(|()| ExitCode::SUCCESS);
    let result = match Command::parse() {
        Command::Doctor => printed(doctor::run(out)),
        Command::List(options) => printed(list::run(&options, out)),
        Command::Explain(options) => printed(explain::run(&options, out)),
        Command::Stat(options) => stat::run(*options),
        Command::Record(options) => record::run(&options),
    };
    result.unwrap_or_else(|error| {
        text::tell(format_args!("bareperf: {error:#}\n"));
        status_after(&error).into()
    })
}
