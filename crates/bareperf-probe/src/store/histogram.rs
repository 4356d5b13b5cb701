//! The buckets of a histogram.
//!
//! Values below 16 have a bucket each. Above that, each power of two is cut into eight equal buckets.
//! So a bucket is at most an eighth as wide as its least value, and its middle is within 6.25% of
//! anything in it. Finding the bucket takes no division, and histograms merge by adding.

use core::ops::RangeInclusive;
use core::sync::atomic::Ordering::Relaxed;

use super::slot::Writer;
use crate::sync::{AtomicU64, HISTOGRAM_BITS};

const PRECISION: u32 = 3;
const PER_OCTAVE: usize = 1 << PRECISION;

pub(crate) const BUCKETS: usize = (HISTOGRAM_BITS - PRECISION + 1) as usize * PER_OCTAVE;

pub(super) const NO_LEAST: u64 = u64::MAX;

/// The least value, the greatest, and then the buckets.
pub(super) type Words = [AtomicU64; WORDS];
pub(super) const WORDS: usize = 2 + BUCKETS;

#[inline(always)]
pub(crate) fn bucket_of(value: u64) -> usize {
    let shift = (value >> PRECISION | 1).ilog2();
    (shift as usize * PER_OCTAVE).wrapping_add((value >> shift) as usize)
}

pub(crate) fn values_in(bucket: usize) -> RangeInclusive<u64> {
    let shift = (bucket / PER_OCTAVE).saturating_sub(1);
    let least = ((bucket - shift * PER_OCTAVE) as u64).wrapping_shl(shift as u32);
    least..=least | (1u64.wrapping_shl(shift as u32) - 1)
}

/// The extremes come first. So a report that sees the call in a bucket sees those too.
#[inline(always)]
pub(super) fn add<W: Writer>([least, greatest, buckets @ ..]: &Words, value: u64) {
    if value < least.load(Relaxed) {
        W::lower(least, value);
    }
    if value > greatest.load(Relaxed) {
        W::raise(greatest, value);
    }
    if let Some(bucket) = buckets.get(bucket_of(value)) {
        W::add_last(bucket);
    }
}
