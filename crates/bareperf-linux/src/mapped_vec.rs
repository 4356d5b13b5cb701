//! A growing list that needs no allocator.

#![allow(unsafe_code, reason = "typed storage in a mapping")]

use core::fmt;
use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;

use crate::mapping::Anonymous;
use crate::{Errno, arch};

/// A list in an anonymous mapping, for as many items as a machine has threads or CPUs. An empty one
/// maps nothing.
pub struct MappedVec<T> {
    memory: Option<Anonymous>,
    len: usize,
    items: PhantomData<T>,
}

// SAFETY: the list owns its items, as a `Vec` does, and its memory belongs to no thread.
unsafe impl<T: Send> Send for MappedVec<T> {}
// SAFETY: a shared list hands out only shared references.
unsafe impl<T: Sync> Sync for MappedVec<T> {}

impl<T> MappedVec<T> {
    /// An empty list.
    #[must_use]
    pub const fn new() -> Self {
        const { assert!(size_of::<T>() > 0 && align_of::<T>() <= arch::MIN_PAGE_SIZE) };
        Self { memory: None, len: 0, items: PhantomData }
    }

    /// Makes sure that this many more pushes succeed.
    pub fn reserve(&mut self, more: usize) -> Result<(), Errno> {
        let needed = size_of::<T>().saturating_mul(self.len.saturating_add(more));
        let roomy =
            || needed.max(arch::MIN_PAGE_SIZE).checked_next_power_of_two().ok_or(Errno::ENOMEM);
        match &mut self.memory {
            None if needed == 0 => {}
            Some(memory) if memory.len() >= needed => {}
            Some(memory) => memory.grow(roomy()?)?,
            None => self.memory = Some(Anonymous::new(roomy()?)?),
        }
        Ok(())
    }

    /// Appends an item, or drops it if there is no memory.
    pub fn push(&mut self, item: T) -> Result<(), Errno> {
        self.reserve(1)?;
        // SAFETY: the memory is page-aligned, and now has room for one more item.
        unsafe { self.start().add(self.len).write(item) };
        self.len += 1;
        Ok(())
    }

    /// Appends items, until there is no memory.
    pub fn extend(&mut self, items: impl IntoIterator<Item = T>) -> Result<(), Errno> {
        items.into_iter().try_for_each(|item| self.push(item))
    }

    /// Removes the last item.
    pub fn pop(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        // SAFETY: that item was written, and the shorter length keeps it from being used again.
        Some(unsafe { self.start().add(self.len).read() })
    }

    /// Keeps the items for the life of the process.
    #[must_use]
    pub fn leak(self) -> &'static [T] {
        let list = core::mem::ManuallyDrop::new(self);
        // SAFETY: the items are initialised, and now nothing will ever drop, move or change them.
        unsafe { core::slice::from_raw_parts(list.start().as_ptr(), list.len) }
    }

    /// Drops the items from `len` on.
    pub fn truncate(&mut self, len: usize) {
        while self.len > len {
            self.pop();
        }
    }

    #[inline]
    fn start(&self) -> NonNull<T> {
        self.memory.as_ref().map_or(NonNull::dangling(), |memory| memory.start().cast())
    }
}

impl<T> Default for MappedVec<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Deref for MappedVec<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the first `len` items are initialised, and live as long as the borrow.
        unsafe { core::slice::from_raw_parts(self.start().as_ptr(), self.len) }
    }
}

impl<T> DerefMut for MappedVec<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`, and the borrow is exclusive.
        unsafe { core::slice::from_raw_parts_mut(self.start().as_ptr(), self.len) }
    }
}

impl<T> Drop for MappedVec<T> {
    fn drop(&mut self) {
        self.truncate(0);
    }
}

impl<T: fmt::Debug> fmt::Debug for MappedVec<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deref().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use core::cell::Cell;

    use super::*;

    struct Counted<'a>(usize, &'a Cell<usize>);

    impl Drop for Counted<'_> {
        fn drop(&mut self) {
            self.1.set(self.1.get() + 1);
        }
    }

    #[test]
    fn items_survive_growth_and_are_dropped_once() {
        let drops = Cell::new(0);
        let mut list = MappedVec::new();
        assert!(list.is_empty());
        (0..10_000).for_each(|number| list.push(Counted(number, &drops)).unwrap());
        assert!(list.iter().map(|item| item.0).eq(0..10_000));
        assert_eq!(drops.get(), 0);
        drop(list);
        assert_eq!(drops.get(), 10_000);
    }
}
