//! A function that any thread may set and get.

#![allow(unsafe_code, reason = "an atomic pointer that only ever holds a function")]

use core::marker::PhantomData;
use core::ptr;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{Acquire, Release};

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
