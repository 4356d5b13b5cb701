//! Typed memory that starts as zeros, and the links within it.

use core::marker::PhantomData;
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::{fmt, slice};

use crate::sync::{AtomicU64, map_zeros, replace_from_one_thread};

/// Every allocation starts on a cache line.
const ALIGNMENT: usize = 64;
const FIRST_CHUNK_BYTES: usize = 64 << 10;
const LARGEST_CHUNK_BYTES: usize = 16 << 20;

/// # Safety
/// The type must be made of atomics and cells alone, and be valid as zeros.
pub(crate) unsafe trait Zeroed: Sync + 'static {}

// SAFETY: an atomic, and 0 is a number.
unsafe impl Zeroed for AtomicU64 {}
// SAFETY: it has nothing but its items.
unsafe impl<T: Zeroed, const N: usize> Zeroed for [T; N] {}

/// Defines a structure, and checks that it is [`Zeroed`].
macro_rules! zeroed {
    ($(#[$meta:meta])* $vis:vis struct $name:ident {
        $($(#[$field_meta:meta])* $field_vis:vis $field:ident: $type:ty,)+
    }) => {
        $(#[$meta])*
        #[derive(Debug)]
        #[repr(C)]
        $vis struct $name {
            $($(#[$field_meta])* $field_vis $field: $type,)+
        }

        // SAFETY: the bounds demand it of every field.
        #[allow(unsafe_code, reason = "the compiler checks the promise")]
        unsafe impl $crate::store::Zeroed for $name where $($type: $crate::store::Zeroed),+ {}
    };
}
pub(crate) use zeroed;

pub(super) fn address_of<T>(value: *const T) -> u64 {
    value.expose_provenance() as u64
}

#[inline(always)]
pub(super) fn at<T>(address: u64) -> *const T {
    ptr::with_exposed_provenance(address as usize)
}

/// One value and a slice in a mapping of their own, which a fork wipes.
pub(crate) fn wiped<H: Zeroed, T: Zeroed>(len: usize) -> Option<(&'static H, &'static [T])> {
    const { assert!(align_of::<H>() <= ALIGNMENT && align_of::<T>() <= ALIGNMENT) };
    let offset = size_of::<H>().next_multiple_of(ALIGNMENT);
    let start = map_zeros(size_of::<T>().checked_mul(len)?.checked_add(offset)?, 0).ok()?;
    // SAFETY: the mapping is aligned, has room for both, and stays. Zeros are valid for both.
    unsafe {
        Some((start.cast().as_ref(), slice::from_raw_parts(start.add(offset).cast().as_ptr(), len)))
    }
}

/// A reference that any thread may set and get. Zero is none.
pub(crate) struct Link<T: 'static>(AtomicU64, PhantomData<fn(&'static T) -> &'static T>);

// SAFETY: an atomic, and 0 is no link.
unsafe impl<T> Zeroed for Link<T> {}

impl<T: Sync> Link<T> {
    pub(crate) const fn new() -> Self {
        Self(AtomicU64::new(0), PhantomData)
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> Option<&'static T> {
        // SAFETY: only the addresses of `&'static T` are ever stored.
        unsafe { at::<T>(self.0.load(Acquire)).as_ref() }
    }

    #[inline(always)]
    pub(crate) fn set(&self, value: &'static T) {
        self.0.store(address_of(value), Release);
    }

    #[inline(always)]
    pub(crate) fn set_to(&self, value: Option<&'static T>) {
        self.0.store(value.map_or(0, |value| address_of(value)), Release);
    }

    pub(crate) fn take(&self) -> Option<&'static T> {
        // SAFETY: as in `get`.
        unsafe { at::<T>(self.0.swap(0, AcqRel)).as_ref() }
    }

    /// Changes the link if it is still `old`, and tells whether it did.
    pub(crate) fn replace(&self, old: Option<&'static T>, new: &'static T) -> bool {
        let old = old.map_or(0, |old| address_of(old));
        self.0.compare_exchange(old, address_of(new), AcqRel, Acquire).is_ok()
    }

    /// Puts `value` at the head of a list, with the former head in its `next`.
    pub(crate) fn push(&self, value: &'static T, next: &Self) {
        let _ = self.0.fetch_update(AcqRel, Acquire, |former| {
            next.0.store(former, Release);
            Some(address_of(value))
        });
    }

    /// The list that starts here.
    pub(crate) fn iter(&self, next: fn(&T) -> &Self) -> impl Iterator<Item = &'static T> + use<T> {
        core::iter::successors(self.get(), move |value| next(value).get())
    }
}

impl<T> fmt::Debug for Link<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Link")
    }
}

/// A list to push and pop: by any thread if `IS_SHARED`, or else by one thread and its signal handlers.
///
/// The head's top bits count the pops. So a pop notices if another took its value meanwhile, even if that
/// one has been put back.
#[derive(Debug)]
pub(crate) struct FreeList<T: 'static, const IS_SHARED: bool>(Link<T>);

// SAFETY: it is a link.
unsafe impl<T, const IS_SHARED: bool> Zeroed for FreeList<T, IS_SHARED> {}

impl<T: Sync, const IS_SHARED: bool> FreeList<T, IS_SHARED> {
    /// The kernel gives higher addresses only to a call that asks for them.
    const ADDRESS: u64 = (1 << 48) - 1;

    #[inline(always)]
    fn replace_head(&self, old: u64, new: u64) -> bool {
        if IS_SHARED {
            self.0.0.compare_exchange(old, new, AcqRel, Relaxed).is_ok()
        } else {
            replace_from_one_thread(&self.0.0, old, new)
        }
    }

    #[inline]
    pub(crate) fn push(&self, value: &'static T, next: &Link<T>) {
        let head = &self.0.0;
        while address_of(value) <= Self::ADDRESS {
            let seen = head.load(Relaxed);
            next.0.store(seen & Self::ADDRESS, Release);
            if self.replace_head(seen, seen & !Self::ADDRESS | address_of(value)) {
                break;
            }
        }
    }

    #[inline]
    pub(crate) fn pop(&self, next: impl Fn(&T) -> &Link<T>) -> Option<&'static T> {
        let head = &self.0.0;
        loop {
            let seen = head.load(Acquire);
            // SAFETY: the low bits only ever hold 0, or the whole address of a `&'static T`.
            let value = unsafe { at::<T>(seen & Self::ADDRESS).as_ref() }?;
            let rest = Some(next(value).0.load(Relaxed)).filter(|rest| *rest <= Self::ADDRESS);
            let pops = (seen | Self::ADDRESS).wrapping_add(1);
            if self.replace_head(seen, pops | rest.unwrap_or(0)) {
                return Some(value);
            }
        }
    }
}

/// A slice of words that is set once, and is empty until then.
#[derive(Debug)]
pub(crate) struct Words {
    start: AtomicU64,
    len: AtomicU64,
}

// SAFETY: two atomics, and a length of 0 is the empty slice.
unsafe impl Zeroed for Words {}

impl Words {
    #[inline(always)]
    pub(crate) fn get(&self) -> &'static [AtomicU64] {
        match self.len.load(Acquire) as usize {
            0 => &[],
            // SAFETY: `allocate` stores the length after the start, and only once.
            len => unsafe { slice::from_raw_parts(at(self.start.load(Relaxed)), len) },
        }
    }

    /// Gives it `len` zeros, unless it has some words already. `None` if there is no memory.
    pub(crate) fn allocate(&self, arena: &Arena<true>, len: usize) -> Option<()> {
        if len != 0 && self.get().is_empty() {
            let start =
                address_of(arena.allocate(len.checked_mul(size_of::<AtomicU64>())?)?.as_ptr());
            if self.start.compare_exchange(0, start, Relaxed, Relaxed).is_ok() {
                self.len.store(len as u64, Release);
            }
        }
        Some(())
    }
}

/// Hands out zeros that stay for the life of the process, to any thread or signal handler.
#[derive(Debug)]
pub(crate) struct Arena<const IS_WIPED: bool>(Link<Chunk>);

// SAFETY: it is a link.
unsafe impl Zeroed for Arena<true> {}

zeroed! {
    /// The first bytes of a mapping. The space to hand out follows them.
    struct Chunk {
        capacity: AtomicU64,
        used: AtomicU64,
    }
}

impl<const IS_WIPED: bool> Arena<IS_WIPED> {
    pub(crate) const fn new() -> Self {
        Self(Link::new())
    }

    /// Maps `bytes` ahead, unless something is mapped already.
    pub(crate) fn reserve(&self, bytes: usize) -> Option<()> {
        if self.0.get().is_none() {
            self.0.replace(None, Self::map(bytes.min(LARGEST_CHUNK_BYTES))?);
        }
        Some(())
    }

    fn map(capacity: usize) -> Option<&'static Chunk> {
        let len = capacity.checked_add(ALIGNMENT)?;
        let start = map_zeros(len, if IS_WIPED { 0 } else { len }).ok()?;
        // SAFETY: the mapping is aligned, large enough and stays, and zeros are valid.
        let chunk = unsafe { &*at::<Chunk>(address_of(start.as_ptr())) };
        chunk.capacity.store(capacity as u64, Relaxed);
        Some(chunk)
    }

    fn allocate(&self, bytes: usize) -> Option<NonNull<u8>> {
        let bytes = bytes.checked_next_multiple_of(ALIGNMENT)?;
        let cut_from = |chunk: &Chunk| {
            let capacity = chunk.capacity.load(Relaxed);
            let grown = |used: u64| used.checked_add(bytes as u64).filter(|used| *used <= capacity);
            let offset = chunk.used.fetch_update(Relaxed, Relaxed, grown).ok()?;
            NonNull::new(at::<u8>(address_of(chunk) + ALIGNMENT as u64 + offset).cast_mut())
        };
        let current = self.0.get();
        if let Some(start) = current.and_then(cut_from) {
            return Some(start);
        }
        let doubled = current.map_or(0, |chunk| 2 * chunk.capacity.load(Relaxed) as usize);
        let chunk = Self::map(doubled.clamp(FIRST_CHUNK_BYTES, LARGEST_CHUNK_BYTES).max(bytes))?;
        let start = cut_from(chunk);
        // If another chunk got in first, the rest of this one is never touched.
        self.0.replace(current, chunk);
        start
    }

    pub(crate) fn zeros<T: Zeroed>(&self) -> Option<&'static T> {
        const { assert!(align_of::<T>() <= ALIGNMENT) };
        // SAFETY: the memory is aligned, unused and stays, and zeros are valid.
        Some(unsafe { self.allocate(size_of::<T>())?.cast().as_ref() })
    }
}

impl Arena<false> {
    pub(crate) fn keep<T>(&self, value: T) -> Option<&'static T> {
        const { assert!(align_of::<T>() <= ALIGNMENT) };
        let place = self.allocate(size_of::<T>())?.cast();
        // SAFETY: the memory is aligned, unused and stays, also in a forked child.
        unsafe {
            place.write(value);
            Some(place.as_ref())
        }
    }

    /// `len` items, unless `item` fails to give one.
    #[cfg_attr(not(feature = "threads"), allow(dead_code, reason = "only C declares sites"))]
    pub(crate) fn keep_each<T>(
        &self,
        len: usize,
        mut item: impl FnMut(usize) -> Option<T>,
    ) -> Option<&'static [T]> {
        const { assert!(align_of::<T>() <= ALIGNMENT) };
        let place = self.allocate(size_of::<T>().checked_mul(len)?)?.cast::<T>();
        for position in 0..len {
            // SAFETY: as in `keep`, and there is room for all.
            unsafe { place.add(position).write(item(position)?) };
        }
        // SAFETY: each has been written.
        Some(unsafe { slice::from_raw_parts(place.as_ptr(), len) })
    }

    pub(crate) fn keep_text(&self, text: &str) -> Option<&'static str> {
        let place = self.allocate(text.len())?.as_ptr();
        // SAFETY: as in `keep`, and the copy is of valid text.
        unsafe {
            place.copy_from_nonoverlapping(text.as_ptr(), text.len());
            Some(str::from_utf8_unchecked(slice::from_raw_parts(place, text.len())))
        }
    }
}
