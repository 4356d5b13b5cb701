//! What `branch!` does.

use bareperf_linux::arch::add_from_one_thread;

use crate::attach::thread_for;
use crate::setup::is_running;
use crate::store::{Attached, Hit, OwnSlot};
use crate::{RecorderRef, Site};

/// Counts how a branch fell, and returns that. It needs no counters, so it learns that on any thread.
#[inline(always)]
pub fn count_branch(
    site: &'static Site,
    is_taken: bool,
    recorder: impl FnOnce() -> Option<RecorderRef>,
) -> bool {
    let hit = if is_taken { Hit::Taken } else { Hit::NotTaken };
    if is_running()
        && let Some(thread) = thread_for(recorder(), site, hit)
        && let Some(slot) = thread.slot(site.id.get()).or_else(|| first_slot(thread, site, hit))
    {
        add_from_one_thread(if is_taken { &slot.taken } else { &slot.not_taken }, 1);
    }
    is_taken
}

#[cold]
#[inline(never)]
extern "C" fn first_slot(thread: Attached, site: &'static Site, hit: Hit) -> Option<OwnSlot> {
    thread.equipment().shared.store.slot(thread, site.id()?, hit)
}
