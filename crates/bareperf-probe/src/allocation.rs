//! Measuring one call to an allocator, in a row for its size class.

use bareperf_linux::arch::add_from_one_thread;

use crate::attach::attached_again;
use crate::current::{at_hand, current};
use crate::scope::Scope;
use crate::setup::is_running;
use crate::store::Lease;
use crate::{RecorderRef, Site};

/// Each class ends at a power of two, as those of most allocators do.
const CLASSES: [&str; 22] = [
    "<=16", "<=32", "<=64", "<=128", "<=256", "<=512", "<=1K", "<=2K", "<=4K", "<=8K", "<=16K",
    "<=32K", "<=64K", "<=128K", "<=256K", "<=512K", "<=1M", "<=2M", "<=4M", "<=8M", "<=16M",
    ">16M",
];

/// The rows of one operation. They are in no linker section, so a report lists only those that were hit.
#[derive(Debug)]
pub struct SizeClasses([Site; CLASSES.len()]);

/// The one row of an operation that is told no size.
#[derive(Debug)]
pub struct AnySize(Site);

impl SizeClasses {
    /// Rows such as `malloc[<=64]`.
    pub const fn new(operation: &'static str) -> Self {
        Self(Site::built_in(operation).for_keys(&CLASSES))
    }

    /// Counts a call for this many bytes if it is not the one in N. Otherwise it must [`begin`](Self::begin).
    #[inline(always)]
    pub fn skips(&'static self, bytes: usize) -> bool {
        // That leaves the rare sizes, 0 and those of the last class, to `begin`.
        let less_one = bytes.wrapping_sub(1);
        let is_usual = less_one < 16 << (CLASSES.len() - 2);
        is_usual
            && self.0.get(class_of(less_one)).is_some_and(|site| skips(site, Some(bytes as u64)))
    }

    /// Measures until the result is dropped. The size is the call's tag.
    #[inline]
    pub fn begin(&'static self, bytes: usize, one_in: u32) -> Scope {
        // No call for more than the address space succeeds, and a few would wrap the sum.
        begin(self.row(bytes), Some(bytes as u64).filter(|bytes| *bytes < 1 << 47), one_in)
    }

    fn row(&self, bytes: usize) -> &Site {
        let [.., largest] = &self.0;
        self.0.get(class_of(bytes.saturating_sub(1))).unwrap_or(largest)
    }
}

impl AnySize {
    /// A row such as `free`.
    pub const fn new(operation: &'static str) -> Self {
        Self(Site::built_in(operation))
    }

    /// As for [`SizeClasses`], but the size is ignored.
    #[inline(always)]
    pub fn skips(&'static self, _: usize) -> bool {
        skips(&self.0, None)
    }

    /// The same.
    #[inline]
    pub fn begin(&'static self, _: usize, one_in: u32) -> Scope {
        begin(&self.0, None, one_in)
    }
}

#[inline(always)]
fn class_of(bytes_less_one: usize) -> usize {
    (bytes_less_one | 15).ilog2() as usize - 3
}

#[inline(always)]
fn skips(site: &'static Site, bytes: Option<u64>) -> bool {
    let Some(thread) = at_hand().and_then(RecorderRef::lease).and_then(Lease::for_hit) else {
        return false;
    };
    let slot = thread.slot_or_stand_in(site.id.get());
    let is_skipped = slot.skips();
    if is_skipped && let Some(bytes) = bytes {
        add_from_one_thread(&slot.bytes, bytes);
    }
    is_skipped
}

#[inline(never)]
fn begin(site: &'static Site, bytes: Option<u64>, one_in: u32) -> Scope {
    let recorder = if is_running() { current() } else { None };
    // The sum is raised first, so that no call's figures include that.
    if let Some(bytes) = bytes
        && let Some(thread) = recorder.and_then(RecorderRef::lease).and_then(attached_again)
        && let Some(slot) =
            site.id().and_then(|id| thread.equipment().shared.store.try_slot(thread, id))
    {
        add_from_one_thread(&slot.bytes, bytes);
    }
    Scope::enter_one_in(site, one_in, bytes, recorder)
}

#[cfg(test)]
mod tests {
    use std::string::ToString;

    use super::*;

    #[test]
    fn a_size_is_in_the_least_class_that_holds_it() {
        static ROWS: SizeClasses = SizeClasses::new("get");
        let rows = [0, 16, 17, 1024, 1025, 16 << 20, (16 << 20) + 1, usize::MAX]
            .map(|bytes| ROWS.row(bytes).to_string());
        let classes = ["<=16", "<=16", "<=32", "<=1K", "<=2K", "<=16M", ">16M", ">16M"];
        assert_eq!(rows, classes.map(|class| std::format!("get[{class}]")));
    }
}
