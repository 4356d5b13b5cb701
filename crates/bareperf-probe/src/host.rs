//! What the probes ask of the program around them: a call at its exit, and its environment.
//!
//! Nothing here allocates or locks, so all of it works inside `malloc`. That rules out `atexit` and the
//! destructors of `thread_local!`. With the feature `threads` the C library's other means are used.

#![allow(unsafe_code, reason = "the loader's list of finalisers, and calls to the C library")]

use crate::published::PublishedFn;

/// Called when the process exits, or this library is unloaded.
pub(crate) static AT_EXIT: PublishedFn<()> = PublishedFn::new();

#[cfg(feature = "enabled")]
#[used]
#[unsafe(link_section = ".fini_array")]
static FINALISER: extern "C" fn() = {
    extern "C" fn finalise() {
        if let Some(at_exit) = AT_EXIT.get() {
            at_exit();
        }
        #[cfg(feature = "threads")]
        with_libc::forget_thread_exits();
    }
    finalise
};

#[cfg(feature = "threads")]
pub(crate) use with_libc::{call_at_thread_exit, variable, watch_thread_exits};
#[cfg(not(feature = "threads"))]
pub(crate) use without_libc::variable;

#[cfg(feature = "threads")]
mod with_libc {
    use core::ffi::{CStr, c_char, c_int, c_uint, c_void};
    use core::ptr::NonNull;
    use core::sync::atomic::AtomicU32;
    use core::sync::atomic::Ordering::Relaxed;

    use bareperf_linux::MappedVec;

    use crate::ProbeError;

    const NO_KEY: c_uint = c_uint::MAX;
    /// glibc keeps this many keys in each thread, and allocates room for the others.
    const KEYS_IN_PLACE: c_uint = 32;

    static KEY: AtomicU32 = AtomicU32::new(NO_KEY);

    unsafe extern "C" {
        fn pthread_key_create(key: *mut c_uint, destructor: extern "C" fn(*mut c_void)) -> c_int;
        fn pthread_key_delete(key: c_uint) -> c_int;
        fn pthread_setspecific(key: c_uint, value: *const c_void) -> c_int;
        fn secure_getenv(name: *const c_char) -> *const c_char;
    }

    /// Set-up calls this once. The earlier it does, the likelier the key is to need no allocation.
    pub(crate) fn watch_thread_exits() {
        extern "C" fn destructor(_: *mut c_void) {
            crate::this_thread::at_thread_exit();
        }
        let mut key = NO_KEY;
        // SAFETY: it writes one key, and the destructor goes before this library can.
        if unsafe { pthread_key_create(&raw mut key, destructor) } == 0 {
            KEY.store(key, Relaxed);
        }
    }

    /// Whether the calling thread's exit will now be told.
    pub(crate) fn call_at_thread_exit(may_allocate: bool) -> bool {
        let key = KEY.load(Relaxed);
        // SAFETY: the key is ours, and the value only has to differ from null.
        (key < KEYS_IN_PLACE || may_allocate && key != NO_KEY)
            && unsafe { pthread_setspecific(key, NonNull::dangling().as_ptr()) } == 0
    }

    /// A thread that outlives this library must not call into it.
    #[cfg_attr(not(feature = "enabled"), allow(dead_code, reason = "there is no finaliser then"))]
    pub(super) fn forget_thread_exits() {
        let key = KEY.swap(NO_KEY, Relaxed);
        if key != NO_KEY {
            // SAFETY: the key is ours, and is deleted once.
            unsafe { pthread_key_delete(key) };
        }
    }

    /// A copy of a variable's value. It is empty if there is none, or the program has raised privileges.
    pub(crate) fn variable(name: &CStr) -> Result<MappedVec<u8>, ProbeError> {
        let mut copy = MappedVec::new();
        // SAFETY: the name ends in a NUL, as does the result unless it is null. Whoever changes the
        // environment promises that no other thread is reading it.
        let value =
            unsafe { secure_getenv(name.as_ptr()).as_ref().map(|start| CStr::from_ptr(start)) };
        copy.extend(value.unwrap_or_default().to_bytes().iter().copied())
            .map_err(ProbeError::no_memory)?;
        Ok(copy)
    }
}

#[cfg(not(feature = "threads"))]
mod without_libc {
    use core::ffi::CStr;

    use bareperf_linux::{MappedVec, file};

    use crate::ProbeError;

    /// A copy of a variable's value at the program's start. It is empty if there was none, if the
    /// program has raised privileges, or if `/proc` cannot tell.
    pub(crate) fn variable(name: &CStr) -> Result<MappedVec<u8>, ProbeError> {
        let mut copy = MappedVec::new();
        if has_ordinary_privileges()
            && let Ok(environment) = file::read_all("/proc/self/environ")
        {
            let mut entries = environment.split(|byte| *byte == 0);
            let value =
                entries.find_map(|entry| entry.strip_prefix(name.to_bytes())?.strip_prefix(b"="));
            copy.extend(value.unwrap_or_default().iter().copied())
                .map_err(ProbeError::no_memory)?;
        }
        Ok(copy)
    }

    fn has_ordinary_privileges() -> bool {
        const AT_SECURE: u64 = 23;
        bareperf_linux::vdso::auxiliary_value(AT_SECURE) == Some(0)
    }
}
