//! A report as rows of labels and figures: what the formats for programs have in common.

use core::fmt::{self, Display};

use bareperf::{NamedEvent, Ratio, Status, Value};

use super::Report;
use super::ordinals::ordinals;
use crate::{Site, TallySnapshot};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Scope,
    Branch,
    Tally,
    History,
    HistoryGap,
    Stall,
}

impl Kind {
    pub(super) const ALL: [Self; 6] =
        [Self::Scope, Self::Branch, Self::Tally, Self::History, Self::HistoryGap, Self::Stall];

    pub(super) fn has_thread(self) -> bool {
        matches!(self, Self::History | Self::HistoryGap | Self::Stall)
    }

    pub(super) fn singular_and_plural(self) -> (&'static str, &'static str) {
        match self {
            Self::Scope => ("scope", "scopes"),
            Self::Branch => ("branch", "branches"),
            Self::Tally => ("tally", "tallies"),
            Self::History => ("history", "history"),
            Self::HistoryGap => ("history_gap", "history_gaps"),
            Self::Stall => ("stall", "stalls"),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Number {
    Whole(i128),
    Real(f64),
}

impl Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole(number) => number.fmt(f),
            Self::Real(number) => number.fmt(f),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Figure {
    pub(super) name: &'static str,
    pub(super) value: Option<Number>,
    /// Only a figure that comes from events has one.
    pub(super) status: Option<Status>,
}

fn whole(name: &'static str, number: impl Into<i128>) -> Figure {
    Figure { name, value: Some(Number::Whole(number.into())), status: None }
}

fn real(name: &'static str, number: Option<f64>) -> Figure {
    Figure { name, value: number.map(Number::Real), status: None }
}

fn derived(name: &'static str, ratio: Option<Ratio>) -> Figure {
    let status = ratio.map_or(Status::NotCounted, |ratio| ratio.status);
    Figure { status: Some(status), ..real(name, ratio.map(|ratio| ratio.value)) }
}

#[derive(Clone, Copy)]
pub(super) struct EventName(pub(super) &'static str, pub(super) bool);

impl Display for EventName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)?;
        f.write_str(if self.1 { NamedEvent::narrowing_suffix(self.0) } else { "" })
    }
}

pub(super) struct Row<'a> {
    /// Tells apart rows of one kind that are otherwise alike.
    pub(super) index: usize,
    pub(super) name: &'a dyn Display,
    pub(super) site: Option<&'static Site>,
    pub(super) thread: Option<bareperf::Tid>,
    pub(super) figures: &'a [Figure],
    /// Each event's total, and its mean for a call.
    pub(super) events: &'a [(Value, Option<f64>)],
}

pub(super) fn each_row(
    report: &Report,
    kind: Kind,
    visit: &mut dyn FnMut(&Row<'_>) -> fmt::Result,
) -> fmt::Result {
    let blank = Row { index: 0, name: &"", site: None, thread: None, figures: &[], events: &[] };
    let at = |site: &'static Site| Row {
        index: report.site_ordinals.get(site.index_in(Site::all())).copied().unwrap_or(0),
        name: site,
        site: Some(site),
        ..blank
    };
    match kind {
        Kind::Scope => report.scopes.iter().try_for_each(|scope| {
            let events: [_; crate::MAX_EVENTS] = core::array::from_fn(|event| {
                (
                    scope.events().get(event).copied().unwrap_or(Value::NotCounted),
                    scope.average(event),
                )
            });
            let figures = [
                whole("calls", scope.calls),
                whole("recursive_calls", scope.recursive_calls),
                whole("unattached", scope.unattached),
                whole("time_ns", scope.time.as_nanos() as u64),
                real("average_ns", scope.average_ns()),
                derived("instructions_per_cycle", scope.instructions_per_cycle),
            ];
            visit(&Row {
                figures: &figures,
                events: events.get(..report.events.len()).unwrap_or_default(),
                ..at(scope.site)
            })
        }),
        Kind::Branch => report.branches.iter().try_for_each(|branch| {
            let figures = [
                whole("taken", branch.taken),
                whole("not_taken", branch.not_taken),
                whole("unattached", branch.unattached),
            ];
            visit(&Row { figures: &figures, ..at(branch.site) })
        }),
        Kind::Tally => {
            // With no memory for these, the positions tell the rows apart too.
            let ordinals = ordinals(&report.tallies, TallySnapshot::name).unwrap_or_default();
            report.tallies.iter().enumerate().try_for_each(|(position, tally)| {
                let figures = [
                    whole("increments", tally.increments),
                    whole("decrements", tally.decrements),
                    whole("level", tally.level),
                    whole("peak", tally.peak),
                    real("increments_per_second", tally.increment_rate()),
                    real("decrements_per_second", tally.decrement_rate()),
                ];
                let index = ordinals.get(position).copied().unwrap_or(position);
                visit(&Row { index, name: &tally.name(), figures: &figures, ..blank })
            })
        }
        Kind::History => report.entries.iter().enumerate().try_for_each(|(index, entry)| {
            let figures = [whole("timestamp_ns", entry.time.as_nanos() as u64)];
            visit(&Row {
                index,
                name: entry,
                thread: Some(entry.thread),
                figures: &figures,
                ..blank
            })
        }),
        Kind::HistoryGap => {
            report.missing.iter().enumerate().try_for_each(|(index, (thread, missing))| {
                let name = if thread.is_some() { "overwritten" } else { "refused" };
                visit(&Row {
                    index,
                    name: &name,
                    thread: *thread,
                    figures: &[whole("entries", *missing)],
                    ..blank
                })
            })
        }
        Kind::Stall => report.stalls.iter().enumerate().try_for_each(|(index, stall)| {
            let figures = [whole("silence_ns", stall.silence.as_nanos() as u64)];
            visit(&Row {
                index,
                name: &stall.status,
                thread: Some(stall.status.thread),
                figures: &figures,
                ..blank
            })
        }),
    }
}

/// The value, or `absent`.
pub(super) fn or(value: Option<impl Display>, absent: &'static str) -> impl Display {
    fmt::from_fn(move |out| match &value {
        Some(value) => value.fmt(out),
        None => out.pad(absent),
    })
}
