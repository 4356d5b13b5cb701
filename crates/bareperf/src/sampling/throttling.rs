//! Telling whether the kernel has throttled a sampler.
//!
//! The kernel stops an event that overflows too often until the next tick, but lets its times run on.
//! So its count looks whole. The only sign is a `THROTTLE` record, which must be noticed whether it
//! has been drained or not, and which the ring may have had no room for.

use bareperf_core::record::Records;

use super::source::Source;
use crate::error::max_sample_rate;
use crate::{AttrFlags, Sampler};

/// The `THROTTLE` records of one ring.
#[derive(Debug, Default)]
pub(super) struct Throttles {
    pub(super) drained: usize,
    /// Those from before the last reset, drained or not.
    before_reset: usize,
}

impl Sampler {
    /// Whether a source's counts may lack a time in which it was throttled.
    pub(super) fn may_have_throttled(&self, source: &Source) -> bool {
        let is_on_record = self.throttles_so_far() > self.throttles.before_reset;
        // In a shared ring, the records are not those of an event that only counts hits.
        let may_be_meant = !source.is_hit_by_hit || self.sources().nth(1).is_none();
        is_on_record && may_be_meant
            || self.ring.may_lack_small_records() && source.can_be_throttled()
    }

    /// For a reset while stopped. A running event could be in the middle of a throttle.
    pub(super) fn forget_throttles(&mut self) {
        self.throttles.before_reset = self.throttles_so_far();
        self.ring.forget_losses();
    }

    fn throttles_so_far(&self) -> usize {
        let (head, tail) = self.ring.unread();
        let mut unread = Records::new(head, tail, self.layouts());
        while unread.next().is_some() {}
        self.throttles.drained + unread.throttles()
    }
}

impl Source {
    fn can_be_throttled(&self) -> bool {
        const NANOSECONDS_PER_SECOND: u64 = 1_000_000_000;
        let is_clock = self.group.events().first().is_some_and(|event| event.is_clock());
        // An idle CPU has no ticks, so there even a slow clock reaches the limit for one tick.
        if !is_clock || self.group.places.first.place().subject.is_cpu_wide() {
            return !self.is_hit_by_hit;
        }
        let attr = &self.group.leader.attr;
        let hertz = if attr.flags.contains(AttrFlags::FREQ) {
            attr.sample_period
        } else {
            NANOSECONDS_PER_SECOND.checked_div(attr.sample_period).unwrap_or(u64::MAX)
        };
        // Ticks can be late, so the rate must be well below the limit.
        hertz > u64::from(max_sample_rate() / 2)
    }
}
