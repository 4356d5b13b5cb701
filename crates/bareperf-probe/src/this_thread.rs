//! The recorder that a thread keeps in thread-local storage, from its attaching to its exit.

use bareperf_linux::signals;

use crate::attach::{attach, attached_again, with_room};
use crate::gate::ENABLED;
use crate::setup::{SHARED, Shared};
use crate::store::Keeper;
use crate::thread_storage::{self, Stage};
use crate::{ProbeError, Recorder, RecorderRef, host};

#[inline(always)]
pub(crate) fn recorder() -> Option<RecorderRef> {
    thread_storage::with(|own| own.recorder.get()).flatten()
}

fn stage() -> Stage {
    thread_storage::with(|own| own.stage.get()).unwrap_or(Stage::Exited)
}

fn set_stage(stage: Stage) {
    thread_storage::with(|own| own.stage.set(stage));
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
    if let Some(recorder) = recorder() {
        recorder.lease().and_then(attached_again);
        return Ok(recorder);
    }
    with_room(|shared| keep(shared, Keeper::Itself))
}

pub(crate) fn attach_on_first_hit() -> Option<RecorderRef> {
    let shared = SHARED.get()?;
    if !shared.attaches_on_first_hit || stage() != Stage::Fresh {
        // A signal handler may have attached the thread just now.
        return recorder();
    }
    let attach_unless_borrowed = |shared: &'static Shared| {
        // A child of `vfork` would open its own counters in its parent's memory.
        if shared.store.seats.is_borrowed() {
            return Err(ProbeError::NotRunning);
        }
        keep(shared, Keeper::Anyone)
    };
    with_room(attach_unless_borrowed).ok()
}

/// The recorder has two words, so this runs only while no signal handler can see it half written.
fn keep(shared: &'static Shared, keeper: Keeper) -> Result<RecorderRef, ProbeError> {
    // A signal handler may have done it just before.
    if let Some(recorder) = recorder() {
        return Ok(recorder);
    } else if !matches!(stage(), Stage::Fresh | Stage::Settled) {
        return Err(ProbeError::NotRunning);
    }
    set_stage(Stage::Attaching);
    let may_allocate = keeper == Keeper::Itself;
    let keeper = if host::call_at_thread_exit(may_allocate) { keeper } else { Keeper::Anyone };
    let attached = attach(shared, keeper).map(RecorderRef::new);
    thread_storage::with(|own| {
        own.recorder.set(attached.ok());
        own.key
            .set(attached.ok().and_then(RecorderRef::lease).map_or(0, |lease| lease.key().get()));
    });
    set_stage(Stage::Settled);
    attached
}

/// Releases the calling thread's counters, if it is attached. Its totals remain, and its later hits
/// count as unattached until it calls [`attach_thread`].
pub fn detach_thread() {
    if !ENABLED {
        return;
    }
    signals::undisturbed(|_| {
        if stage() == Stage::Fresh {
            set_stage(Stage::Settled);
        }
        if let Some(lease) =
            thread_storage::with(|own| own.recorder.take()).flatten().and_then(RecorderRef::lease)
        {
            lease.release();
        }
    });
}

/// It asks for a second round, so that the other destructors are measured too.
pub(crate) fn at_thread_exit() {
    if stage() != Stage::Exiting && host::call_at_thread_exit(false) {
        set_stage(Stage::Exiting);
    } else {
        set_stage(Stage::Exited);
        detach_thread();
    }
}
