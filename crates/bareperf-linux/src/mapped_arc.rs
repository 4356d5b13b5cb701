//! Shared ownership that needs no allocator.

#![allow(unsafe_code, reason = "a counted value in a mapping")]

use core::fmt;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ops::Deref;
use core::ptr::NonNull;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use crate::mapping::{self, Anonymous};
use crate::{Errno, arch};

/// Like std's `Arc`, in a mapping of its own.
pub struct MappedArc<T>(NonNull<Counted<T>>, PhantomData<Counted<T>>);

struct Counted<T> {
    /// Too wide for any number of leaked clones to wrap it.
    owners: AtomicU64,
    value: T,
}

// SAFETY: any owner may read the value, and the last one drops it, as with `Arc`.
unsafe impl<T: Send + Sync> Send for MappedArc<T> {}
// SAFETY: as above, since a shared owner can be cloned.
unsafe impl<T: Send + Sync> Sync for MappedArc<T> {}

impl<T> MappedArc<T> {
    /// Moves `value` into a new mapping.
    pub fn new(value: T) -> Result<Self, Errno> {
        const { assert!(align_of::<T>() <= arch::MIN_PAGE_SIZE) };
        let memory = ManuallyDrop::new(Anonymous::new(size_of::<Counted<T>>())?);
        let counted = memory.start().cast();
        // SAFETY: the memory is large enough, aligned to a page, and not yet shared.
        unsafe { counted.write(Counted { owners: AtomicU64::new(1), value }) };
        Ok(Self(counted, PhantomData))
    }

    /// The value, if it has no other owner.
    pub fn get_mut(&mut self) -> Option<&mut T> {
        if self.counted().owners.load(Acquire) != 1 {
            return None;
        }
        // SAFETY: this is the only owner, and it is borrowed exclusively.
        Some(unsafe { &mut self.0.as_mut().value })
    }

    fn counted(&self) -> &Counted<T> {
        // SAFETY: the mapping stays while it has an owner.
        unsafe { self.0.as_ref() }
    }
}

impl<T> Clone for MappedArc<T> {
    fn clone(&self) -> Self {
        self.counted().owners.fetch_add(1, Relaxed);
        Self(self.0, PhantomData)
    }
}

impl<T> Deref for MappedArc<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.counted().value
    }
}

impl<T> Drop for MappedArc<T> {
    fn drop(&mut self) {
        if self.counted().owners.fetch_sub(1, AcqRel) == 1 {
            // SAFETY: this was the last owner, and every other one's use came before its own drop.
            unsafe {
                self.0.drop_in_place();
                mapping::unmap(self.0.cast(), size_of::<Counted<T>>());
            }
        }
    }
}

impl<T> fmt::Debug for MappedArc<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MappedArc").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    extern crate std;

    use std::sync::Arc;

    use super::*;

    #[test]
    fn the_last_owner_drops_the_value_and_only_a_sole_one_may_change_it() {
        let witness = Arc::new(());
        let mut first = MappedArc::new(witness.clone()).unwrap();
        let mut second = first.clone();
        assert!(first.get_mut().is_none());
        drop(first);
        assert!(second.get_mut().is_some() && Arc::strong_count(&witness) == 2);
        drop(second);
        assert_eq!(Arc::strong_count(&witness), 1);
    }
}
