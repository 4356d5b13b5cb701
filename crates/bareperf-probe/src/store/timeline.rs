//! The latest calls of one thread, in a ring.
//!
//! A call is written when it ends. So a full ring loses the oldest calls, and keeps those around them.

use core::sync::atomic::Ordering::Relaxed;

use bareperf_linux::arch::MIN_PAGE_SIZE;

use super::call::CallCell;
use super::raw::Words;
use super::{Arena, Measurement, Shape, zeroed};
use crate::sync::AtomicU64;

zeroed! {
    pub(crate) struct Timeline {
        cells: Words,
        capacity: AtomicU64,
        /// How many calls have come. Each one's stamp is its number, from 1.
        written: AtomicU64,
        /// The same at the last reset.
        taken: AtomicU64,
    }
}

impl Timeline {
    pub(super) fn allocate(
        &self,
        arena: &Arena<true>,
        shape: &Shape,
        capacity: usize,
    ) -> Option<()> {
        self.cells.allocate(arena, capacity.checked_mul(CallCell::len(shape.measures()))?)?;
        self.capacity.store(capacity as u64, Relaxed);
        if shape.counts_faults {
            // Or else each page of the ring would add a fault to the calls that are open just then.
            for word in self.cells.get().iter().step_by(MIN_PAGE_SIZE / size_of::<u64>()) {
                word.store(word.load(Relaxed), Relaxed);
            }
        }
        Some(())
    }

    #[inline]
    fn cell(&self, shape: &Shape, position: u64) -> Option<CallCell<'static>> {
        let position = position.checked_rem(self.capacity.load(Relaxed))?;
        CallCell::nth(self.cells.get(), shape.measures(), position as usize)
    }

    pub(crate) fn push(&self, call: &Measurement, shape: &Shape) {
        let position = self.written.fetch_add(1, Relaxed);
        if let Some(cell) = self.cell(shape, position) {
            // Signal handlers may have gone all the way round the ring since, and filled this cell.
            let stamp = cell.stamp();
            if stamp <= position {
                cell.write(stamp, position + 1, call);
            }
        }
    }

    pub(super) fn len(&self) -> usize {
        let since_reset = self.written.load(Relaxed).saturating_sub(self.taken.load(Relaxed));
        since_reset.min(self.capacity.load(Relaxed)) as usize
    }

    /// Calls `visit` with each call since the last reset, and returns how many are missing.
    pub(super) fn read(
        &self,
        shape: &Shape,
        reset: bool,
        visit: &mut dyn FnMut(&Measurement),
    ) -> u64 {
        let end = self.written.load(Relaxed);
        let start =
            if reset { self.taken.fetch_max(end, Relaxed) } else { self.taken.load(Relaxed) };
        let oldest_kept = end.saturating_sub(self.capacity.load(Relaxed));
        let mut lost = end.saturating_sub(start);
        for position in start.max(oldest_kept)..end {
            if let Some(call) = self.cell(shape, position).and_then(|cell| cell.read(position + 1))
            {
                visit(&call);
                lost -= 1;
            }
        }
        lost
    }
}
