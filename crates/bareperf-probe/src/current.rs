//! How the short form of a probe finds its thread's recorder.

use crate::RecorderRef;
use crate::published::PublishedFn;

static LOOKUP: PublishedFn<Option<RecorderRef>> = PublishedFn::new();

/// Supplies the function through which `scope!()` and `branch!()` find the calling thread's
/// recorder, for a program with its own per-thread state. It must not itself hit a probe. A later call
/// replaces it.
pub fn set_recorder_lookup(lookup: fn() -> Option<RecorderRef>) {
    if crate::gate::ENABLED {
        LOOKUP.set(lookup);
    }
}

#[doc(hidden)]
#[inline(always)]
pub fn current() -> Option<RecorderRef> {
    #[cfg(feature = "std")]
    if let Ok(Some(attached)) = thread_local::CURRENT.try_with(core::cell::Cell::get) {
        return Some(attached);
    }
    LOOKUP.get()?()
}

#[cfg(feature = "std")]
pub use thread_local::{attach_thread, detach_thread};

#[cfg(feature = "std")]
mod thread_local {
    use core::cell::Cell;

    use crate::gate::ENABLED;
    use crate::{ProbeError, Recorder, RecorderRef};

    std::thread_local! {
        // Constant and with no destructor, so a probe's access to it never allocates or registers.
        pub(super) static CURRENT: Cell<Option<RecorderRef>> = const { Cell::new(None) };
        // Dropped when the thread exits, which leaves `CURRENT` stale and harmless.
        static OWNED: Cell<Option<Recorder>> = const { Cell::new(None) };
    }

    /// Attaches the calling thread until it exits or [detaches](detach_thread), unless it is
    /// attached already. See [`Recorder::attach`].
    ///
    /// # Errors
    /// If the probes are not running, there is no memory, or the thread is exiting.
    pub fn attach_thread() -> Result<RecorderRef, ProbeError> {
        if !ENABLED {
            return Recorder::attach().map(|inert| inert.handle());
        }
        let attach = |owned: &Cell<Option<Recorder>>| {
            if let Some(attached) = CURRENT.get() {
                return Ok(attached);
            }
            let recorder = Recorder::attach()?;
            let handle = recorder.handle();
            owned.set(Some(recorder));
            set_current(Some(handle));
            Ok(handle)
        };
        OWNED.try_with(attach).unwrap_or(Err(ProbeError::NotRunning))
    }

    /// Releases the calling thread's counters, if it is attached. Its totals remain.
    pub fn detach_thread() {
        if ENABLED {
            let _ = OWNED.try_with(Cell::take);
            set_current(None);
        }
    }

    /// The handle has several words, so a probe in a signal handler must not see it half written.
    fn set_current(handle: Option<RecorderRef>) {
        bareperf_linux::process::with_signals_blocked(|| {
            _ = CURRENT.try_with(|current| current.set(handle))
        });
    }
}
