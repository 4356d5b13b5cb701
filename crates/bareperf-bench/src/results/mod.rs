//! What the harness shares with `bareperf compare`: figures, baselines, limits and output. It is internal, and not stable.
//!
//! Each of the two measures some [`Subject`]s, and hands them to a [`Gate`], which compares, prints, judges and saves.

#![allow(missing_docs, reason = "internal")]

mod baseline;
mod figure;
mod gate;
mod limit;
mod machine;
mod options;
mod output;
mod pmu;
mod sheet;
pub mod steady;
pub mod text;
mod verdict;

use std::fmt;
use std::io::{self, ErrorKind};

use anyhow::Result;
pub use baseline::resaved;
pub use figure::{FEWEST_RUNS, Method, Series, Throughput, value_of};
pub(crate) use gate::count_the_same;
pub use gate::{Gate, Kind};
pub use options::GateOptions;
pub use pmu::Pmu;

// Exit statuses.
pub const FAILED: u8 = 1;
pub const BAD_INPUT: u8 = 2;
pub const REGRESSED: u8 = 3;

/// A benchmark or a command, with what each of its runs gave.
#[derive(Debug)]
pub struct Subject {
    pub name: String,
    pub throughput: Option<Throughput>,
    pub under_shell: bool,
    /// The same for all subjects, in the same order.
    pub series: Vec<Series>,
}

#[derive(Debug)]
pub struct Results {
    /// The names of all that exist, also those that were not chosen.
    pub known: Vec<String>,
    pub subjects: Vec<Subject>,
    /// Why some could not be run.
    pub failures: Vec<String>,
    pub notes: Vec<String>,
}

impl Results {
    pub fn new(known: Vec<String>) -> Self {
        Self { known, subjects: Vec::new(), failures: Vec::new(), notes: Vec::new() }
    }
}

/// A mistake in what the user gave.
#[derive(Debug)]
struct BadInput(String);

impl fmt::Display for BadInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for BadInput {}

pub fn bad_input(message: impl ToString) -> anyhow::Error {
    BadInput(message.to_string()).into()
}

pub fn status_after(error: &anyhow::Error) -> u8 {
    if error.is::<BadInput>() { BAD_INPUT } else { FAILED }
}

/// Returns the status to exit with.
pub(crate) fn report_error(error: &anyhow::Error) -> u8 {
    text::tell(format_args!("error: {error:#}\n"));
    status_after(error)
}

/// A reader such as `head` may leave once it has seen enough, which is no failure.
pub fn unless_reader_left(written: Result<()>) -> Result<()> {
    written.or_else(|error| match error.downcast_ref::<io::Error>() {
        Some(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(()),
        _ => Err(error),
    })
}
