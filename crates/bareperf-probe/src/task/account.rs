//! The sums of a task's turns.

use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::compiler_fence;

use crate::setup::SHARED;
use crate::store::{MAX_MEASURES, Measurement, Measures};

#[derive(Clone, Debug)]
#[repr(C)]
pub(crate) struct Account {
    pub(super) polls: u64,
    /// In ticks.
    pub(super) longest_poll: u64,
    pub(super) amounts: [u64; MAX_MEASURES],
    /// The part of the amounts that no scope or task inside took.
    pub(crate) own: [u64; MAX_MEASURES],
    /// The polls that lay within a turn of another task of the same site.
    pub(super) recursive_polls: u64,
    /// The measures that some turn lacked, and those that were estimated in some.
    pub(super) lapsed: Measures,
    pub(super) scaled: Measures,
    /// Whether something inside ended out of order, so that `own` may be wrong.
    pub(crate) is_unsure: bool,
}

impl Account {
    pub(super) const EMPTY: Self = Self {
        polls: 0,
        longest_poll: 0,
        amounts: [0; MAX_MEASURES],
        own: [0; MAX_MEASURES],
        recursive_polls: 0,
        lapsed: Measures::NONE,
        scaled: Measures::NONE,
        is_unsure: false,
    };

    /// Adds a turn in which every measure was exact.
    #[inline(always)]
    pub(super) fn add_whole_turn(&mut self, ticks: u64, counts: &[u64]) {
        let [time, events @ ..] = &mut self.amounts;
        *time = time.wrapping_add(ticks);
        for (total, count) in events.iter_mut().zip(counts) {
            *total = total.wrapping_add(*count);
            // Or else the compiler moves the counts into vectors, which takes twice the instructions.
            compiler_fence(SeqCst);
        }
        self.polls = self.polls.wrapping_add(1);
    }

    pub(crate) fn add_turn(&mut self, turn: &Measurement, measures: usize) {
        self.add_whole_turn(turn.ticks(), turn.amounts.get(1..measures).unwrap_or_default());
        self.longest_poll = self.longest_poll.max(turn.ticks());
        self.lapsed = self.lapsed.with(turn.missing).with(turn.partial);
        self.scaled = self.scaled.with(turn.scaled);
    }

    /// Adds a turn on a thread with no counters. Its time may still be known.
    pub(super) fn add_unmeasured_turn(&mut self, ticks: Option<u64>) {
        let mut turn = Measurement::new(MAX_MEASURES - 1);
        turn.missing.set(0, ticks.is_none());
        turn.amounts[0] = ticks.unwrap_or(0);
        self.add_turn(&turn, 1);
        if let Some(own) = self.own.first_mut() {
            *own = own.wrapping_add(turn.ticks());
        }
    }

    /// Leaves `other` empty.
    #[inline]
    pub(super) fn absorb(&mut self, other: &mut Self, is_recursive: bool) {
        use core::mem::take;
        let measures = SHARED.get().map_or(0, |shared| shared.store.shape.measures());
        let sums = self.amounts.iter_mut().zip(&mut self.own);
        for ((amount, own), (more, more_own)) in
            sums.zip(other.amounts.iter_mut().zip(&mut other.own)).take(measures)
        {
            *amount = amount.wrapping_add(take(more));
            *own = own.wrapping_add(take(more_own));
        }
        let polls = take(&mut other.polls);
        self.polls = self.polls.wrapping_add(polls);
        self.recursive_polls =
            self.recursive_polls.wrapping_add(if is_recursive { polls } else { 0 });
        self.longest_poll = self.longest_poll.max(take(&mut other.longest_poll));
        self.lapsed = self.lapsed.with(take(&mut other.lapsed));
        self.scaled = self.scaled.with(take(&mut other.scaled));
        self.is_unsure |= take(&mut other.is_unsure);
    }

    /// All its turns as one call.
    pub(super) fn whole(&self, measures: usize) -> Measurement {
        let mut call = Measurement::new(0);
        call.amounts = self.amounts;
        call.polls = self.polls;
        call.longest_poll = self.longest_poll;
        for measure in 0..measures {
            call.scaled.set(measure, self.scaled.contains(measure));
        }
        call.mark(self.lapsed, Measures::NONE, measures);
        call
    }
}
