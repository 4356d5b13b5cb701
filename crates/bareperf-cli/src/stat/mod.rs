//! `bareperf stat`.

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
use output::Output;
use row::Report;
use run::Run;
use summary::Summary;

use crate::catalog::TableOptions;
use crate::counting::Scope;
use crate::sys::Supervisor;
use crate::text::tell;
use crate::{bad_input, status_after, unless_reader_left};

const DEFAULT_EVENTS: &str =
    "context-switches,cpu-migrations,page-faults,cycles,instructions,branches,branch-misses";
/// What each -d adds, as in perf.
const DETAILED_EVENTS: [&str; 3] = [
    "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
    "L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses",
    "L1-dcache-prefetches,L1-dcache-prefetch-misses",
];

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true))]
#[command(group = clap::ArgGroup::new("machine").multiple(true))]
pub struct Options {
    /// The events to count, as `perf stat -e` takes them
    #[arg(short, long = "event", value_name = "EVENTS")]
    events: Vec<String>,
    /// Metrics or groups by name, or formulas such as 'ratio = cache-misses / instructions'
    #[arg(short = 'M', long = "metrics", value_name = "METRICS")]
    metrics: Vec<String>,
    /// Tell what the core's time went to, and what to look at next. The same as -M topdown
    #[arg(long)]
    topdown: bool,
    /// Also count the data caches; twice, the instruction cache and TLBs; three times, prefetches
    #[arg(short, long, action = clap::ArgAction::Count)]
    detailed: u8,
    /// Run the command N times, and give the mean with its standard error
    #[arg(short, long, value_name = "N", requires = "command", conflicts_with = "interval_print")]
    repeat: Option<NonZeroU32>,
    /// Print the counts of every MS milliseconds
    #[arg(short = 'I', long, value_name = "MS")]
    interval_print: Option<NonZeroU32>,
    #[command(flatten)]
    scope: Scope,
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
    fn metric_lists(&self) -> Vec<String> {
        self.topdown
            .then(|| "topdown".into())
            .into_iter()
            .chain(self.metrics.iter().cloned())
            .collect()
    }

    /// Apart from those that the metrics need.
    fn event_list(&self) -> Vec<&str> {
        let clock = if self.scope.is_system_wide() { "cpu-clock" } else { "task-clock" };
        let mut lists = Vec::from_iter(self.events.iter().map(String::as_str));
        if lists.is_empty() && self.metric_lists().is_empty() {
            lists = vec![clock, DEFAULT_EVENTS];
        }
        lists.extend(DETAILED_EVENTS.iter().take(self.detailed.into()));
        lists
    }

    fn subject(&self) -> String {
        self.scope
            .name()
            .unwrap_or_else(|| format!("'{}'", self.command.join(" ".as_ref()).display()))
    }
}

pub fn run(mut options: Options) -> Result<ExitCode> {
    options.scope.pids.sort();
    options.scope.pids.dedup();
    let options = &options;
    let catalog = options.table.catalog()?;
    let plan = &catalog
        .plan(&options.metric_lists(), options.scope.all_cpus && options.scope.cpus.is_none())?;
    let mut events = plan.events().to_vec();
    if !options.event_list().is_empty() {
        events.extend_from_slice(&catalog.resolve(&options.event_list().join(","))?);
    }
    if options.scope.cgroups.len() > 1 && !options.metric_lists().is_empty() {
        return Err(bad_input("metrics are worked out for one cgroup at a time"));
    } else if options.scope.cgroups.len() > events.len().max(1) {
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
                if let Err(error) =
                    output.write(&Summary::of(&stretch).report(plan, Some(stretch.end)))
                {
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
            output.write(&Report { shows_spread: repeats > 1, ..summary.report(plan, None) }),
        )?;
    }
    Ok(statuses.into_iter().find(|status| *status != 0).unwrap_or(0).into())
}
