//! Gathering everything for output.

mod aligned;
mod buffered;
mod csv;
mod escape;
mod figures;
mod gather;
mod json;
mod order;
mod ordinals;
mod prometheus;
mod schema;
mod sections;
mod table;
mod trace;

use core::fmt::{self, Write};
use core::ops::Range;

use bareperf::__private::ShownName;
use bareperf::metrics::__private::Plan;
use bareperf::metrics::Metric;
use bareperf::{Error, FdRef, MAX_EVENTS, NamedEvent, Tid};
use bareperf_linux::{MappedArc, MappedVec};
pub(crate) use buffered::Buffered;
pub(crate) use escape::on_one_line;
use gather::{Listed, gather};

use crate::store::Shape;
use crate::totals::Details;
use crate::{
    BranchTotals, Call, Entry, History, Overhead, ProbeError, ScopeTotals, Site, Stall,
    TallySnapshot, registry,
};

/// Whether an event is narrowed. If it was missed, why, and on how many threads it did not open.
type Finding = (bool, Option<(Error, u64)>);

/// How a [`Report`] is written. In each, a label stays text whatever it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// Aligned columns, for people.
    Table,
    /// One object, with an array for each kind of row.
    Json,
    /// A line for each figure.
    Csv,
    /// Prometheus's text format. Its counters expect reports that never reset.
    Prometheus,
    /// Trace-event JSON for Perfetto, with the calls of the [timeline](Report::timeline).
    Trace,
}

/// The totals of every site at one moment, and any tallies, history and stalls added to it.
///
/// ```
/// use bareperf_probe::{Format, Report};
///
/// print!("{}", Report::take()?.display(Format::Table));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// It lives in anonymous mappings, so taking and writing one allocates nothing.
#[derive(Debug, Default)]
pub struct Report {
    events: &'static [NamedEvent],
    plan: Option<&'static Plan>,
    findings: heapless::Vec<Finding, MAX_EVENTS>,
    /// `None` before set-up.
    shape: Option<Shape>,
    overhead: Option<Overhead>,
    scopes: MappedVec<ScopeTotals>,
    branches: MappedVec<BranchTotals>,
    sites: MappedVec<Listed>,
    /// In the order of `sites`.
    site_ordinals: MappedVec<usize>,
    details: Option<MappedArc<Details>>,
    /// Among the calls of the details.
    timeline: Range<usize>,
    lost_calls: u64,
    tallies: MappedVec<TallySnapshot>,
    entries: MappedVec<Entry>,
    /// How many entries each thread is missing. With no thread, those that were refused.
    missing: MappedVec<(Option<Tid>, u64)>,
    stalls: MappedVec<Stall>,
}

impl Report {
    /// The totals since set-up or the last reset. Threads may go on running.
    ///
    /// The first report may take 5 ms, to measure the rate of the clock.
    ///
    /// # Errors
    /// If there is no memory.
    pub fn take() -> Result<Self, ProbeError> {
        gather(false).map_err(ProbeError::no_memory)
    }

    /// The same, and resets them. Each concurrent hit lands in this report or the next.
    ///
    /// # Errors
    /// If there is no memory. Nothing is reset then.
    pub fn take_and_reset() -> Result<Self, ProbeError> {
        gather(true).map_err(ProbeError::no_memory)
    }

    /// Adds tallies, such as those of [`Tallies::snapshot`](crate::Tallies::snapshot).
    ///
    /// # Errors
    /// If there is no memory.
    pub fn add_tallies(
        &mut self,
        tallies: impl IntoIterator<Item = TallySnapshot>,
    ) -> Result<(), ProbeError> {
        self.tallies.extend(tallies).map_err(ProbeError::no_memory)
    }

    /// Adds a history's entries, and the numbers of those that are missing.
    ///
    /// # Errors
    /// If there is no memory.
    pub fn add_history<const THREADS: usize, const DEPTH: usize>(
        &mut self,
        history: &History<THREADS, DEPTH>,
    ) -> Result<(), ProbeError> {
        let mut note_missing = |thread: Option<Tid>, count: u64| {
            if count == 0 { Ok(()) } else { self.missing.push((thread, count)) }
        };
        let added = history.threads().try_for_each(|thread| {
            for entry in thread.entries().iter() {
                self.entries.push(*entry)?;
            }
            note_missing(Some(thread.thread), thread.missing)
        });
        added.and_then(|()| note_missing(None, history.refused())).map_err(ProbeError::no_memory)
    }

    /// Adds a watchdog's stall.
    ///
    /// # Errors
    /// If there is no memory.
    pub fn add_stall(&mut self, stall: Stall) -> Result<(), ProbeError> {
        self.stalls.push(stall).map_err(ProbeError::no_memory)
    }

    /// The chosen events, in the order of [`ScopeTotals::events`].
    #[must_use]
    pub fn events(&self) -> &'static [NamedEvent] {
        self.events
    }

    /// The position of the first event that has this name, as in `page-faults:u`. Use it where the
    /// environment may have chosen the events.
    #[must_use]
    pub fn position_of(&self, event: &str) -> Option<usize> {
        self.events.iter().position(|named| named.name() == event)
    }

    /// Whether the event at this position counts only user space on some thread, for lack of
    /// permission. Its name is then written with `:u`.
    #[must_use]
    pub fn is_narrowed(&self, event: usize) -> bool {
        self.findings.get(event).is_some_and(|(is_narrowed, _)| *is_narrowed)
    }

    /// Why the event at this position was not counted in some calls or on some threads, if so. It is the
    /// first such reason since set-up.
    #[must_use]
    pub fn unavailable(&self, event: usize) -> Option<Error> {
        self.findings.get(event)?.1.map(|(why, _)| why)
    }

    /// What measuring costs. `None` until a thread has attached.
    #[must_use]
    pub fn overhead(&self) -> Option<&Overhead> {
        self.overhead.as_ref()
    }

    /// The calls that the option [`timeline`](crate::Options::timeline) has kept: thread by thread, and
    /// in the order in which they ended.
    pub fn timeline(&self) -> impl Iterator<Item = Call> + Clone {
        self.details.iter().flat_map(|details| {
            details.measurements(self.timeline.clone()).filter_map(|call| {
                let site = self.sites.get(self.listed(call.site)?)?.site;
                Some(Call::new(site, &call, details.measures, &details.timebase))
            })
        })
    }

    /// How many measured calls are missing from the [`timeline`](Self::timeline), because later ones
    /// took their places.
    #[must_use]
    pub fn lost_from_timeline(&self) -> u64 {
        self.lost_calls
    }

    /// Every scope, the one with the most time first.
    #[must_use]
    pub fn scopes(&self) -> &[ScopeTotals] {
        &self.scopes
    }

    /// Every branch, the one with the most hits first.
    #[must_use]
    pub fn branches(&self) -> &[BranchTotals] {
        &self.branches
    }

    /// The first scope that is shown under this name: its label, or with none its function's path. A key
    /// follows in brackets, as in `alloc[small]`. If several have the name, it is the one with the most time.
    #[must_use]
    pub fn scope(&self, name: &str) -> Option<&ScopeTotals> {
        self.scopes.iter().find(|scope| scope.site.is_named(name))
    }

    /// The same for a branch.
    #[must_use]
    pub fn branch(&self, name: &str) -> Option<&BranchTotals> {
        self.branches.iter().find(|branch| branch.site.is_named(name))
    }

    /// The report as text, for `write!` to any [`fmt::Write`].
    #[must_use]
    pub fn display(&self, format: Format) -> impl fmt::Display {
        fmt::from_fn(move |out| match format {
            Format::Table => table::write(self, out),
            Format::Json => json::write(self, out),
            Format::Csv => csv::write(self, out),
            Format::Prometheus => prometheus::write(self, out),
            Format::Trace => trace::write(self, out),
        })
    }

    /// Writes the report to a file descriptor, such as [`FdRef::STDERR`], or with std `&file`.
    ///
    /// # Errors
    /// If a write fails. Part of the report may have been written.
    pub fn write_to<'fd>(
        &self,
        fd: impl Into<FdRef<'fd>>,
        format: Format,
    ) -> Result<(), ProbeError> {
        Buffered::write_all(fd.into().as_raw_fd(), |out| write!(out, "{}", self.display(format)))
            .map_err(|errno| ProbeError::Write { errno: errno.get() })
    }

    fn metrics(&self) -> impl Iterator<Item = Metric<'static>> + Clone + use<> {
        self.plan.into_iter().flat_map(|plan| Plan::columns(plan.metrics()))
    }

    fn event_name(&self, event: usize) -> ShownName<'static> {
        let name = self.events.get(event).map_or("", NamedEvent::name);
        ShownName { name, is_narrowed: self.is_narrowed(event) }
    }

    /// The position in `sites` of the one whose id has this index.
    fn listed(&self, id: usize) -> Option<usize> {
        self.sites.binary_search_by_key(&id, |listed| listed.id).ok()
    }

    fn ordinal(&self, site: &'static Site) -> usize {
        let position = self.listed(registry::index_of(site));
        position.and_then(|position| self.site_ordinals.get(position)).copied().unwrap_or(0)
    }
}
