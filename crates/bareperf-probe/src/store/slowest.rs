//! The slowest calls of one site on one thread.
//!
//! The calls lie in cells, in no order. A new call replaces the quickest one if it is slower than that. A threshold
//! remembers the quickest one's time, so nearly all calls are turned away by one comparison.
//!
//! A signal handler or a report may come between choosing a cell and writing it. So a write succeeds only if the
//! cell still has the stamp with which it was chosen, and otherwise the choice is made again. A reset empties
//! cells, which makes the threshold too high; it is therefore believed only while the count of resets is unchanged.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::call::{CallCell, Ranking};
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
    pub(crate) fn offer(&self, call: &Measurement, shape: &Shape, ranking: Ranking) {
        let resets = self.resets.load(Acquire);
        self.insert(call, shape, ranking);
        let lowest = self.each(shape).map(|cell| ticks_to_beat(cell, cell.stamp(), ranking)).min();
        self.threshold.store(lowest.unwrap_or(0), Relaxed);
        self.resets_at_threshold.store(resets, Relaxed);
    }

    fn insert(&self, call: &Measurement, shape: &Shape, ranking: Ranking) {
        for _ in 0..ATTEMPTS {
            let quickest = self
                .each(shape)
                .map(|cell| (cell, cell.stamp()))
                .filter(|(_, stamp)| *stamp != CallCell::BEING_WRITTEN)
                .min_by_key(|(cell, stamp)| ticks_to_beat(*cell, *stamp, ranking));
            let Some((cell, stamp)) = quickest else { return };
            // Only if the stamp still holds does the cell's time say anything.
            let is_too_quick = call.ticks_by(ranking) < ticks_to_beat(cell, stamp, ranking)
                && cell.stamp() == stamp;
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
fn ticks_to_beat(cell: CallCell<'_>, stamp: u64, ranking: Ranking) -> u64 {
    match stamp {
        CallCell::EMPTY | CallCell::BEING_WRITTEN => 0,
        _ => cell.ticks(ranking).saturating_add(1),
    }
}
