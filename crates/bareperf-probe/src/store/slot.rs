//! What one thread keeps for one site.
//!
//! Only that thread writes the sums, so they need no lock and no atomic addition, and a report on another thread
//! only loads them. The one other writer is a signal handler on the same thread. Where one may hit the same words,
//! each change is a single step that a signal cannot split; see [`Writer`]. A call adds to its count of calls last, so a
//! report that has seen the call has also seen its amounts.

use core::sync::atomic::Ordering::{Relaxed, Release};

use super::call::{CallCell, CallKind, Ranking};
use super::raw::{Claim, Words};
use super::slowest::Slowest;
use super::{Arena, IdCell, Link, Measurement, PerMeasure, Shape, histogram, zeroed};
use crate::MAX_EVENTS;
use crate::sync::{AtomicU64, add_from_one_thread, count_down, fence};

zeroed! {
    /// Its sums only grow. All that a plain scope with two events touches is in the first two cache lines.
    pub(crate) struct Slot {
        /// The calls that were not the one in N, and how many more will not be.
        pub(super) sampling: [AtomicU64; 2],
        /// What the calls asked an allocator for.
        pub(crate) bytes: AtomicU64,
        pub(crate) claim: Claim,
        /// The calls in which every measure was exact.
        pub(super) whole_calls: AtomicU64,
        pub(super) totals: PerMeasure,
        /// The other measured calls. The lanes tell what became of each measure in those.
        pub(super) other_calls: AtomicU64,
        pub(crate) recursive_calls: AtomicU64,
        pub(crate) regions_begun: AtomicU64,
        pub(crate) regions_ended: AtomicU64,
        pub(crate) out_of_order: AtomicU64,
        /// The calls whose self cost is unsure, because they or a call inside ended out of order.
        pub(crate) unsure_calls: AtomicU64,
        pub(crate) held_across_await: AtomicU64,
        /// Of the calls that were tasks. A reset takes the longest poll out.
        pub(super) polls: AtomicU64,
        pub(super) waiting: AtomicU64,
        pub(super) longest_poll: AtomicU64,
        pub(crate) cancelled: AtomicU64,
        pub(crate) taken: AtomicU64,
        pub(crate) not_taken: AtomicU64,
        /// Not 0 once the countdown has been set.
        has_countdown: AtomicU64,
        /// A [`Lane`] for each measure.
        pub(super) lanes: Words,
        pub(crate) self_costs: Link<PerMeasure>,
        /// A histogram for each measure. Those of the quick path come first, and have a type of their own,
        /// which spares it a test of their number.
        histograms: Link<QuickHistograms>,
        further_histograms: Words,
        pub(crate) slowest: Slowest,
        /// Made when the first task ends, since most sites have none.
        pub(super) longest_lived: Link<Slowest>,
        pub(crate) site: IdCell,
        pub(super) older: Link<Slot>,
    }
}

/// Only the pages that are used take memory.
type QuickHistograms = [histogram::Words; 1 + MAX_EVENTS];

/// Of the calls that were not whole, those in which one measure was counted, missed, estimated and partial. A
/// reset can fall between two sums of one call, so none is worked out from the others.
pub(super) type Lane = [AtomicU64; LANE_WORDS];
pub(super) const LANE_WORDS: usize = 4;

/// How a thread changes its own words.
pub(crate) trait Writer {
    fn add(sum: &AtomicU64, amount: u64);
    /// Adds 1, after all that came before.
    fn add_last(sum: &AtomicU64);
    fn raise(extreme: &AtomicU64, value: u64);
    fn lower(extreme: &AtomicU64, value: u64);
}

/// For a site's open scope. A signal handler that hits the site meanwhile counts as recursion, and
/// leaves those words alone.
pub(crate) enum Alone {}

/// For where a signal handler may change the same words.
pub(crate) enum Interruptible {}

impl Writer for Alone {
    #[inline(always)]
    fn add(sum: &AtomicU64, amount: u64) {
        sum.store(sum.load(Relaxed).wrapping_add(amount), Relaxed);
    }

    #[inline(always)]
    fn add_last(sum: &AtomicU64) {
        sum.store(sum.load(Relaxed).wrapping_add(1), Release);
    }

    #[inline(always)]
    fn raise(extreme: &AtomicU64, value: u64) {
        extreme.store(value, Relaxed);
    }

    #[inline(always)]
    fn lower(extreme: &AtomicU64, value: u64) {
        extreme.store(value, Relaxed);
    }
}

impl Writer for Interruptible {
    #[inline(always)]
    fn add(sum: &AtomicU64, amount: u64) {
        add_from_one_thread(sum, amount);
    }

    #[inline(always)]
    fn add_last(sum: &AtomicU64) {
        fence(Release);
        add_from_one_thread(sum, 1);
    }

    #[cold]
    fn raise(extreme: &AtomicU64, value: u64) {
        extreme.fetch_max(value, Relaxed);
    }

    #[cold]
    fn lower(extreme: &AtomicU64, value: u64) {
        extreme.fetch_min(value, Relaxed);
    }
}

impl Slot {
    /// The words of its lanes, its further histograms and its slowest calls.
    fn parts(shape: &Shape) -> [usize; 3] {
        let histograms =
            if shape.has_histograms { shape.events.saturating_sub(MAX_EVENTS) } else { 0 };
        let slowest = Slowest::cells(shape) * CallCell::len(shape.measures());
        [shape.measures() * LANE_WORDS, histograms * histogram::WORDS, slowest]
    }

    /// What one takes from an arena.
    pub(super) fn bytes(shape: &Shape) -> usize {
        let parts = Self::parts(shape).into_iter().map(|words| words * size_of::<u64>());
        let fixed = [
            size_of::<Self>(),
            usize::from(shape.has_self_cost) * size_of::<PerMeasure>(),
            usize::from(shape.has_histograms) * size_of::<QuickHistograms>(),
        ];
        parts.chain(fixed).map(|bytes| bytes.div_ceil(64) * 64).sum()
    }

    pub(super) fn new(arena: &Arena<true>, shape: &Shape) -> Option<&'static Self> {
        let slot = arena.zeros::<Self>()?;
        // This takes the page fault now, and not within the first call.
        slot.sampling[0].store(0, Relaxed);
        let parts = [&slot.lanes, &slot.further_histograms, &slot.slowest.cells];
        for (part, words) in parts.into_iter().zip(Self::parts(shape)) {
            part.allocate(arena, words)?;
        }
        if shape.has_self_cost {
            slot.self_costs.set(arena.zeros()?);
        }
        if shape.has_histograms {
            slot.histograms.set(arena.zeros()?);
        }
        for [least, ..] in slot.histograms().take(shape.measures()) {
            least.store(histogram::NO_LEAST, Relaxed);
        }
        Some(slot)
    }

    /// Counts the call as skipped, unless the countdown has run out.
    #[inline(always)]
    pub(crate) fn skips(&self) -> bool {
        count_down(&self.sampling)
    }

    pub(crate) fn has_countdown(&self) -> bool {
        self.has_countdown.load(Relaxed) != 0
    }

    pub(crate) fn set_countdown(&self, calls_to_skip: u64) {
        self.sampling[1].store(calls_to_skip, Relaxed);
        self.has_countdown.store(1, Relaxed);
    }

    fn lanes(&self) -> &[Lane] {
        self.lanes.get().as_chunks().0
    }

    pub(super) fn histograms(&self) -> impl Iterator<Item = &'static histogram::Words> + use<> {
        self.histograms
            .get()
            .into_iter()
            .flatten()
            .chain(self.further_histograms.get().as_chunks().0)
    }

    /// One measure's sum on this thread, and the calls that it missed.
    pub(crate) fn progress(&self, measure: usize) -> Option<[u64; 2]> {
        let [_, missed, ..] = self.lanes().get(measure)?;
        Some([self.totals.get(measure)?.load(Relaxed), missed.load(Relaxed)])
    }

    /// Adds a call in which every measure was exact, to the sums alone.
    #[inline(always)]
    pub(crate) fn add_whole<W: Writer>(&self, ticks: u64, counts: &[u64]) {
        let [time, events @ ..] = &self.totals;
        W::add(time, ticks);
        for (total, count) in events.iter().zip(counts) {
            W::add(total, *count);
        }
        W::add(&self.whole_calls, 1);
    }

    /// Adds the same call to the histograms, if there are any. It has at most [`MAX_EVENTS`] counts.
    #[inline(always)]
    pub(crate) fn add_to_histograms<W: Writer>(&self, ticks: u64, counts: &[u64]) {
        let Some([time, events @ ..]) = self.histograms.get() else { return };
        histogram::add::<W>(time, ticks);
        for (words, count) in events.iter().zip(counts) {
            histogram::add::<W>(words, *count);
        }
    }

    /// Adds what only a task has.
    pub(crate) fn add_polls(&self, task: &Measurement) {
        add_from_one_thread(&self.polls, task.polls);
        add_from_one_thread(&self.waiting, task.waiting);
        if task.longest_poll > self.longest_poll.load(Relaxed) {
            Interruptible::raise(&self.longest_poll, task.longest_poll);
        }
    }

    pub(crate) fn offer_as_long_lived(
        &self,
        task: &Measurement,
        arena: &Arena<true>,
        shape: &Shape,
    ) {
        let make = || {
            let list = arena.zeros::<Slowest>()?;
            list.cells.allocate(arena, self.slowest.cells.get().len())?;
            // A signal handler may have made one meanwhile.
            self.longest_lived.get().or_else(|| {
                self.longest_lived.set(list);
                Some(list)
            })
        };
        if let Some(list) = self.longest_lived.get().or_else(make)
            && list.is_contender(task.ticks_by(Ranking::Life))
        {
            list.offer(task, shape, Ranking::Life);
        }
    }

    /// Adds any call to the sums and the histograms.
    pub(crate) fn add(&self, call: &Measurement, shape: &Shape) {
        let amounts = call.amounts.get(..shape.measures()).unwrap_or_default();
        if shape.has_histograms {
            for (measure, (amount, words)) in amounts.iter().zip(self.histograms()).enumerate() {
                if !call.missing.contains(measure) {
                    histogram::add::<Interruptible>(words, *amount);
                }
            }
        }
        if call.is_whole() {
            return self
                .add_whole::<Interruptible>(call.ticks(), amounts.get(1..).unwrap_or_default());
        }
        let columns = self.totals.iter().zip(self.lanes()).zip(amounts);
        for (measure, ((total, [counted, missed, scaled, partial]), amount)) in columns.enumerate()
        {
            if call.missing.contains(measure) {
                add_from_one_thread(missed, 1);
                // What a task lacks may be nothing like the others', so it is not to be estimated.
                add_from_one_thread(partial, (call.kind == CallKind::Task).into());
            } else {
                add_from_one_thread(scaled, call.scaled.contains(measure).into());
                add_from_one_thread(partial, call.partial.contains(measure).into());
                add_from_one_thread(total, *amount);
                add_from_one_thread(counted, 1);
            }
        }
        add_from_one_thread(&self.other_calls, 1);
    }
}
