//! Prometheus's text format. It gets the totals, from which a server works out means and rates.

use core::fmt::{self, Display, Formatter};

use super::Report;
use super::escape::prometheus as label;
use super::rows::{Kind, Number, Row, each_row};

/// The kind of row, its figure, the metric's name and its help. Counters end in `_total`.
const METRICS: [(Kind, &str, &str, &str); 14] = [
    (Kind::Scope, "calls", "scope_calls_total", "Calls of a scope on attached threads."),
    (
        Kind::Scope,
        "recursive_calls",
        "scope_recursive_calls_total",
        "Those calls that came inside another, and added no time or events.",
    ),
    (
        Kind::Scope,
        "unattached",
        "scope_unattached_total",
        "Calls of a scope on other threads, which were not measured.",
    ),
    (Kind::Scope, "time_ns", "scope_seconds_total", "Wall-clock time inside a scope."),
    (Kind::Branch, "taken", "branch_taken_total", "Times that a condition was true."),
    (Kind::Branch, "not_taken", "branch_not_taken_total", "Times that a condition was false."),
    (
        Kind::Branch,
        "unattached",
        "branch_unattached_total",
        "Hits of a branch on threads that are not attached.",
    ),
    (Kind::Tally, "increments", "tally_increments_total", "The total added to a tally."),
    (Kind::Tally, "decrements", "tally_decrements_total", "The total taken from a tally."),
    (Kind::Tally, "level", "tally_level", "The running level of a tally."),
    (Kind::Tally, "peak", "tally_peak", "The highest level of a tally."),
    (
        Kind::History,
        "timestamp_ns",
        "history_entry_timestamp_seconds",
        "When an entry was recorded, by the monotonic clock.",
    ),
    (
        Kind::HistoryGap,
        "entries",
        "history_missing_entries",
        "Entries that were overwritten or refused.",
    ),
    (Kind::Stall, "silence_ns", "stall_silence_seconds", "How long a task had set no status."),
];

/// An estimate can fall, which a server would take for a counter's restart. So it is a gauge.
const EVENT_METRICS: [(bool, &str, &str); 2] = [
    (true, "scope_events_total", "Events inside a scope, where all were counted."),
    (false, "scope_events_estimate", "Events inside a scope, where only some were counted."),
];

/// Writes a metric's heading before its first sample, if it has any.
struct Metric<'a, 'f> {
    out: &'a mut Formatter<'f>,
    name: &'static str,
    help: Option<&'static str>,
}

impl Metric<'_, '_> {
    fn sample(
        &mut self,
        row: &Row<'_>,
        more_labels: impl Display,
        value: impl Display,
    ) -> fmt::Result {
        let Self { out, name, help } = self;
        if let Some(help) = help.take() {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            writeln!(out, "# HELP bareperf_{name} {help}\n# TYPE bareperf_{name} {kind}")?;
        }
        write!(out, "bareperf_{name}{{name={},index=\"{}\"", label(row.name), row.index)?;
        if let Some(site) = row.site {
            write!(
                out,
                ",function={},file={},line=\"{}\"",
                label(site.function()),
                label(site.file()),
                site.line()
            )?;
        }
        row.thread.map_or(Ok(()), |thread| write!(out, ",thread=\"{thread}\""))?;
        writeln!(out, "{more_labels}}} {value}")
    }
}

pub(super) fn write(report: &Report, out: &mut Formatter<'_>) -> fmt::Result {
    for (kind, figure, name, help) in METRICS {
        let mut metric = Metric { out, name, help: Some(help) };
        each_row(report, kind, &mut |row| match row
            .figures
            .iter()
            .find(|each| each.name == figure)
            .and_then(|each| each.value)
        {
            Some(Number::Whole(nanoseconds)) if figure.ends_with("_ns") => {
                metric.sample(row, "", nanoseconds as f64 / 1e9)
            }
            value => value.map_or(Ok(()), |value| metric.sample(row, "", value)),
        })?;
    }
    let event = |position: usize| label(report.event_name(position));
    for (is_exact, name, help) in EVENT_METRICS {
        let mut totals = Metric { out, name, help: Some(help) };
        each_row(report, Kind::Scope, &mut |row| {
            row.events.iter().enumerate().try_for_each(|(position, (value, _))| {
                let labels = format_args!(",position=\"{position}\",event={}", event(position));
                let total = value.estimate().filter(|_| value.exact().is_some() == is_exact);
                total.map_or(Ok(()), |total| totals.sample(row, labels, total))
            })
        })?;
    }
    let mut statuses = Metric {
        out,
        name: "scope_event_status",
        help: Some("Whether an event's total is exact, scaled or not counted."),
    };
    each_row(report, Kind::Scope, &mut |row| {
        row.events.iter().enumerate().try_for_each(|(position, (value, _))| {
            statuses.sample(
                row,
                format_args!(
                    ",position=\"{position}\",event={},status=\"{}\"",
                    event(position),
                    value.status()
                ),
                1,
            )
        })
    })
}
