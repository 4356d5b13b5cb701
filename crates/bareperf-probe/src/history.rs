//! The last few things that each thread did.

use core::fmt;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use bareperf::{Tid, current_tid};

use crate::entry_cell::EntryCell;
use crate::gate::{ENABLED, Gate};
use crate::sync::AtomicU64;
use crate::{Entry, ProbeError};

const FREE: u64 = u64::MAX;

#[derive(Debug)]
struct Lane<const DEPTH: usize> {
    /// The complement of a thread's id, so that a free lane is zeros and a static takes no file space.
    owner: AtomicU64,
    last_ticket: AtomicU64,
    /// The tickets up to here were those of earlier owners.
    forgotten: AtomicU64,
    cells: [EntryCell; DEPTH],
}

impl<const DEPTH: usize> Lane<DEPTH> {
    const fn new() -> Self {
        let owner = AtomicU64::new(!FREE);
        let last_ticket = AtomicU64::new(0);
        let forgotten = AtomicU64::new(0);
        Self { owner, last_ticket, forgotten, cells: [const { EntryCell::new() }; DEPTH] }
    }

    fn owner(&self) -> Option<Tid> {
        u32::try_from(!self.owner.load(Acquire)).ok().map(Tid::new)
    }

    fn claim(&self, thread: Tid) -> bool {
        let wanted = !u64::from(thread.get());
        self.owner
            .compare_exchange(!FREE, wanted, AcqRel, Acquire)
            .map_or_else(|owner| owner == wanted, |_| true)
    }

    fn cell(&self, ticket: u64) -> Option<&EntryCell> {
        self.cells.get(ticket.checked_rem(DEPTH as u64)? as usize)
    }

    fn read(&self) -> Option<ThreadHistory<DEPTH>> {
        let thread = self.owner()?;
        let forgotten = self.forgotten.load(Acquire);
        let last = self.last_ticket.load(Acquire);
        let mut entries = heapless::Vec::new();
        // A cell keeps its entry of the lap before if two writes overlapped.
        let oldest = forgotten.max(last.saturating_sub(2 * DEPTH as u64));
        for ticket in (oldest..last).map(|before| before + 1) {
            let found = self
                .cell(ticket)
                .and_then(EntryCell::read)
                .filter(|(found, entry)| *found == ticket && entry.thread == thread);
            let _ = found.map(|(_, entry)| entries.push(entry));
        }
        Some(ThreadHistory {
            thread,
            missing: last.saturating_sub(forgotten).saturating_sub(entries.len() as u64),
            entries,
        })
    }
}

/// The last `DEPTH` short texts of each of up to `THREADS` threads. With the default depth, just the
/// latest. Make it a `static`.
///
/// ```
/// use bareperf_probe::History;
///
/// static HISTORY: History<64, 2> = History::new();
///
/// for step in 1..=3 {
///     HISTORY.record(format_args!("step {step}"))?;
/// }
/// for thread in HISTORY.threads() {
///     assert!(thread.entries().iter().map(|entry| entry.text()).eq(["step 2", "step 3"]));
///     assert_eq!(thread.missing, 1);
/// }
/// # Ok::<(), bareperf_probe::ProbeError>(())
/// ```
#[derive(Debug)]
pub struct History<const THREADS: usize, const DEPTH: usize = 1> {
    lanes: Gate<[Lane<DEPTH>; THREADS]>,
    refused: Gate<AtomicU64>,
}

/// One thread's part of a [`History`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ThreadHistory<const DEPTH: usize> {
    /// The thread.
    pub thread: Tid,
    /// How many of its entries are not here: overwritten, or being written just then.
    pub missing: u64,
    entries: heapless::Vec<Entry, DEPTH>,
}

impl<const DEPTH: usize> ThreadHistory<DEPTH> {
    /// The entries, oldest first.
    #[must_use]
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }
}

impl<const THREADS: usize, const DEPTH: usize> History<THREADS, DEPTH> {
    /// An empty history.
    #[must_use]
    pub const fn new() -> Self {
        Self {
            lanes: Gate::new([const { Lane::new() }; THREADS]),
            refused: Gate::new(AtomicU64::new(0)),
        }
    }

    /// Records a text for the calling thread. `format_args!` needs no heap.
    ///
    /// # Errors
    /// As for [`record_for`](Self::record_for).
    #[inline]
    pub fn record(&self, text: impl fmt::Display) -> Result<(), ProbeError> {
        if ENABLED { self.record_for(current_tid(), text) } else { Ok(()) }
    }

    /// Records a text for any thread. No write waits, so of two that overlap in one place the later
    /// is dropped, and counted as [`missing`](ThreadHistory::missing).
    ///
    /// # Errors
    /// If `THREADS` others have entries. [`refused`](Self::refused) counts these.
    #[inline]
    pub fn record_for(&self, thread: Tid, text: impl fmt::Display) -> Result<(), ProbeError> {
        let Some(refused) = self.refused.open() else { return Ok(()) };
        let known = self.lanes().find(|lane| lane.owner() == Some(thread));
        let Some(lane) = known.or_else(|| self.lanes().find(|lane| lane.claim(thread))) else {
            refused.fetch_add(1, Relaxed);
            return Err(ProbeError::Full { capacity: THREADS });
        };
        let entry = Entry::new(thread, text);
        let ticket = lane.last_ticket.fetch_add(1, AcqRel).wrapping_add(1);
        if let Some(cell) = lane.cell(ticket) {
            cell.write(ticket, &entry);
        }
        Ok(())
    }

    /// Drops a thread's entries, and frees its place. Entries outlive their thread until then.
    pub fn forget(&self, thread: Tid) {
        for lane in self.lanes().filter(|lane| lane.owner() == Some(thread)) {
            lane.forgotten.fetch_max(lane.last_ticket.load(Acquire), Release);
            let _ = lane.owner.compare_exchange(!u64::from(thread.get()), !FREE, Release, Relaxed);
        }
    }

    /// Every thread's entries. Any thread may read, and sees no entry half written.
    pub fn threads(&self) -> impl Iterator<Item = ThreadHistory<DEPTH>> {
        self.lanes().filter_map(Lane::read)
    }

    /// How many entries found no place for their thread.
    #[must_use]
    pub fn refused(&self) -> u64 {
        self.refused.open().map_or(0, |refused| refused.load(Relaxed))
    }

    fn lanes(&self) -> impl Iterator<Item = &Lane<DEPTH>> {
        self.lanes.items().iter()
    }
}

impl<const THREADS: usize, const DEPTH: usize> Default for History<THREADS, DEPTH> {
    fn default() -> Self {
        Self::new()
    }
}
