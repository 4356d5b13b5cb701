//! Measuring one call to an allocator, in a row for its size class.

use bareperf_linux::arch::add_from_one_thread;

use crate::current::{at_hand, current};
use crate::scope::Scope;
use crate::setup::{SHARED, is_running};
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

/// One call to an allocator.
#[derive(Clone, Copy, Debug)]
pub struct Allocation {
    site: &'static Site,
    bytes: Option<u64>,
}

impl SizeClasses {
    /// Rows such as `malloc[<=64]`.
    pub const fn new(operation: &'static str) -> Self {
        Self(Site::built_in(operation).for_keys(&CLASSES))
    }

    /// A call for this many bytes.
    #[inline(always)]
    pub fn of(&'static self, bytes: usize) -> Allocation {
        let [.., largest] = &self.0;
        let class = (bytes.saturating_sub(1) | 15).ilog2() - 3;
        Allocation {
            site: self.0.get(class as usize).unwrap_or(largest),
            bytes: Some(bytes as u64),
        }
    }
}

impl Allocation {
    /// The one row of an operation that is told no size.
    pub const fn row(operation: &'static str) -> Site {
        Site::built_in(operation)
    }

    /// A call of such an operation.
    #[inline(always)]
    pub fn of_any_size(site: &'static Site) -> Self {
        Self { site, bytes: None }
    }

    /// Counts the call if it is not the one in N. Otherwise it must [`begin`](Self::begin).
    #[inline(always)]
    pub fn is_skipped(self) -> bool {
        let Some(thread) = at_hand().and_then(RecorderRef::lease).and_then(Lease::for_hit) else {
            return false;
        };
        let slot = thread.slot_or_stand_in(self.site.id.get());
        let is_skipped = slot.skips();
        if is_skipped && let Some(bytes) = self.bytes {
            add_from_one_thread(&slot.bytes, bytes);
        }
        is_skipped
    }

    /// Measures until the result is dropped. The size is the call's tag.
    #[inline(never)]
    pub fn begin(self, one_in: u32) -> Scope {
        let recorder = if is_running() { current() } else { None };
        // The sum is raised first, so that no call's figures include that.
        if let Some(bytes) = self.bytes
            && let Some(thread) =
                recorder.and_then(RecorderRef::lease).and_then(crate::attach::attached_again)
            && let Some(slot) =
                SHARED.get().and_then(|shared| shared.store.try_slot(thread, self.site.id()?))
        {
            add_from_one_thread(&slot.bytes, bytes);
        }
        Scope::enter_one_in(self.site, one_in, self.bytes, recorder)
    }
}

#[cfg(test)]
mod tests {
    use std::string::ToString;

    use super::*;

    #[test]
    fn a_size_is_in_the_least_class_that_holds_it() {
        static ROWS: SizeClasses = SizeClasses::new("get");
        let rows = [0, 16, 17, 1024, 1025, 16 << 20, (16 << 20) + 1, usize::MAX]
            .map(|bytes| ROWS.of(bytes).site.to_string());
        let classes = ["<=16", "<=16", "<=32", "<=1K", "<=2K", "<=16M", ">16M", ">16M"];
        assert_eq!(rows, classes.map(|class| std::format!("get[{class}]")));
    }
}
