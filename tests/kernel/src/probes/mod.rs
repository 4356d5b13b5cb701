//! Scope and branch probes. Set-up happens once in a process, so each test needs its own.

mod distributions;
mod environment;
mod events;
mod forks;
mod hosts;
mod lifecycle;
mod nesting;
mod reports;
mod sampling;
mod scopes;
mod sites;
mod timeline;

use bareperf::Event;
use bareperf_probe::{BranchTotals, Format, Options, Report, ScopeTotals};
use bareperf_rig::workload::Watched;

use crate::support::watch;

const FAULTS: Event = Event::PAGE_FAULTS.user();

fn start(events: &[Event]) {
    bareperf_probe::set_up(events).unwrap();
    bareperf_probe::attach_thread().unwrap();
}

fn start_with(options: Options<'_>) {
    options.set_up().unwrap();
    bareperf_probe::attach_thread().unwrap();
}

/// Each write to the word is one event, so counts are exact on any machine.
fn start_watching(options: Options<'_>) -> &'static Watched {
    let word = Box::leak(Box::default());
    start_with(options.events(&[watch(word)]));
    word
}

fn json_of(report: &Report, format: Format) -> serde_json::Value {
    report.display(format).to_string().parse().unwrap()
}

fn table() -> String {
    Report::take().unwrap().display(Format::Table).to_string()
}

pub fn scope_in(report: &Report, label: &str) -> ScopeTotals {
    report.scope(label).unwrap().clone()
}

fn scope_totals(label: &str) -> ScopeTotals {
    scope_in(&Report::take().unwrap(), label)
}

fn branch_totals(label: &str) -> BranchTotals {
    let report = Report::take().unwrap();
    *report.branch(label).unwrap()
}

fn first_event(label: &str) -> u64 {
    scope_totals(label).events()[0].exact().unwrap()
}
