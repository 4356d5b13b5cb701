//! Scope and branch probes. Set-up happens once in a process, so each test needs its own.

mod events;
mod lifecycle;
mod reports;
mod scopes;

use bareperf::Event;
use bareperf_probe::{BranchTotals, Report, ScopeTotals};

const FAULTS: Event = Event::PAGE_FAULTS.user();

fn start(events: &[Event]) {
    bareperf_probe::set_up(events).unwrap();
    bareperf_probe::attach_thread().unwrap();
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
