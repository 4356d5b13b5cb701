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

/// The difference between two reads on one thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Measurement {
    /// The index of its site's id.
    pub(crate) site: usize,
    pub(crate) thread: Tid,
    /// In ticks.
    pub(crate) began: u64,
    pub(crate) tag: Option<u64>,
    pub(crate) is_out_of_order: bool,
    pub(crate) missing: Measures,
    pub(crate) scaled: Measures,
    pub(crate) amounts: [u64; MAX_MEASURES],
}

impl Measurement {
    /// The words that come before the amounts.
    pub(crate) const HEAD: usize = 4;
    const SET_BITS: u32 = 24;

    /// With none of the events counted yet.
    #[inline]
    pub(crate) fn new(events: usize) -> Self {
        Self {
            site: 0,
            thread: Tid::new(0),
            began: 0,
            tag: None,
            is_out_of_order: false,
            missing: Measures::events(events),
            scaled: Measures::NONE,
            amounts: [0; MAX_MEASURES],
        }
    }

    #[inline]
    pub(crate) fn ticks(&self) -> u64 {
        self.amounts[0]
    }

    #[inline]
    pub(crate) fn is_whole(&self) -> bool {
        self.missing == Measures::NONE && self.scaled == Measures::NONE
    }

    #[inline]
    pub(crate) fn set(&mut self, measure: usize, value: Value) {
        if let Some(amount) = self.amounts.get_mut(measure) {
            *amount = value.estimate().unwrap_or(0);
            self.missing.set(measure, value.estimate().is_none());
            self.scaled.set(measure, matches!(value, Value::Scaled(_)));
        }
    }

    pub(crate) fn get(&self, measure: usize) -> Value {
        match self.amounts.get(measure) {
            Some(amount) if self.scaled.contains(measure) => Value::Scaled(*amount),
            Some(amount) if !self.missing.contains(measure) => Value::Exact(*amount),
            _ => Value::NotCounted,
        }
    }

    /// All but the amounts, which follow it in a store. Those that are not in use may be left out.
    #[inline]
    pub(crate) fn head(&self) -> [u64; Self::HEAD] {
        let sets = u64::from(self.missing.0) | u64::from(self.scaled.0) << Self::SET_BITS;
        let flags =
            sets << 2 | u64::from(self.is_out_of_order) << 1 | u64::from(self.tag.is_some());
        let owner = (self.site as u64) << 32 | u64::from(self.thread.get());
        [owner, self.began, self.tag.unwrap_or(0), flags]
    }

    pub(crate) fn from_words(mut words: impl Iterator<Item = u64>) -> Self {
        let mut next = |_| words.next().unwrap_or(0);
        let [owner, began, tag, flags] = core::array::from_fn(&mut next);
        let set = |shift: u32| Measures((flags >> shift) as u32 & ((1 << Self::SET_BITS) - 1));
        Self {
            site: (owner >> 32) as usize,
            thread: Tid::new(owner as u32),
            began,
            tag: (flags & 1 != 0).then_some(tag),
            is_out_of_order: flags & 2 != 0,
            missing: set(2),
            scaled: set(2 + Self::SET_BITS),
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
    pub(super) fn ticks(self) -> u64 {
        self.words.get(Measurement::HEAD).map_or(0, |ticks| ticks.load(Relaxed))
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
