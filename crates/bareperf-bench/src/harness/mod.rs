//! The process that the user starts: it lists, tries or measures the benchmarks.

mod arguments;
mod measuring;
mod stepper;
mod trials;

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;
use arguments::Arguments;
use bareperf::Names;
use bareperf::metrics::Metrics;
use measuring::Measurer;
pub(crate) use trials::Trials;

use crate::Suite;
use crate::results::{Gate, Kind, Results, bad_input, report_error, unless_reader_left};
use crate::suite::{Listed, Task};

const DEFAULT_EVENTS: &str = "instructions,cycles,branch-misses,cache-misses,page-faults";

pub(crate) fn run(target: &str, define: impl FnOnce(&mut Suite)) -> u8 {
    let outcome = Arguments::of_this_process().and_then(|arguments| {
        let task = if arguments.list || arguments.measures() {
            Task::List(Vec::new())
        } else {
            Task::Try(Trials::new(arguments.selection.clone()))
        };
        let mut suite = Suite { task };
        define(&mut suite);
        match suite.task {
            Task::Try(trials) => Ok(trials.finish()),
            Task::List(all) if arguments.list => list(&arguments, &all),
            Task::List(all) => measure(target, &arguments, &all),
            Task::Measure(_) => unreachable!("only a worker measures"),
        }
    });
    outcome.unwrap_or_else(|error| report_error(&error))
}

fn check_names(all: &[Listed]) -> Result<()> {
    let mut seen = BTreeSet::new();
    for Listed { name, .. } in all {
        if name.is_empty() || name.contains(char::is_control) {
            return Err(bad_input(format!(
                "{name:?} is no name for a benchmark: it must be one line of text"
            )));
        } else if !seen.insert(name) {
            return Err(bad_input(format!(
                "two benchmarks are named `{name}`; put what differs into the name"
            )));
        }
    }
    Ok(())
}

fn list(arguments: &Arguments, all: &[Listed]) -> Result<u8> {
    check_names(all)?;
    let chosen = all.iter().filter(|listed| arguments.selection.includes(&listed.name));
    let lines: String = chosen.map(|listed| format!("{}: benchmark\n", listed.name)).collect();
    unless_reader_left(std::io::stdout().write_all(lines.as_bytes()).map_err(Into::into))?;
    Ok(0)
}

fn measure(target: &str, arguments: &Arguments, all: &[Listed]) -> Result<u8> {
    check_names(all)?;
    let resolve = |text: &str| Names::new().list(text).map_err(bad_input);
    let list = arguments.gate.metrics.join("\n");
    let metrics =
        if list.is_empty() { Metrics::default() } else { list.parse().map_err(bad_input)? };
    metrics.check_events().map_err(bad_input)?;
    let gate =
        Gate::new(&arguments.gate, Kind::Benchmarks(target), DEFAULT_EVENTS, &metrics, &resolve)?;
    let chosen =
        Vec::from_iter(all.iter().filter(|listed| arguments.selection.includes(&listed.name)));
    let mut results = Results::new(all.iter().map(|listed| listed.name.clone()).collect());
    if chosen.is_empty() {
        eprintln!("No benchmark of {target} matches.");
    } else {
        Measurer::new(arguments, &gate, &metrics, &mut results.notes)?
            .measure(&chosen, &mut results);
    }
    gate.conclude(results)
}
