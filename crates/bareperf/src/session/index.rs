//! Finding an outcome by its name, in a time that does not grow with the session.

use core::num::NonZeroU16;

use bareperf_linux::{Errno, MappedVec};

use crate::EventList;

const BUCKETS: usize = 512;

/// A position plus one.
type Link = Option<NonZeroU16>;

static_assertions::const_assert!(EventList::MAX_LEN < u16::MAX as usize);

/// A hash table with a chain for each bucket, newest first. Letter case makes no difference.
#[derive(Debug)]
pub(super) struct NameIndex {
    newest: [Link; BUCKETS],
    /// For each position, its bucket and the one before it there.
    entries: MappedVec<(usize, Link)>,
}

fn bucket_of(name: &str) -> usize {
    // FNV-1a.
    let mix = |hash: u32, byte: u8| {
        (hash ^ u32::from(byte.to_ascii_lowercase())).wrapping_mul(0x0100_0193)
    };
    let hash = name.bytes().fold(0x811c_9dc5, mix);
    (hash ^ hash >> 16) as usize % BUCKETS
}

impl NameIndex {
    pub(super) const fn new() -> Self {
        Self { newest: [None; BUCKETS], entries: MappedVec::new() }
    }

    /// Gives the name the next position.
    pub(super) fn push(&mut self, name: &str) -> Result<(), Errno> {
        let bucket = bucket_of(name);
        let newest = self.newest.get_mut(bucket).ok_or(Errno::EINVAL)?;
        self.entries.push((bucket, *newest))?;
        *newest = NonZeroU16::new(self.entries.len() as u16);
        Ok(())
    }

    pub(super) fn truncate(&mut self, len: usize) {
        while self.entries.len() > len
            && let Some((bucket, earlier)) = self.entries.pop()
        {
            if let Some(newest) = self.newest.get_mut(bucket) {
                *newest = earlier;
            }
        }
    }

    /// The positions that may have this name, from the last to the first.
    pub(super) fn candidates(&self, name: &str) -> impl Iterator<Item = usize> {
        let position = |link: Link| link.map(|link| usize::from(link.get()) - 1);
        let newest = self.newest.get(bucket_of(name)).copied().and_then(position);
        core::iter::successors(newest, move |later| position(self.entries.get(*later)?.1))
    }
}
