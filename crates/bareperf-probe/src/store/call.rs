//! One measured call, and the words that hold it.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use bareperf::{Tid, Value};

use crate::sync::{AtomicU64, MAX_EVENTS, fence};

/// The time in ticks comes first, and then each event.
pub(crate) const MAX_MEASURES: usize = 1 + MAX_EVENTS;

/// A set of measures, by their positions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Measures(u32);

static_assertions::const_assert!(MAX_MEASURES <= Measurement::SET_BITS as usize);

impl Measures {
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const ALL: Self = Self((1 << MAX_MEASURES) - 1);

    pub(crate) fn from_bits(bits: u64) -> Self {
        Self(bits as u32 & Self::ALL.0)
    }

    pub(crate) fn bits(self) -> u64 {
        self.0.into()
    }

    #[inline]
    pub(crate) fn with(self, others: Self) -> Self {
        Self(self.0 | others.0)
    }

    #[inline]
    pub(crate) fn events(count: usize) -> Self {
        Self(1u32.wrapping_shl(count as u32).wrapping_sub(1) << 1)
    }

    #[inline]
    pub(crate) fn contains(self, measure: usize) -> bool {
        self.0.wrapping_shr(measure as u32) & 1 == 1
    }

    #[inline]
    pub(crate) fn set(&mut self, measure: usize, is_in: bool) {
        let bit = 1u32.wrapping_shl(measure as u32);
        self.0 = if is_in { self.0 | bit } else { self.0 & !bit };
    }
}

/// What a [`Call`](crate::Call) stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CallKind {
    /// A scope or a region.
    Scope,
    /// One poll of a future, or one turn of a span or a fiber.
    Poll,
    /// A whole future, span or fiber, from its creation to its end.
    Task,
}

/// What makes one call slower than another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ranking {
    /// Its time on a thread.
    Time,
    /// That and its waiting.
    Life,
}

/// The difference between two reads on one thread, or the sum of those of one task. Times are in ticks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Measurement {
    /// The index of its site's id.
    pub(crate) site: usize,
    pub(crate) thread: Tid,
    pub(crate) began: u64,
    pub(crate) tag: Option<u64>,
    pub(crate) kind: CallKind,
    pub(crate) is_out_of_order: bool,
    /// Whether other work had the thread in between, so that it does not nest in a trace.
    pub(crate) is_split: bool,
    /// The id of the task that it is, or is a poll of. 0 for none.
    pub(crate) task: u64,
    pub(crate) polls: u64,
    pub(crate) waiting: u64,
    pub(crate) longest_poll: u64,
    pub(crate) missing: Measures,
    pub(crate) scaled: Measures,
    pub(crate) partial: Measures,
    pub(crate) amounts: [u64; MAX_MEASURES],
}

impl Measurement {
    /// The words that come before the amounts.
    pub(crate) const HEAD: usize = 8;
    /// Where `waiting` is among those.
    const WAITING: usize = 6;
    const SET_BITS: u32 = 18;

    /// With none of the events counted yet.
    #[inline]
    pub(crate) fn new(events: usize) -> Self {
        Self {
            site: 0,
            thread: Tid::new(0),
            began: 0,
            tag: None,
            kind: CallKind::Scope,
            is_out_of_order: false,
            is_split: false,
            task: 0,
            polls: 0,
            waiting: 0,
            longest_poll: 0,
            missing: Measures::events(events),
            scaled: Measures::NONE,
            partial: Measures::NONE,
            amounts: [0; MAX_MEASURES],
        }
    }

    #[inline]
    pub(crate) fn ticks(&self) -> u64 {
        self.amounts[0]
    }

    #[inline]
    pub(crate) fn ticks_by(&self, ranking: Ranking) -> u64 {
        match ranking {
            Ranking::Time => self.ticks(),
            Ranking::Life => self.ticks().saturating_add(self.waiting),
        }
    }

    #[inline]
    pub(crate) fn is_whole(&self) -> bool {
        self.missing.with(self.scaled).with(self.partial) == Measures::NONE
    }

    #[inline]
    pub(crate) fn set(&mut self, measure: usize, value: Value) {
        if let Some(amount) = self.amounts.get_mut(measure) {
            *amount = value.number().unwrap_or(0);
            self.missing.set(measure, value.number().is_none());
            self.scaled.set(measure, matches!(value, Value::Scaled(_)));
            self.partial.set(measure, matches!(value, Value::Partial(_)));
        }
    }

    pub(crate) fn get(&self, measure: usize) -> Value {
        match self.amounts.get(measure).filter(|_| !self.missing.contains(measure)) {
            Some(amount) if self.partial.contains(measure) => Value::Partial(*amount),
            Some(amount) if self.scaled.contains(measure) => Value::Scaled(*amount),
            Some(amount) => Value::Exact(*amount),
            None => Value::NotCounted,
        }
    }

    /// Makes some of its first `measures` partial, and others missing. A part that is nothing tells nothing.
    pub(crate) fn mark(&mut self, partial: Measures, spoiled: Measures, measures: usize) {
        for measure in (0..measures).filter(|measure| partial.with(spoiled).contains(*measure)) {
            let part =
                self.get(measure).number().filter(|part| *part != 0 && !spoiled.contains(measure));
            self.set(measure, part.map_or(Value::NotCounted, Value::Partial));
        }
    }

    /// All but the amounts, which follow it in a store. Those that are not in use may be left out.
    #[inline]
    pub(crate) fn head(&self) -> [u64; Self::HEAD] {
        let sets = [self.partial, self.scaled, self.missing];
        let sets = sets.into_iter().fold(0, |bits, set| bits << Self::SET_BITS | set.bits());
        let flags = [self.is_split, self.is_out_of_order, self.tag.is_some()];
        let flags = flags
            .into_iter()
            .fold(sets << 2 | self.kind as u64, |bits, flag| bits << 1 | u64::from(flag));
        let owner = (self.site as u64) << 32 | u64::from(self.thread.get());
        [
            owner,
            self.began,
            self.tag.unwrap_or(0),
            flags,
            self.task,
            self.polls,
            self.waiting,
            self.longest_poll,
        ]
    }

    pub(crate) fn from_words(mut words: impl Iterator<Item = u64>) -> Self {
        let mut next = |_| words.next().unwrap_or(0);
        let [owner, began, tag, flags, task, polls, waiting, longest_poll] =
            core::array::from_fn(&mut next);
        let set = |position: u32| Measures::from_bits(flags >> (5 + position * Self::SET_BITS));
        Self {
            site: (owner >> 32) as usize,
            thread: Tid::new(owner as u32),
            began,
            tag: (flags & 1 != 0).then_some(tag),
            kind: match flags >> 3 & 3 {
                0 => CallKind::Scope,
                1 => CallKind::Poll,
                _ => CallKind::Task,
            },
            is_out_of_order: flags & 2 != 0,
            is_split: flags & 4 != 0,
            task,
            polls,
            waiting,
            longest_poll,
            missing: set(0),
            scaled: set(1),
            partial: set(2),
            amounts: core::array::from_fn(next),
        }
    }
}

/// Holds one call, which another thread can read whole or not at all.
///
/// Its first word is a stamp that each write makes new. A reader keeps what it read only if the
/// stamp was the same before and after.
#[derive(Clone, Copy, Debug)]
pub(super) struct CallCell<'a> {
    stamp: &'a AtomicU64,
    words: &'a [AtomicU64],
}

impl<'a> CallCell<'a> {
    pub(super) const EMPTY: u64 = 0;
    pub(super) const BEING_WRITTEN: u64 = u64::MAX;

    pub(super) fn len(measures: usize) -> usize {
        1 + Measurement::HEAD + measures
    }

    /// The cell at this position among those that `words` holds.
    #[inline]
    pub(super) fn nth(words: &'a [AtomicU64], measures: usize, position: usize) -> Option<Self> {
        let len = Self::len(measures);
        let (stamp, words) = words.get(position.checked_mul(len)?..)?.get(..len)?.split_first()?;
        Some(Self { stamp, words })
    }

    #[inline]
    pub(super) fn stamp(self) -> u64 {
        self.stamp.load(Acquire)
    }

    #[inline]
    pub(super) fn ticks(self, ranking: Ranking) -> u64 {
        let word = |position: usize| self.words.get(position).map_or(0, |word| word.load(Relaxed));
        match ranking {
            Ranking::Time => word(Measurement::HEAD),
            Ranking::Life => word(Measurement::HEAD).saturating_add(word(Measurement::WAITING)),
        }
    }

    /// Fails if the stamp is no longer `old`, or if this interrupts another write.
    pub(super) fn write(self, old: u64, new: u64, call: &Measurement) -> bool {
        if old == Self::BEING_WRITTEN
            || self.stamp.compare_exchange(old, Self::BEING_WRITTEN, Acquire, Relaxed).is_err()
        {
            return false;
        }
        fence(Release);
        if let Some((head, amounts)) = self.words.split_first_chunk::<{ Measurement::HEAD }>() {
            for (word, value) in head.iter().zip(call.head()) {
                word.store(value, Relaxed);
            }
            for (word, amount) in amounts.iter().zip(&call.amounts) {
                word.store(*amount, Relaxed);
            }
        }
        self.stamp.store(new, Release);
        true
    }

    /// The call, if the cell still holds the one with this stamp.
    pub(super) fn read(self, stamp: u64) -> Option<Measurement> {
        if matches!(stamp, Self::EMPTY | Self::BEING_WRITTEN) || self.stamp() != stamp {
            return None;
        }
        let call = Measurement::from_words(self.words.iter().map(|word| word.load(Relaxed)));
        fence(Acquire);
        (self.stamp.load(Relaxed) == stamp).then_some(call)
    }

    /// Empties the cell if it still has this stamp, and tells whether it did.
    pub(super) fn clear(self, stamp: u64) -> bool {
        self.stamp.compare_exchange(stamp, Self::EMPTY, Release, Relaxed).is_ok()
    }
}
