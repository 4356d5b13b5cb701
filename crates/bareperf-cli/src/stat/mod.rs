//! `bareperf stat`.

mod clocks;
mod csv;
mod json;
mod options;
mod output;
mod row;
mod run;
mod summary;
mod table;

use std::io::IsTerminal;
use std::num::NonZeroU32;
use std::process::ExitCode;

use anyhow::Result;
pub use options::Options;
use output::Output;
use row::Report;
use run::Run;
use summary::Summary;

use crate::sys::Supervisor;
use crate::text::tell;
use crate::{bad_input, status_after, unless_reader_left};

pub fn run(mut options: Options) -> Result<ExitCode> {
    options.scope.pids.sort();
    options.scope.pids.dedup();
    options.scope.tids.sort();
    options.scope.tids.dedup();
    let options = &options;
    let catalog = options.table.catalog()?;
    let plan = &catalog
        .plan(&options.metric_lists(), options.scope.all_cpus && options.scope.cpus.is_none())?;
    let mut events = plan.events().to_vec();
    let clocks = &clocks::resolve(&options.event_list().join(","), &catalog, plan, &mut events)?;
    if options.scope.cgroups.len() > 1 && !options.metric_lists().is_empty() {
        return Err(bad_input("metrics are worked out for one cgroup at a time"));
    } else if options.scope.cgroups.len() > events.len().max(1) {
        return Err(bad_input("there are more cgroups than events"));
    }
    let mut output = Output::open(options)?;
    let supervisor = Supervisor::new()?;
    let repeats = options.repeat.map_or(1, NonZeroU32::get);
    let shows_progress = repeats > 1 && std::io::stderr().is_terminal();
    let interval = options.interval();
    let mut summary = Summary::default();
    let mut statuses = Vec::<u8>::new();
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
            let (stretch, ending) = run.next_stretch()?;
            if interval.is_some() {
                if let Err(error) =
                    output.write(&Summary::of(&stretch).report(plan, clocks, Some(stretch.end)))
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
            output
                .write(&Report { shows_spread: repeats > 1, ..summary.report(plan, clocks, None) }),
        )?;
    }
    Ok(statuses.into_iter().find(|status| *status != 0).unwrap_or(0).into())
}
