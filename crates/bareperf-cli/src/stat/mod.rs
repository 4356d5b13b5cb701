//! `bareperf stat`.

mod counters;
mod csv;
mod json;
mod row;
mod run;
mod table;

use std::ffi::OsString;
use std::fs::File;
use std::io::{IsTerminal, Write};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use row::{Report, Summary};
use run::Run;

use crate::bad_input;
use crate::catalog::TableOptions;
use crate::sys::Supervisor;

const DEFAULT_EVENTS: &str =
    "context-switches,cpu-migrations,page-faults,cycles,instructions,branches,branch-misses";

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true))]
pub struct Options {
    /// The events to count, as `perf stat -e` takes them
    #[arg(short, long = "event", value_name = "EVENTS")]
    events: Vec<String>,
    /// Run the command N times, and give the mean with its standard error
    #[arg(short, long, value_name = "N", requires = "command", conflicts_with = "interval_print")]
    repeat: Option<NonZeroU32>,
    /// Print the counts of every MS milliseconds
    #[arg(short = 'I', long, value_name = "MS")]
    interval_print: Option<NonZeroU32>,
    /// Count these running processes, until they or the command end
    #[arg(short, long = "pid", value_name = "PID", value_delimiter = ',', group = "what")]
    pids: Vec<u32>,
    /// Print perf's columns, with SEP between them
    #[arg(short = 'x', long, value_name = "SEP", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    field_separator: Option<String>,
    /// Print a JSON object a line, with perf's keys
    #[arg(short, long, conflicts_with = "field_separator")]
    json: bool,
    /// Write the report to this file, not to standard error
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    table: TableOptions,
    /// The command to run
    #[arg(trailing_var_arg = true, group = "what")]
    command: Vec<OsString>,
}

impl Options {
    fn event_list(&self) -> String {
        if self.events.is_empty() {
            format!("task-clock,{DEFAULT_EVENTS}")
        } else {
            self.events.join(",")
        }
    }

    fn subject(&self) -> String {
        match &self.pids[..] {
            [] => format!("'{}'", self.command.join(" ".as_ref()).display()),
            pids => format!(
                "process {}",
                pids.iter().map(u32::to_string).collect::<Vec<String>>().join(", ")
            ),
        }
    }

    fn format(&self, report: &Report) -> String {
        match &self.field_separator {
            Some(separator) => csv::format(report, &separator.replace("\\t", "\t")),
            None if self.json => json::format(report),
            None => table::format(report, &self.subject()),
        }
    }
}

/// Where the report goes. A file is emptied only once there is something to put in it.
struct Output(Option<(File, bool)>);

impl Output {
    fn open(options: &Options) -> Result<Self> {
        let open = |path: &PathBuf| {
            File::options()
                .append(true)
                .create(true)
                .open(path)
                .map_err(|why| bad_input(format!("{}: {why}", path.display())))
        };
        Ok(Self(options.output.as_ref().map(open).transpose()?.map(|file| (file, false))))
    }

    fn write(&mut self, text: &str) -> Result<()> {
        let Some((file, begun)) = &mut self.0 else {
            return Ok(std::io::stderr().write_all(text.as_bytes())?);
        };
        if !std::mem::replace(begun, true) && file.metadata()?.is_file() {
            file.set_len(0)?;
        }
        file.write_all(text.as_bytes()).context("writing the report")
    }
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let events = options.table.catalog()?.resolve(&options.event_list())?;
    let mut output = Output::open(options)?;
    let supervisor = Supervisor::new()?;
    let repeats = options.repeat.map_or(1, NonZeroU32::get);
    let shows_progress = repeats > 1 && std::io::stderr().is_terminal();
    let interval =
        options.interval_print.map(|milliseconds| Duration::from_millis(milliseconds.get().into()));
    let (mut summary, mut status) = (Summary::default(), 0);
    for number in 1..=repeats {
        if shows_progress {
            eprint!("run {number} of {repeats}\r");
        }
        let mut run = match Run::start(options, &events, supervisor)? {
            Ok(run) => run,
            Err(status) => return Ok(status.into()),
        };
        let ending = loop {
            let ending = run.wait(interval)?;
            let stretch = run.take_stretch();
            if interval.is_some() {
                output.write(&options.format(&Summary::of(&stretch).report(Some(stretch.end))))?;
            } else if summary.is_empty() || !ending.is_some_and(|ending| ending.interrupted) {
                // A run that was cut short would spoil the mean of the whole ones.
                summary.add(&stretch);
            }
            if let Some(ending) = ending {
                break ending;
            }
        };
        // The first failure is the one to tell of.
        status = if status == 0 { ending.status } else { status };
        if ending.interrupted {
            break;
        }
    }
    if shows_progress {
        eprint!("\x1b[K");
    }
    if interval.is_none() {
        output.write(
            &options.format(&Report { shows_spread: repeats > 1, ..summary.report(None) }),
        )?;
    }
    Ok(status.into())
}
