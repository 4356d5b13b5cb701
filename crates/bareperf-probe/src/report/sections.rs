//! A report as sections of rows, each with labels and figures: what the formats have in common.

use core::fmt::{self, Display};

use bareperf::__private::ShownName;
use bareperf::Tid;

use super::Report;
use super::figures::{self, MAX_FIGURES, ScopeRow};
use super::ordinals::ordinals;
use super::schema::{About, Each, Entry, Figure};
use crate::store::Shape;
use crate::{Call, ScopeTotals, Site, TallySnapshot};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Scope,
    SlowCall,
    LongLivedTask,
    Overhead,
    Unavailable,
    Branch,
    Tally,
    History,
    HistoryGap,
    Stall,
}

impl Kind {
    pub(super) const ALL: [Self; 10] = [
        Self::Scope,
        Self::SlowCall,
        Self::LongLivedTask,
        Self::Overhead,
        Self::Unavailable,
        Self::Branch,
        Self::Tally,
        Self::History,
        Self::HistoryGap,
        Self::Stall,
    ];

    pub(super) fn has_thread(self) -> bool {
        self.is_of_calls() || matches!(self, Self::History | Self::HistoryGap | Self::Stall)
    }

    pub(super) fn is_of_calls(self) -> bool {
        matches!(self, Self::SlowCall | Self::LongLivedTask)
    }

    /// Its name in CSV, in JSON and in a table.
    pub(super) fn names(self) -> [&'static str; 3] {
        match self {
            Self::Scope => ["scope", "scopes", "scope"],
            Self::SlowCall => ["slow_call", "slow_calls", "slowest calls"],
            Self::LongLivedTask => ["long_lived_task", "long_lived_tasks", "longest-lived tasks"],
            Self::Overhead => ["overhead", "overheads", "overhead of a scope"],
            Self::Unavailable => ["unavailable", "unavailable", "unavailable"],
            Self::Branch => ["branch", "branches", "branch"],
            Self::Tally => ["tally", "tallies", "tally"],
            Self::History => ["history", "history", "history"],
            Self::HistoryGap => ["history_gap", "history_gaps", "missing from the history"],
            Self::Stall => ["stall", "stalls", "the watchdog's last status"],
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Labels<'a> {
    /// Tells apart rows of one kind that are otherwise alike.
    pub(super) index: usize,
    pub(super) name: &'a dyn Display,
    pub(super) site: Option<&'static Site>,
    pub(super) thread: Option<Tid>,
    /// False for a scope with no calls of any sort.
    pub(super) is_hit: bool,
}

pub(super) struct Row<'a> {
    pub(super) labels: Labels<'a>,
    entry: &'a dyn Fn(usize, usize) -> Option<Entry<'a>>,
}

/// A figure that the options keep, with its position among all of its kind's.
#[derive(Clone, Copy)]
pub(super) struct Kept {
    position: usize,
    pub(super) about: About,
}

impl<'a> Row<'a> {
    /// It is worked out only now, since most formats want only a few at a time.
    pub(super) fn entry(&self, figure: &Kept, event: usize) -> Entry<'a> {
        (self.entry)(figure.position, event).unwrap_or(Entry::maybe_whole(None))
    }
}

pub(super) type Visit<'a> = &'a mut dyn FnMut(&Row<'_>) -> fmt::Result;

/// The rows of one kind.
pub(super) struct Section<'a> {
    pub(super) report: &'a Report,
    pub(super) kind: Kind,
}

impl Section<'_> {
    pub(super) fn all(report: &Report) -> impl Iterator<Item = Section<'_>> {
        Kind::ALL.into_iter().map(move |kind| Section { report, kind })
    }

    pub(super) fn figures(&self) -> heapless::Vec<Kept, MAX_FIGURES> {
        fn kept<R>(figures: &[Figure<R>], shape: &Shape) -> heapless::Vec<Kept, MAX_FIGURES> {
            let mut kept = heapless::Vec::new();
            for (position, Figure { about, .. }) in figures.iter().enumerate() {
                if (about.is_kept)(shape) {
                    let _ = kept.push(Kept { position, about: *about });
                }
            }
            kept
        }
        let shape = &self.report.shape.unwrap_or(Shape::EMPTY);
        match self.kind {
            Kind::Scope => kept(ScopeRow::FIGURES, shape),
            Kind::SlowCall | Kind::LongLivedTask => kept(figures::OF_SLOW_CALLS, shape),
            Kind::Overhead => kept(figures::OF_OVERHEADS, shape),
            Kind::Unavailable => kept(figures::OF_UNAVAILABLE, shape),
            Kind::Branch => kept(figures::OF_BRANCHES, shape),
            Kind::Tally => kept(figures::OF_TALLIES, shape),
            Kind::History => kept(figures::OF_HISTORY, shape),
            Kind::HistoryGap => kept(figures::OF_HISTORY_GAPS, shape),
            Kind::Stall => kept(figures::OF_STALLS, shape),
        }
    }

    /// The positions of the events or the metrics that a figure has an entry for. Any other figure has one entry.
    pub(super) fn entries_of(&self, figure: &Kept) -> core::ops::Range<usize> {
        0..match figure.about.each {
            Each::Row => 1,
            Each::Event => self.report.events.len(),
            Each::Metric => self.report.metrics().count(),
        }
    }

    /// That of the event or the metric that an entry is for.
    pub(super) fn name_of(&self, figure: &Kept, entry: usize) -> impl Display + Copy + use<> {
        match figure.about.each {
            Each::Row => ShownName { name: "", is_narrowed: false },
            Each::Event => self.report.event_name(entry),
            Each::Metric => ShownName {
                name: self.report.metrics().nth(entry).map_or("", |metric| metric.name()),
                is_narrowed: false,
            },
        }
    }

    pub(super) fn each_row(&self, visit: Visit<'_>) -> fmt::Result {
        let report = self.report;
        let at =
            |site: &'static Site| Labels { site: Some(site), ..labels(report.ordinal(site), site) };
        match self.kind {
            Kind::Scope => {
                for totals in report.scopes.iter() {
                    let scope = ScopeRow { totals, report };
                    row(
                        visit,
                        Labels { is_hit: totals.is_hit(), ..at(totals.site) },
                        ScopeRow::FIGURES,
                        &scope,
                    )?;
                }
            }
            Kind::SlowCall => each_call(visit, report.scopes.iter().map(ScopeTotals::slowest))?,
            Kind::LongLivedTask => {
                each_call(visit, report.scopes.iter().map(ScopeTotals::longest_lived))?
            }
            // These two explain the scopes, so they are left out where there is none.
            Kind::Overhead | Kind::Unavailable if report.scopes.is_empty() => {}
            Kind::Overhead => {
                for overhead in report.overhead.iter() {
                    for (name, cost) in [("own", &overhead.own), ("nested", &overhead.nested)] {
                        let source = (cost.clone(), overhead.is_subtracted);
                        row(visit, labels(0, &name), figures::OF_OVERHEADS, &source)?;
                    }
                }
            }
            Kind::Unavailable => {
                for (event, (_, why)) in report.findings.iter().enumerate() {
                    if let Some(why) = why {
                        row(
                            visit,
                            labels(event, &report.event_name(event)),
                            figures::OF_UNAVAILABLE,
                            why,
                        )?;
                    }
                }
            }
            Kind::Branch => {
                for branch in report.branches.iter() {
                    row(visit, at(branch.site), figures::OF_BRANCHES, branch)?;
                }
            }
            Kind::Tally => {
                // With no memory for these, the positions tell the rows apart too.
                let ordinals = ordinals(&report.tallies, TallySnapshot::name).unwrap_or_default();
                for (position, tally) in report.tallies.iter().enumerate() {
                    let index = ordinals.get(position).copied().unwrap_or(position);
                    row(visit, labels(index, &tally.name()), figures::OF_TALLIES, tally)?;
                }
            }
            Kind::History => {
                for (index, entry) in report.entries.iter().enumerate() {
                    let labels = Labels { thread: Some(entry.thread), ..labels(index, entry) };
                    row(visit, labels, figures::OF_HISTORY, &entry.time)?;
                }
            }
            Kind::HistoryGap => {
                for (index, (thread, missing)) in report.missing.iter().enumerate() {
                    let name = if thread.is_some() { "overwritten" } else { "refused" };
                    row(
                        visit,
                        Labels { thread: *thread, ..labels(index, &name) },
                        figures::OF_HISTORY_GAPS,
                        missing,
                    )?;
                }
            }
            Kind::Stall => {
                for (index, stall) in report.stalls.iter().enumerate() {
                    let labels = Labels {
                        thread: Some(stall.status.thread),
                        ..labels(index, &stall.status)
                    };
                    row(visit, labels, figures::OF_STALLS, &stall.silence)?;
                }
            }
        }
        Ok(())
    }

    /// Whether some row passes the test.
    pub(super) fn any(&self, test: impl Fn(&Row<'_>) -> bool) -> bool {
        self.each_row(&mut |row| if test(row) { Err(fmt::Error) } else { Ok(()) }).is_err()
    }
}

/// Visits the calls of each site, with their rank within it.
fn each_call(visit: Visit<'_>, sites: impl Iterator<Item: Iterator<Item = Call>>) -> fmt::Result {
    let calls = sites.flat_map(|calls| (1..usize::MAX).zip(calls));
    for (index, ranked @ (_, Call { site, thread, .. })) in calls.enumerate() {
        let labels = Labels { site: Some(site), thread: Some(thread), ..labels(index, site) };
        row(visit, labels, figures::OF_SLOW_CALLS, &ranked)?;
    }
    Ok(())
}

fn labels(index: usize, name: &dyn Display) -> Labels<'_> {
    Labels { index, name, site: None, thread: None, is_hit: true }
}

fn row<R>(visit: Visit<'_>, labels: Labels<'_>, figures: &[Figure<R>], source: &R) -> fmt::Result {
    let entry = |position: usize, event: usize| Some((figures.get(position)?.of)(source, event));
    visit(&Row { labels, entry: &entry })
}
