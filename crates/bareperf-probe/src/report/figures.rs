//! Every figure of a report, with its name in each format. Those for programs never change.

use core::time::Duration;

use bareperf::{Error, MAX_EVENTS, Status, Value, metrics};

use super::Report;
use super::schema::Style::{AsItIs, Decimals, Milliseconds, Seconds, Significant};
use super::schema::Visibility::{Always, Below, IfAny};
use super::schema::{About, Datum, Entry, Figure, Reason};
use crate::store::Shape;
use crate::{BranchTotals, Call, CallKind, Cost, ScopeTotals, TallySnapshot};

/// A scope, with what the report knows of its events.
pub(super) struct ScopeRow<'a> {
    pub(super) totals: &'a ScopeTotals,
    pub(super) report: &'a Report,
}

const fn named(name: &'static str) -> About {
    About::named(name)
}

const fn histograms(shape: &Shape) -> bool {
    shape.has_histograms
}

const fn self_cost(shape: &Shape) -> bool {
    shape.has_self_cost
}

impl<'r> ScopeRow<'r> {
    #[rustfmt::skip]
    pub(super) const FIGURES: &'r [Figure<Self>] = &[
        named("calls").column("calls", AsItIs, Always)
            .family("scope_calls_total", "Calls of a scope on attached threads.")
            .of(|row, _| Entry::whole(row.totals.calls)),
        named("time_ns").nanoseconds().status("status").column("ms", Milliseconds, Always)
            .family("scope_seconds_total", "Wall-clock time inside a scope.")
            .or_estimate("scope_seconds_estimate", "Wall-clock time inside a scope, from one call in N.")
            .of(|row, _| row.time(row.totals.nanoseconds(), row.totals.status)),
        named("average_ns").nanoseconds().column("ns/call", Decimals(1), Always)
            .of(|row, _| Entry::real(row.totals.average_ns()).with_status(row.totals.status)),
        named("min_ns").nanoseconds().only(histograms)
            .of(|row, _| row.quantile(0, 0.0)),
        named("p50_ns").nanoseconds().only(histograms).column("p50", AsItIs, Always)
            .of(|row, _| row.quantile(0, 0.5)),
        named("p99_ns").nanoseconds().only(histograms).column("p99", AsItIs, Always)
            .of(|row, _| row.quantile(0, 0.99)),
        named("max_ns").nanoseconds().only(histograms).column("max", AsItIs, Always)
            .of(|row, _| row.quantile(0, 1.0)),
        About::UNNAMED.nanoseconds().only(histograms)
            .family("scope_call_seconds", "The wall-clock time of each measured call of a scope.")
            .of(|row, _| row.histogram(0)),
        named("self_time_ns").nanoseconds().only(self_cost).status("self_status").column("self ms", Milliseconds, Always)
            .family("scope_self_seconds_total", "Wall-clock time inside a scope, but outside those within it.")
            .or_estimate("scope_self_seconds_estimate", "The same, from one call in N.")
            .of(|row, _| row.self_time()),
        About::UNNAMED.only(self_cost)
            .family("scope_self_status", "Whether a scope's self cost is exact, scaled, partial or not counted.")
            .of(|row, _| row.self_time().status.map_or(Datum::Absent, Datum::Status).into()),

        named("total").for_each_event().status("status").column("", AsItIs, Always)
            .family("scope_events_total", "Events inside a scope, as they were counted.")
            .or_estimate("scope_events_estimate", "Events inside a scope, estimated from the part that was counted.")
            .of(|row, event| row.count(row.totals.events(), event)),
        named("average").for_each_event().column("/call", Decimals(1), Always)
            .of(|row, event| Entry::real(row.totals.average(event)).with_status(row.status(1 + event))),
        About::UNNAMED.for_each_event()
            .family("scope_event_status", "Whether an event's total is exact, scaled, partial or not counted.")
            .of(|row, event| Datum::Status(row.status(1 + event)).into()),
        named("reason").for_each_event()
            .of(|row, event| row.reason(event)),
        named("min").for_each_event().only(histograms)
            .of(|row, event| row.quantile(1 + event, 0.0)),
        named("p50").for_each_event().only(histograms).column("p50", AsItIs, Below)
            .of(|row, event| row.quantile(1 + event, 0.5)),
        named("p99").for_each_event().only(histograms).column("p99", AsItIs, Below)
            .of(|row, event| row.quantile(1 + event, 0.99)),
        named("max").for_each_event().only(histograms).column("max", AsItIs, Below)
            .of(|row, event| row.quantile(1 + event, 1.0)),
        About::UNNAMED.for_each_event().only(histograms)
            .family("scope_call_events", "The events in each measured call of a scope.")
            .of(|row, event| row.histogram(1 + event)),
        named("self_total").for_each_event().only(self_cost).status("self_status").column("self", AsItIs, Below)
            .family("scope_self_events_total", "Events inside a scope but outside those within it, as they were counted.")
            .or_estimate("scope_self_events_estimate", "The same, estimated from the part that was counted.")
            .of(|row, event| row.count(row.totals.self_cost().as_ref().map_or(&[], Cost::events), event)),

        named("instructions_per_cycle").status("instructions_per_cycle_status").column("IPC", Decimals(2), IfAny)
            .of(|row, _| {
                let ratio = row.totals.instructions_per_cycle;
                Entry::real(ratio.map(|ratio| ratio.value)).with_status(ratio.map_or(Status::NotCounted, |ratio| ratio.status))
            }),
        named("value").for_each_metric().status("status").column("", Significant, Always)
            .family("scope_metric", "A formula over a scope's exact totals.")
            .or_estimate("scope_metric_estimate", "A formula over totals that are estimated or partial.")
            .of(|row, metric| row.metric(metric)),
        named("reason").for_each_metric()
            .of(|row, metric| row.figure(metric).filter(|figure| figure.value().is_none()).map_or(Datum::LeftOut, |figure| Datum::Reason(Reason::Metric(figure))).into()),
        named("bytes").column("bytes", AsItIs, IfAny)
            .family("scope_bytes_total", "The sum of the sizes in the calls of an allocator's operation.")
            .of(|row, _| Entry::whole(row.totals.bytes)),
        named("polls").column("polls", AsItIs, IfAny)
            .family("scope_polls_total", "Polls of the tasks that have ended.")
            .of(|row, _| Entry::whole(row.totals.polls)),
        named("longest_poll_ns").nanoseconds().column("longest poll ns", AsItIs, IfAny)
            .family("scope_longest_poll_seconds", "The longest of those polls.")
            .of(|row, _| Entry::whole(nanoseconds(row.totals.longest_poll))),
        named("waiting_ns").nanoseconds().column("waiting ms", Milliseconds, IfAny)
            .family("scope_waiting_seconds_total", "How long those tasks lived outside their polls.")
            .of(|row, _| Entry::whole(nanoseconds(row.totals.waiting))),
        named("cancelled").column("cancelled", AsItIs, IfAny)
            .family("scope_cancelled_total", "Tasks that were dropped before they completed.")
            .of(|row, _| Entry::whole(row.totals.cancelled)),
        named("held_across_await")
            .family("scope_held_across_await_total", "Calls of a scope that took in other tasks' work.")
            .of(|row, _| Entry::whole(row.totals.held_across_await)),
        named("recursive_calls").column("recursive", AsItIs, IfAny)
            .family("scope_recursive_calls_total", "Those calls that came inside another, and added no time or events.")
            .of(|row, _| Entry::whole(row.totals.recursive_calls)),
        named("skipped_calls").column("skipped", AsItIs, IfAny)
            .family("scope_skipped_calls_total", "Those calls that were not the one in N to be measured.")
            .of(|row, _| Entry::whole(row.totals.skipped_calls)),
        named("unattached").column("unattached", AsItIs, IfAny)
            .family("scope_unattached_total", "Calls of a scope on other threads, which were not measured.")
            .of(|row, _| Entry::whole(row.totals.unattached)),
        named("unfinished").column("unfinished", AsItIs, IfAny)
            .family("scope_unfinished", "Calls of a scope that are still open, or were leaked.")
            .of(|row, _| Entry::whole(row.totals.unfinished)),
        named("out_of_order").column("out of order", AsItIs, IfAny)
            .family("scope_out_of_order_total", "Calls of a scope that did not nest with the others on their thread.")
            .of(|row, _| Entry::whole(row.totals.out_of_order)),
        named("reason")
            .of(|row, _| row.reason_for_none(None, row.totals.status)),
        About::UNNAMED
            .family("scope_status", "Whether a scope's time is exact, scaled, partial or not counted.")
            .of(|row, _| Datum::Status(row.totals.status).into()),
    ];

    pub(super) fn figure(&self, metric: usize) -> Option<metrics::Figure<'static>> {
        Some(self.totals.figure_of(self.report.plan?, self.report.metrics().nth(metric)?))
    }

    fn metric(&self, metric: usize) -> Entry<'static> {
        let Some(figure) = self.figure(metric) else { return Datum::Absent.into() };
        let none = if self.totals.calls == 0 { Datum::Absent } else { Datum::Unavailable };
        let is_estimate = figure.status() != Status::Exact;
        Entry {
            datum: figure.value().map_or(none, Datum::Real),
            status: Some(figure.status()),
            is_estimate,
        }
    }

    fn status(&self, measure: usize) -> Status {
        match measure.checked_sub(1) {
            None => self.totals.status,
            Some(event) => {
                self.totals.events().get(event).map_or(Status::NotCounted, |value| value.status())
            }
        }
    }

    fn time(&self, nanoseconds: Option<u64>, status: Status) -> Entry<'static> {
        let datum =
            nanoseconds.map_or(Datum::Unavailable, |nanoseconds| Datum::Whole(nanoseconds.into()));
        Entry { datum, status: Some(status), is_estimate: self.totals.skipped_calls != 0 }
    }

    fn self_time(&self) -> Entry<'static> {
        match self.totals.self_cost() {
            Some(cost) => {
                self.time(self.totals.nanoseconds().map(|_| nanoseconds(cost.time)), cost.status)
            }
            None => self.time(Some(0), Status::NotCounted),
        }
    }

    fn count(&self, counts: &[Value], event: usize) -> Entry<'static> {
        let mut entry = Entry::count(counts, event);
        entry.is_estimate = self.totals.estimated.contains(1 + event);
        if self.totals.calls == 0 && matches!(entry.datum, Datum::Unavailable) {
            entry.datum = Datum::Absent;
        }
        entry
    }

    fn quantile(&self, measure: usize, fraction: f64) -> Entry<'static> {
        let value =
            self.totals.histogram(measure).and_then(|histogram| histogram.quantile(fraction));
        Entry::maybe_whole(value).with_status(self.status(measure))
    }

    fn histogram(&self, measure: usize) -> Entry<'_> {
        self.totals.histogram(measure).map_or(Datum::Absent, Datum::Histogram).into()
    }

    fn reason(&self, event: usize) -> Entry<'static> {
        let error = self.report.findings.get(event).and_then(|(_, unavailable)| *unavailable);
        self.reason_for_none(error.map(|(error, _)| error), self.status(1 + event))
    }

    /// Why a site that was hit has no figure.
    pub(super) fn reason_for_none(&self, error: Option<Error>, status: Status) -> Entry<'static> {
        let ScopeTotals { skipped_calls, unattached, .. } = *self.totals;
        let reason = match error {
            _ if status != Status::NotCounted || !self.totals.is_hit() => None,
            Some(error) if self.totals.status != Status::NotCounted => Some(Reason::Event(error)),
            _ if skipped_calls != 0 => Some(Reason::Other("none of its calls was the one in N")),
            _ if self.totals.polls != 0 => {
                Some(Reason::Other("its tasks were polled on threads that are not attached"))
            }
            _ if self.totals.held_across_await != 0 => {
                Some(Reason::Other("it is held across .await, so its counts are not its own"))
            }
            _ if unattached != 0 => Some(Reason::Other(
                "its calls were on threads that are not attached; see the option attach_on_first_hit",
            )),
            _ => Some(Reason::Other("no call that is measured has ended yet")),
        };
        reason.map_or(Datum::LeftOut, Datum::Reason).into()
    }
}

fn of_task(call: &Call, number: u64) -> Entry<'static> {
    Entry::maybe_whole((call.kind == CallKind::Task).then_some(number))
}

fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos() as u64
}

#[rustfmt::skip]
pub(super) const OF_SLOW_CALLS: &[Figure<(usize, Call)>] = &[
    named("rank").of(|(rank, _), _| Entry::whole(*rank as u64)),
    named("time_ns").nanoseconds().status("status").column("ns", AsItIs, Always)
        .of(|(_, call), _| Entry::whole(nanoseconds(call.cost.time)).with_status(call.cost.status)),
    named("total").for_each_event().status("status").column("", AsItIs, Always)
        .of(|(_, call), event| Entry::count(call.cost.events(), event)),
    named("polls").column("polls", AsItIs, IfAny)
        .of(|(_, call), _| of_task(call, call.cost.polls)),
    named("longest_poll_ns").nanoseconds().column("longest poll ns", AsItIs, IfAny)
        .of(|(_, call), _| of_task(call, nanoseconds(call.cost.longest_poll))),
    named("waiting_ns").nanoseconds().column("waiting ns", AsItIs, IfAny)
        .of(|(_, call), _| of_task(call, nanoseconds(call.cost.waiting))),
    named("lifetime_ns").nanoseconds().column("lifetime ns", AsItIs, IfAny)
        .of(|(_, call), _| of_task(call, nanoseconds(call.cost.lifetime()))),
    named("tag").column("tag", AsItIs, IfAny)
        .of(|(_, call), _| Entry::maybe_whole(call.tag)),
    named("timestamp_ns").nanoseconds()
        .of(|(_, call), _| Entry::whole(nanoseconds(call.began))),
];

/// With whether it was subtracted.
#[rustfmt::skip]
pub(super) const OF_OVERHEADS: &[Figure<(Cost, bool)>] = &[
    named("time_ns").nanoseconds().column("ns", AsItIs, Always)
        .family("overhead_seconds", "The time that an empty scope counts for itself, or adds to one around it.")
        .of(|(cost, _), _| Entry::whole(nanoseconds(cost.time))),
    named("total").for_each_event().status("status").column("", AsItIs, Always)
        .family("overhead_events", "The events that an empty scope counts for itself, or adds to one around it.")
        .of(|(cost, _), event| Entry::count(cost.events(), event)),
    named("subtracted").column("subtracted", AsItIs, Always)
        .family("overhead_subtracted", "1 if the overhead has been taken out of every call.")
        .of(|(_, is_subtracted), _| Datum::Flag(*is_subtracted).into()),
];

/// With the number of threads on which it did not open.
#[rustfmt::skip]
pub(super) const OF_UNAVAILABLE: &[Figure<(Error, u64)>] = &[
    named("threads")
        .family("unavailable_threads_total", "Threads on which an event did not open.")
        .of(|(_, threads), _| Entry::whole(*threads)),
    named("reason")
        .family("unavailable_reason", "Why an event was not counted in some calls.")
        .of(|(error, _), _| Datum::Reason(Reason::Event(*error)).into()),
];

#[rustfmt::skip]
pub(super) const OF_BRANCHES: &[Figure<BranchTotals>] = &[
    named("taken").column("taken", AsItIs, Always)
        .family("branch_taken_total", "Times that a condition was true.")
        .of(|branch, _| Entry::whole(branch.taken)),
    named("not_taken").column("not taken", AsItIs, Always)
        .family("branch_not_taken_total", "Times that a condition was false.")
        .of(|branch, _| Entry::whole(branch.not_taken)),
    About::UNNAMED.column("% taken", Decimals(1), Always).of(|branch, _| {
        let hits = branch.taken as f64 + branch.not_taken as f64;
        Entry::real((hits > 0.0).then(|| 100.0 * branch.taken as f64 / hits))
    }),
    named("unattached").column("unattached", AsItIs, Always)
        .family("branch_unattached_total", "Hits of a branch on threads that are not attached.")
        .of(|branch, _| Entry::whole(branch.unattached)),
];

#[rustfmt::skip]
pub(super) const OF_TALLIES: &[Figure<TallySnapshot>] = &[
    named("level").column("level", AsItIs, Always)
        .family("tally_level", "The running level of a tally.")
        .of(|tally, _| Entry::whole(tally.level)),
    named("peak").column("peak", AsItIs, Always)
        .family("tally_peak", "The highest level of a tally.")
        .of(|tally, _| Entry::whole(tally.peak)),
    named("increments").column("increments", AsItIs, Always)
        .family("tally_increments_total", "The total added to a tally.")
        .of(|tally, _| Entry::whole(tally.increments)),
    named("increments_per_second").column("/s", Decimals(1), Always)
        .of(|tally, _| Entry::real(tally.increment_rate())),
    named("decrements").column("decrements", AsItIs, Always)
        .family("tally_decrements_total", "The total taken from a tally.")
        .of(|tally, _| Entry::whole(tally.decrements)),
    named("decrements_per_second").column("/s", Decimals(1), Always)
        .of(|tally, _| Entry::real(tally.decrement_rate())),
];

#[rustfmt::skip]
pub(super) const OF_HISTORY: &[Figure<Duration>] = &[
    named("timestamp_ns").nanoseconds().column("seconds", Seconds, Always)
        .family("history_entry_timestamp_seconds", "When an entry was recorded, by the monotonic clock.")
        .of(|time, _| Entry::whole(nanoseconds(*time))),
];

#[rustfmt::skip]
pub(super) const OF_HISTORY_GAPS: &[Figure<u64>] = &[
    named("entries").column("entries", AsItIs, Always)
        .family("history_missing_entries", "Entries that were overwritten or refused.")
        .of(|entries, _| Entry::whole(*entries)),
];

#[rustfmt::skip]
pub(super) const OF_STALLS: &[Figure<Duration>] = &[
    named("silence_ns").nanoseconds().column("silent ms", Milliseconds, Always)
        .family("stall_silence_seconds", "How long a task had set no status.")
        .of(|silence, _| Entry::whole(nanoseconds(*silence))),
];

/// The most figures in a kind of row, and the most cells in a line of a table.
pub(super) const MAX_FIGURES: usize = 42;
pub(super) const MAX_CELLS: usize = MAX_FIGURES + 2 * MAX_EVENTS + crate::options::MAX_METRICS;
