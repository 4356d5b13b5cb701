//! Gathering everything for output.

mod csv;
mod escape;
mod json;
mod ordinals;
mod prometheus;
mod rows;
mod table;

use core::cmp::Reverse;
use core::fmt::{self, Write};
use core::sync::atomic::Ordering::Relaxed;

use bareperf::{FdRef, NamedEvent, Tid};
use bareperf_linux::heap::heap_sort;
use bareperf_linux::{MappedVec, write_all};
use ordinals::ordinals;

use crate::recorder::NARROWED;
use crate::setup::SHARED;
use crate::{
    BranchTotals, Entry, History, ProbeError, ScopeTotals, Site, SiteKind, Stall, TallySnapshot,
    totals,
};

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
}

/// The totals of every site at one moment, and any tallies, history and stalls added to it.
///
/// It lives in anonymous mappings, so taking and writing one allocates nothing.
#[derive(Debug, Default)]
pub struct Report {
    events: &'static [NamedEvent],
    narrowed: u8,
    scopes: MappedVec<ScopeTotals>,
    branches: MappedVec<BranchTotals>,
    /// In the order of [`Site::all`].
    site_ordinals: MappedVec<usize>,
    tallies: MappedVec<TallySnapshot>,
    entries: MappedVec<Entry>,
    /// How many entries each thread is missing. With no thread, those that were refused.
    missing: MappedVec<(Option<Tid>, u64)>,
    stalls: MappedVec<Stall>,
}

impl Report {
    /// The totals since set-up or the last reset. Threads may go on running.
    ///
    /// # Errors
    /// If there is no memory.
    pub fn take() -> Result<Self, ProbeError> {
        Self::gather(false)
    }

    /// The same, and resets them. Each concurrent hit lands in this report or the next.
    ///
    /// # Errors
    /// If there is no memory. Nothing is reset then.
    pub fn take_and_reset() -> Result<Self, ProbeError> {
        Self::gather(true)
    }

    fn gather(reset: bool) -> Result<Self, ProbeError> {
        let shared = SHARED.get();
        let line_of = |site: &Site| (site.kind() == SiteKind::Scope, site.line(), site.file());
        let mut report = Self {
            events: shared.map_or(&[], |shared| shared.events),
            narrowed: NARROWED.load(Relaxed),
            site_ordinals: ordinals(Site::all(), line_of)?,
            ..Self::default()
        };
        // All the memory comes first, so that a failure loses no totals.
        let scopes = Site::all().iter().filter(|site| site.kind() == SiteKind::Scope).count();
        report.scopes.reserve(scopes).map_err(ProbeError::no_memory)?;
        report.branches.reserve(Site::all().len() - scopes).map_err(ProbeError::no_memory)?;
        for site in Site::all() {
            let sums =
                shared.and_then(|shared| totals::sums_of(site, shared, reset)).unwrap_or_default();
            let pushed = match site.kind() {
                SiteKind::Scope => report.scopes.push(ScopeTotals::new(site, &sums, shared)),
                SiteKind::Branch => report.branches.push(BranchTotals::new(site, &sums)),
            };
            pushed.map_err(ProbeError::no_memory)?;
        }
        let place = |site: &'static Site| (site.file(), site.line());
        heap_sort(&mut report.scopes, |scope| (Reverse(scope.time), place(scope.site)));
        heap_sort(&mut report.branches, |branch| {
            (Reverse(branch.taken.wrapping_add(branch.not_taken)), place(branch.site))
        });
        Ok(report)
    }

    /// Adds tallies, such as those of [`Tallies::snapshot`](crate::Tallies::snapshot).
    ///
    /// # Errors
    /// If there is no memory.
    pub fn add_tallies(
        &mut self,
        tallies: impl IntoIterator<Item = TallySnapshot>,
    ) -> Result<(), ProbeError> {
        tallies
            .into_iter()
            .try_for_each(|tally| self.tallies.push(tally))
            .map_err(ProbeError::no_memory)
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
            thread.entries().iter().try_for_each(|entry| self.entries.push(*entry))?;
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

    /// Whether the event at this position counts only user space on some thread, for lack of
    /// permission. Its name is then written with `:u`.
    #[must_use]
    pub fn is_narrowed(&self, event: usize) -> bool {
        event < self.events.len() && self.narrowed >> (event % 8) & 1 == 1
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

    /// The first scope that is shown under this name: its label, or with none its function's path.
    #[must_use]
    pub fn scope(&self, name: &str) -> Option<&ScopeTotals> {
        self.scopes.iter().find(|scope| scope.site.name() == name)
    }

    /// The same for a branch.
    #[must_use]
    pub fn branch(&self, name: &str) -> Option<&BranchTotals> {
        self.branches.iter().find(|branch| branch.site.name() == name)
    }

    /// The report as text, for `write!` to any [`fmt::Write`].
    #[must_use]
    pub fn display(&self, format: Format) -> impl fmt::Display {
        fmt::from_fn(move |out| match format {
            Format::Table => table::write(self, out),
            Format::Json => json::write(self, out),
            Format::Csv => csv::write(self, out),
            Format::Prometheus => prometheus::write(self, out),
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
        let mut out = Buffered { fd: fd.into(), buffer: heapless::Vec::new(), result: Ok(()) };
        // A failure is in `result`.
        let _ = write!(out, "{}", self.display(format)).and_then(|()| out.flush());
        out.result
    }

    fn event_name(&self, event: usize) -> impl fmt::Display + Copy + use<> {
        rows::EventName(
            self.events.get(event).map_or("", NamedEvent::name),
            self.is_narrowed(event),
        )
    }
}

struct Buffered<'fd> {
    fd: FdRef<'fd>,
    buffer: heapless::Vec<u8, 1024>,
    result: Result<(), ProbeError>,
}

impl Buffered<'_> {
    fn flush(&mut self) -> fmt::Result {
        self.result = write_all(self.fd.as_raw_fd(), &self.buffer)
            .map_err(|errno| ProbeError::Write { errno: errno.get() });
        self.buffer.clear();
        self.result.map_err(|_| fmt::Error)
    }
}

impl Write for Buffered<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.bytes().try_for_each(|byte| {
            if self.buffer.is_full() {
                self.flush()?;
            }
            self.buffer.push(byte).map_err(|_| fmt::Error)
        })
    }
}
