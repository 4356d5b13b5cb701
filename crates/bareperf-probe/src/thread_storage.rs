//! The probes' thread-local storage. Using it never allocates, and works until a thread's very end.

use core::cell::Cell;

use crate::RecorderRef;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Stage {
    /// It has never tried to attach.
    Fresh = 0,
    /// A hit from within the attempt must not start another.
    Attaching,
    /// It has attached, detached or failed. No hit changes that.
    Settled,
    /// The first round of its destructors has begun.
    Exiting,
    Exited,
}

pub(crate) struct Storage {
    pub(crate) recorder: Cell<Option<RecorderRef>>,
    /// The number of the recorder's key, or of its last one, which can be compared with no test for none.
    pub(crate) key: Cell<u64>,
    pub(crate) stage: Cell<Stage>,
}

#[cfg(feature = "std")]
#[inline(always)]
pub(crate) fn with<R>(access: impl FnOnce(&Storage) -> R) -> Option<R> {
    std::thread_local! {
        static STORAGE: Storage = const { Storage { recorder: Cell::new(None), key: Cell::new(0), stage: Cell::new(Stage::Fresh) } };
    }
    STORAGE.try_with(access).ok()
}

#[cfg(not(feature = "std"))]
pub(crate) use without_std::with;

/// Stable Rust has thread-local storage only in std, so the assembler makes it.
#[cfg(not(feature = "std"))]
#[allow(unsafe_code, reason = "gives a type to the zeros that each thread starts with")]
mod without_std {
    use super::Storage;

    bareperf_linux::arch::thread_local_zeros!(address_of_storage, "bareperf_thread_v1", Storage);

    // SAFETY: the compiler rejects this if zeros are not valid.
    const _: () =
        assert!(unsafe { core::mem::zeroed::<Storage>() }.recorder.into_inner().is_none());

    #[inline(always)]
    pub(crate) fn with<R>(access: impl FnOnce(&Storage) -> R) -> Option<R> {
        // SAFETY: the memory is this thread's own, has the type's layout, and starts as valid zeros.
        Some(access(unsafe { &*address_of_storage() }))
    }
}
