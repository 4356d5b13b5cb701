//! `bareperf stat`.

mod counters;
mod csv;
mod json;
mod output;
mod row;
mod run;
mod summary;
mod table;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use bareperf::{CpuSet, Pid};
use output::Output;
use row::Report;
use run::Run;
use summary::Summary;

use crate::catalog::TableOptions;
use crate::sys::Supervisor;
use crate::text::tell;
use crate::watched::process_of;
use crate::{bad_input, status_after, unless_reader_left};

const DEFAULT_EVENTS: &str =
    "context-switches,cpu-migrations,page-faults,cycles,instructions,branches,branch-misses";

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true))]
#[command(group = clap::ArgGroup::new("machine").multiple(true))]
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
    /// Count these running processes, until they end, or with a command until it does
    #[arg(short, long = "pid", value_name = "PID", value_delimiter = ',', value_parser = process_of, group = "what")]
    pids: Vec<Pid>,
    /// Count everything on every CPU
    #[arg(short, long, groups = ["what", "machine"], conflicts_with = "pids")]
    all_cpus: bool,
    /// Count everything on these CPUs, such as 0,2-3
    #[arg(short = 'C', long = "cpu", value_name = "CPUS", groups = ["what", "machine"], conflicts_with = "pids")]
    cpus: Option<CpuSet>,
    /// Give each CPU its own rows
    #[arg(short = 'A', long, requires = "machine")]
    no_aggr: bool,
    /// Count only this cgroup. Several go with the events in order, and an empty one is no limit
    #[arg(
        short = 'G',
        long = "cgroup",
        value_name = "NAME",
        value_delimiter = ',',
        requires = "machine"
    )]
    cgroups: Vec<String>,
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
    fn is_system_wide(&self) -> bool {
        self.all_cpus || self.cpus.is_some()
    }

    fn counts_command(&self) -> bool {
        self.pids.is_empty() && !self.is_system_wide()
    }

    fn event_list(&self) -> String {
        let clock = if self.is_system_wide() { "cpu-clock" } else { "task-clock" };
        if self.events.is_empty() {
            format!("{clock},{DEFAULT_EVENTS}")
        } else {
            self.events.join(",")
        }
    }

    /// The cgroup of the event at this position, if any are given. Empty for no limit.
    fn cgroup(&self, event: usize) -> Option<&str> {
        match &self.cgroups[..] {
            [] => None,
            [only] => Some(only),
            several => Some(several.get(event).map_or("", String::as_str)),
        }
    }

    fn subject(&self) -> String {
        match (&self.pids[..], &self.cpus) {
            (_, Some(cpus)) => format!("CPU {cpus}"),
            _ if self.all_cpus => "the whole machine".into(),
            ([], _) => format!("'{}'", self.command.join(" ".as_ref()).display()),
            (pids, _) => format!(
                "process {}",
                pids.iter().map(Pid::to_string).collect::<Vec<String>>().join(", ")
            ),
        }
    }
}

pub fn run(mut options: Options) -> Result<ExitCode> {
    options.pids.sort();
    options.pids.dedup();
    let options = &options;
    let events = options.table.catalog()?.resolve(&options.event_list())?;
    if options.cgroups.len() > events.len() {
        return Err(bad_input("there are more cgroups than events"));
    }
    let mut output = Output::open(options)?;
    let supervisor = Supervisor::new()?;
    let repeats = options.repeat.map_or(1, NonZeroU32::get);
    let shows_progress = repeats > 1 && std::io::stderr().is_terminal();
    let interval =
        options.interval_print.map(|milliseconds| Duration::from_millis(milliseconds.get().into()));
    let (mut summary, mut statuses) = (Summary::default(), Vec::<u8>::new());
    for number in 1..=repeats {
        if shows_progress {
            tell(format_args!("run {number} of {repeats}\r"));
        }
        let mut run = match Run::start(options, &events, supervisor) {
            Ok(Ok(run)) => run,
            Ok(Err(status)) if summary.is_empty() => return Ok(status.into()),
            Err(error) if summary.is_empty() => return Err(error),
            // The runs so far are still worth a report.
            Ok(Err(failure)) => {
                statuses.push(failure);
                break;
            }
            Err(error) => {
                tell(format_args!("bareperf: run {number}: {error:#}\n"));
                statuses.push(status_after(&error));
                break;
            }
        };
        let ending = loop {
            let ending = run.wait(interval)?;
            let stretch = run.take_stretch(ending);
            if interval.is_some() {
                if let Err(error) = output.write(&Summary::of(&stretch).report(Some(stretch.end))) {
                    let status =
                        ending.map_or_else(|| run.abandon(), |ending| Ok(ending.status))?;
                    return unless_reader_left(Err(error)).map(|()| status.into());
                }
            } else if summary.is_empty() || !ending.is_some_and(|ending| ending.interrupted) {
                // A run that was cut short would spoil the mean of the whole ones.
                summary.add(&stretch);
            }
            if let Some(ending) = ending {
                break ending;
            }
        };
        statuses.push(ending.status);
        if ending.interrupted {
            break;
        }
    }
    if shows_progress {
        tell("\x1b[K");
    }
    if interval.is_none() {
        unless_reader_left(
            output.write(&Report { shows_spread: repeats > 1, ..summary.report(None) }),
        )?;
    }
    Ok(statuses.into_iter().find(|status| *status != 0).unwrap_or(0).into())
}
