//! References that any thread may set and get.

#![allow(unsafe_code, reason = "atomic pointers that only ever hold static references")]

use core::marker::PhantomData;
use core::ptr;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Release};

#[derive(Debug)]
pub(crate) struct Published<T: Sync + 'static>(AtomicPtr<T>);

impl<T: Sync> Published<T> {
    pub(crate) const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    pub(crate) fn set(&self, value: &'static T) {
        self.0.store(ptr::from_ref(value).cast_mut(), Release);
    }

    /// Puts `value` at the head of a list, with the former head in its `link`.
    pub(crate) fn push(&self, value: &'static T, link: &Self) {
        let _ = self.0.fetch_update(AcqRel, Acquire, |former| {
            link.0.store(former, Release);
            Some(ptr::from_ref(value).cast_mut())
        });
    }

    #[inline]
    pub(crate) fn get(&self) -> Option<&'static T> {
        // SAFETY: only `&'static T` are ever stored.
        unsafe { self.0.load(Acquire).as_ref() }
    }
}

/// A function that any thread may set and get.
#[derive(Debug)]
pub(crate) struct PublishedFn<R>(AtomicPtr<()>, PhantomData<fn() -> R>);

impl<R> PublishedFn<R> {
    pub(crate) const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()), PhantomData)
    }

    pub(crate) fn set(&self, function: fn() -> R) {
        self.0.store(function as *mut (), Release);
    }

    #[inline]
    pub(crate) fn get(&self) -> Option<fn() -> R> {
        // SAFETY: the pointer is null, or came from a function of that type.
        unsafe { core::mem::transmute::<*mut (), Option<fn() -> R>>(self.0.load(Acquire)) }
    }
}
