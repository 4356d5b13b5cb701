//! A scope that code in another language holds, as a closing and a key which both fit in registers.

#![allow(unsafe_code, reason = "only the caller knows that a closing and a key belong together")]

use core::mem::MaybeUninit;

use crate::scope::Scope;
use crate::store::{Closing, Key};
use crate::{Site, this_thread, thread_storage};

/// How an open scope ends. Its second word is never 0.
#[derive(Debug)]
#[repr(transparent)]
pub struct ForeignScope(Closing);

/// What must be kept beside it.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct ForeignKey(Key);

impl ForeignScope {
    /// Opens a plain scope. `None` if the thread is not attached.
    #[inline(always)]
    pub fn open(site: &'static Site, key: &mut MaybeUninit<ForeignKey>) -> Option<Self> {
        let thread = this_thread::recorder()?.lease()?.for_hit()?;
        key.write(ForeignKey(thread.key()));
        Some(Self((thread.equipment().opener)(thread, site)))
    }

    /// Takes over any scope, or none.
    #[inline(always)]
    pub fn from_scope(scope: Option<Scope>, key: &mut MaybeUninit<ForeignKey>) -> Self {
        let (closing, own_key) =
            scope.map_or((crate::scope::nothing_to_close(), Key::VOID), Scope::into_parts);
        key.write(ForeignKey(own_key));
        Self(closing)
    }

    /// On another thread than it opened on, the call counts as unattached, unless it came along with its fiber.
    ///
    /// # Safety
    /// `key` must be the one that was written when it opened.
    #[inline(always)]
    pub unsafe fn close(self, ForeignKey(key): ForeignKey) {
        if thread_storage::with(|own| own.key.get()) == Some(key.get()) {
            self.0.run(key);
        } else {
            close_elsewhere(self.0, key);
        }
    }
}

#[cold]
#[inline(never)]
extern "C" fn close_elsewhere(closing: Closing, key: Key) {
    closing.run(key.on_another_thread());
}
