//! Telling a forked child from its parent, with no system call.
//!
//! Each process has a number, in a page that the kernel wipes to 0 in a forked child. A token remembers the number, so
//! the check is one load. A child that makes a token of its own takes the next number from a counter that it
//! inherited, and so never matches a token that it inherited too.

#![allow(unsafe_code, reason = "a word in a mapping that is never released")]

use core::ptr;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use core::sync::atomic::{AtomicPtr, AtomicU64};

use crate::Errno;
use crate::mapping::Anonymous;

/// Points to this process's number, which a fork wipes to 0.
static CURRENT: AtomicPtr<AtomicU64> = AtomicPtr::new(ptr::null_mut());

/// A child inherits this, so its number differs from those of all its ancestors.
static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);

/// Remembers the process that made it.
#[derive(Clone, Copy, Debug)]
pub struct ProcessToken {
    current: &'static AtomicU64,
    number: u64,
}

impl ProcessToken {
    /// A token of the calling process. The first one maps a page, which stays.
    pub fn new() -> Result<Self, Errno> {
        let current = current()?;
        let fresh = NEXT_NUMBER.fetch_add(1, Relaxed);
        let number = current
            .compare_exchange(0, fresh, Relaxed, Relaxed)
            .map_or_else(|known| known, |_| fresh);
        Ok(Self { current, number })
    }

    /// Whether the caller is a forked child of the process that made the token.
    #[inline]
    #[must_use]
    pub fn is_forked(&self) -> bool {
        self.current.load(Relaxed) != self.number
    }
}

fn current() -> Result<&'static AtomicU64, Errno> {
    let mut word = CURRENT.load(Acquire);
    if word.is_null() {
        let memory = Anonymous::wiped_on_fork(size_of::<AtomicU64>())?;
        let ours = memory.start().cast().as_ptr();
        word = match CURRENT.compare_exchange(ptr::null_mut(), ours, AcqRel, Acquire) {
            Ok(_) => {
                core::mem::forget(memory);
                ours
            }
            Err(theirs) => theirs,
        };
    }
    // SAFETY: the word is aligned, starts as zero, and its mapping is never released.
    Ok(unsafe { &*word })
}
