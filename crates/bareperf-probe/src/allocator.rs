//! A wrapper that measures any allocator.

#![allow(unsafe_code, reason = "passes an allocator's calls on")]

use core::alloc::{GlobalAlloc, Layout};

use crate::allocation::SizeClasses;
use crate::gate::ENABLED;

/// An allocator whose operations are rows of the [`Report`](crate::Report), one for each size class.
///
/// ```
/// use std::alloc::System;
///
/// use bareperf_probe::{Format, Measured, Probes, Report};
///
/// #[global_allocator]
/// static HEAP: Measured<System> = Measured::new(System);
///
/// fn main() -> Result<(), bareperf_probe::ProbeError> {
///     Probes::from_env()?;
///     drop(std::hint::black_box(vec![1u8; 3000]));
///     let report = Report::take()?;
///     assert_eq!(report.scope("alloc[<=4K]").map(|row| row.bytes), Some(3000));
///     println!("{}", report.display(Format::Table));
///     Ok(())
/// }
/// ```
///
/// The rows are `alloc`, `alloc_zeroed`, `realloc` and `dealloc`, each with a class from `<=16` to `<=16M` in
/// powers of two, or `>16M`. A reallocation goes by its new size. The tag of each slowest call is its size.
/// Calls before set-up are not counted, and all wrappers in a program share the same rows.
#[derive(Debug, Default)]
pub struct Measured<A> {
    inner: A,
    one_in: u32,
}

impl<A> Measured<A> {
    /// Measures every call.
    pub const fn new(inner: A) -> Self {
        Self { inner, one_in: 1 }
    }

    /// Counts every call and its bytes, but measures only one in this many, chosen at random. The others
    /// cost a nanosecond or two.
    #[must_use]
    pub const fn one_in(mut self, calls: u32) -> Self {
        self.one_in = calls;
        self
    }

    /// The allocator inside.
    pub const fn inner(&self) -> &A {
        &self.inner
    }

    #[inline(always)]
    fn measure<R>(&self, rows: &'static SizeClasses, bytes: usize, call: impl FnOnce() -> R) -> R {
        if !ENABLED || rows.skips(bytes) {
            return call();
        }
        let _scope = rows.begin(bytes, self.one_in);
        call()
    }
}

// SAFETY: each call goes on unchanged, and a probe neither allocates nor unwinds.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Measured<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        static ROWS: SizeClasses = SizeClasses::new("alloc");
        // SAFETY: the caller's promise.
        self.measure(&ROWS, layout.size(), || unsafe { self.inner.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        static ROWS: SizeClasses = SizeClasses::new("alloc_zeroed");
        // SAFETY: the caller's promise.
        self.measure(&ROWS, layout.size(), || unsafe { self.inner.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        static ROWS: SizeClasses = SizeClasses::new("realloc");
        // SAFETY: the caller's promise.
        self.measure(&ROWS, new_size, || unsafe { self.inner.realloc(block, layout, new_size) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        static ROWS: SizeClasses = SizeClasses::new("dealloc");
        // SAFETY: the caller's promise.
        self.measure(&ROWS, layout.size(), || unsafe { self.inner.dealloc(block, layout) })
    }
}
