//! Records lent from a ring.

use bareperf_core::record::{Layout, Record, Records};
use bareperf_linux::Ring;

use crate::{DecodeError, Sampler};

/// Unread records, from [`Sampler::drain`]. Iterate over `&mut batch`. Where every nanosecond counts, use `fold` or
/// `for_each` on its [`records`](Self::records), with a closure marked `#[inline(always)]`.
///
/// Dropping the batch frees the records that were iterated over, all at once. The rest stay in the
/// ring.
#[derive(Debug)]
#[must_use = "a batch drains only what is iterated over"]
pub struct Batch<'a> {
    ring: &'a mut Ring,
    layouts: &'a [Layout],
    drained_throttles: &'a mut usize,
    seen: Seen,
}

/// What has been iterated over, and not yet freed.
#[derive(Debug, Default)]
pub(super) struct Seen {
    pub(super) bytes: usize,
    pub(super) throttles: usize,
}

impl Seen {
    #[inline]
    pub(super) fn free(&mut self, ring: &mut Ring, drained_throttles: &mut usize) {
        let Self { bytes, throttles } = core::mem::take(self);
        if bytes != 0 {
            ring.consume(bytes);
            *drained_throttles += throttles;
        }
    }
}

impl<'a> Batch<'a> {
    #[inline]
    pub(super) fn new(
        ring: &'a mut Ring,
        layouts: &'a [Layout],
        drained_throttles: &'a mut usize,
    ) -> Self {
        Self { ring, layouts, drained_throttles, seen: Seen::default() }
    }

    /// The records not yet iterated over, oldest first.
    #[inline]
    pub fn records(&mut self) -> BatchIter<'_> {
        self.seen.free(self.ring, self.drained_throttles);
        let (head, tail) = self.ring.unread();
        BatchIter {
            records: Records::new(head, tail, self.layouts),
            len: head.len() + tail.len(),
            seen: &mut self.seen,
        }
    }
}

impl Drop for Batch<'_> {
    #[inline]
    fn drop(&mut self) {
        self.seen.free(self.ring, self.drained_throttles);
    }
}

impl<'b> IntoIterator for &'b mut Batch<'_> {
    type Item = Result<Record<'b>, DecodeError>;
    type IntoIter = BatchIter<'b>;

    #[inline]
    fn into_iter(self) -> BatchIter<'b> {
        self.records()
    }
}

/// The iterator over a [`Batch`].
#[derive(Debug)]
pub struct BatchIter<'b> {
    records: Records<'b>,
    len: usize,
    seen: &'b mut Seen,
}

impl<'b> Iterator for BatchIter<'b> {
    type Item = Result<Record<'b>, DecodeError>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        self.records.next()
    }

    #[inline(always)]
    fn fold<B, F: FnMut(B, Self::Item) -> B>(mut self, state: B, visit: F) -> B {
        self.records.fold_in_place(state, visit)
    }
}

impl Drop for BatchIter<'_> {
    #[inline]
    fn drop(&mut self) {
        *self.seen = Seen {
            bytes: self.len - self.records.remaining_bytes(),
            throttles: self.records.throttles(),
        };
    }
}

/// A paused flight recorder, from [`Sampler::snapshot`]. Dropping it lets the recording go on,
/// unless the sampler was paused before.
#[derive(Debug)]
pub struct Snapshot<'a> {
    pub(super) sampler: &'a mut Sampler,
    pub(super) resumes: bool,
}

impl Snapshot<'_> {
    /// The whole records, newest first.
    #[must_use]
    pub fn records(&self) -> Records<'_> {
        let ((head, tail), _) = self.sampler.ring.newest_first();
        Records::newest_first(head, tail, self.sampler.layouts())
    }

    /// Whether older records have been overwritten.
    #[must_use]
    pub fn has_wrapped(&self) -> bool {
        self.sampler.ring.newest_first().1
    }
}

impl Drop for Snapshot<'_> {
    fn drop(&mut self) {
        if self.resumes {
            // If this fails, the records that it costs are counted as lost.
            let _ = self.sampler.resume();
        }
    }
}
