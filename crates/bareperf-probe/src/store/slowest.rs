//! The slowest calls of one site on one thread.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::call::CallCell;
use super::raw::Words;
use super::{Measurement, Shape, zeroed};
use crate::sync::AtomicU64;

/// Each failed try means that a report or a signal handler changed a cell within a few instructions.
const ATTEMPTS: usize = 4;

zeroed! {
    pub(crate) struct Slowest {
        pub(super) cells: Words,
        /// A call of fewer ticks is not worth a look, unless there has been a reset since.
        threshold: AtomicU64,
        resets_at_threshold: AtomicU64,
        resets: AtomicU64,
        writes: AtomicU64,
    }
}

impl Slowest {
    /// One is spare. While a cell is being written, the others still hold the slowest calls.
    pub(super) fn cells(shape: &Shape) -> usize {
        if shape.slowest == 0 { 0 } else { shape.slowest + 1 }
    }

    fn each(&self, shape: &Shape) -> impl Iterator<Item = CallCell<'static>> + use<> {
        let words = self.cells.get();
        let measures = shape.measures();
        (0..Self::cells(shape)).map_while(move |position| CallCell::nth(words, measures, position))
    }

    /// Whether a call of this many ticks may be among them.
    #[inline(always)]
    pub(crate) fn is_contender(&self, ticks: u64) -> bool {
        ticks >= self.threshold.load(Relaxed)
            || self.resets_at_threshold.load(Relaxed) != self.resets.load(Relaxed)
    }

    #[cold]
    pub(crate) fn offer(&self, call: &Measurement, shape: &Shape) {
        let resets = self.resets.load(Acquire);
        self.insert(call, shape);
        let lowest = self.each(shape).map(|cell| ticks_to_beat(cell, cell.stamp())).min();
        self.threshold.store(lowest.unwrap_or(0), Relaxed);
        self.resets_at_threshold.store(resets, Relaxed);
    }

    fn insert(&self, call: &Measurement, shape: &Shape) {
        for _ in 0..ATTEMPTS {
            let quickest = self
                .each(shape)
                .map(|cell| (cell, cell.stamp()))
                .filter(|(_, stamp)| *stamp != CallCell::BEING_WRITTEN)
                .min_by_key(|(cell, stamp)| ticks_to_beat(*cell, *stamp));
            let Some((cell, stamp)) = quickest else { return };
            // Only if the stamp still holds does the cell's time say anything.
            let is_too_quick = call.ticks() < ticks_to_beat(cell, stamp) && cell.stamp() == stamp;
            if is_too_quick || cell.write(stamp, self.writes.fetch_add(1, Relaxed) + 1, call) {
                return;
            }
        }
    }

    /// A reset takes each call out of its cell, so it lands in exactly one report.
    pub(super) fn read(&self, shape: &Shape, reset: bool, visit: &mut dyn FnMut(&Measurement)) {
        for cell in self.each(shape) {
            let stamp = cell.stamp();
            if let Some(call) = cell.read(stamp)
                && (!reset || cell.clear(stamp))
            {
                visit(&call);
            }
        }
        if reset {
            self.resets.fetch_add(1, Release);
        }
    }
}

/// The fewest ticks with which a call deserves this cell.
fn ticks_to_beat(cell: CallCell<'_>, stamp: u64) -> u64 {
    match stamp {
        CallCell::EMPTY | CallCell::BEING_WRITTEN => 0,
        _ => cell.ticks().saturating_add(1),
    }
}
