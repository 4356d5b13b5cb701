//! How the short form of a probe finds its thread's recorder.

use crate::RecorderRef;
use crate::published::PublishedFn;
use crate::setup::is_running;

static LOOKUP: PublishedFn<Option<RecorderRef>> = PublishedFn::new();

/// Supplies the function through which `scope!()`, `region!()` and `branch!()` find the calling
/// thread's recorder, for a program with its own per-thread state. It must not itself hit a probe. A
/// later call replaces it.
pub fn set_recorder_lookup(lookup: fn() -> Option<RecorderRef>) {
    if crate::gate::ENABLED {
        LOOKUP.set(lookup);
    }
}

#[doc(hidden)]
#[inline(always)]
pub fn current() -> Option<RecorderRef> {
    #[cfg(feature = "threads")]
    if let Some(attached) = crate::this_thread::recorder() {
        return Some(attached);
    }
    if is_running() { look_further() } else { None }
}

/// The same, as far as it can be found with no more than a load or the user's lookup.
#[inline(always)]
pub(crate) fn at_hand() -> Option<RecorderRef> {
    #[cfg(feature = "threads")]
    return crate::this_thread::recorder();
    #[cfg(not(feature = "threads"))]
    current()
}

/// The same, even after a shut-down, but with no attaching.
pub(crate) fn found() -> Option<RecorderRef> {
    #[cfg(feature = "threads")]
    if let Some(attached) = crate::this_thread::recorder() {
        return Some(attached);
    }
    LOOKUP.get()?()
}

#[cfg_attr(feature = "threads", cold, inline(never))]
#[cfg_attr(not(feature = "threads"), inline(always))]
fn look_further() -> Option<RecorderRef> {
    let found = LOOKUP.get().and_then(|lookup| lookup());
    #[cfg(feature = "threads")]
    let found = found.or_else(crate::this_thread::attach_on_first_hit);
    found
}
