//! A thread's attachment to the probes.

use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::Relaxed;

use crate::ProbeError;
use crate::block::{Attached, Lease, Owner};
use crate::gate::Gate;
use crate::setup::{SHARED, is_running};
use crate::thread_events::ThreadEvents;

/// A bit for each event that some thread counts in user space alone.
pub(crate) static NARROWED: AtomicU8 = AtomicU8::new(0);

/// One thread's counters and totals. Dropping it releases the counters; the totals remain.
///
/// With std, `attach_thread` keeps one for you. Without, keep it with your own per-thread state, and
/// either pass its [`handle`](Self::handle) to each probe or supply a
/// [lookup](crate::set_recorder_lookup).
///
/// A signal handler may hit probes, but must not drop a recorder: the probe that it interrupted
/// would fault.
#[derive(Debug)]
pub struct Recorder(Gate<Owner>);

/// What a probe needs of a [`Recorder`]. Once that is dropped, hits count as unattached.
#[derive(Clone, Copy, Debug)]
pub struct RecorderRef(Gate<Lease>);

static_assertions::assert_not_impl_any!(Recorder: Send, Sync);
static_assertions::assert_not_impl_any!(RecorderRef: Send, Sync);

impl Recorder {
    /// Opens the chosen events on the calling thread. It allocates nothing.
    ///
    /// An event that cannot open is no error. Reports mark it, and
    /// [`RecorderRef::unavailable`] tells why. If the events do not fit on the PMU together,
    /// they are multiplexed, and reports mark that too.
    ///
    /// # Errors
    /// If the probes are not running, or there is no memory.
    pub fn attach() -> Result<Self, ProbeError> {
        Gate::try_new(|| {
            let shared = SHARED.get().filter(|_| is_running()).ok_or(ProbeError::NotRunning)?;
            let events = ThreadEvents::open(shared.events);
            NARROWED.fetch_or(events.narrowed(), Relaxed);
            Owner::new(shared.clock, events)
        })
        .map(Self)
    }

    /// A copyable reference, for probes on this thread.
    #[inline]
    #[must_use]
    pub fn handle(&self) -> RecorderRef {
        RecorderRef(self.0.map(Owner::lease))
    }
}

impl RecorderRef {
    /// Why the chosen event at this position could not open on this thread, if it could not.
    #[must_use]
    pub fn unavailable(&self, event: usize) -> Option<bareperf::Error> {
        self.attached()?.with_events(|events| {
            events.unavailable.iter().find(|(position, _)| *position == event).map(|(_, why)| *why)
        })
    }

    #[inline(always)]
    pub(crate) fn attached(self) -> Option<Attached> {
        self.0.open()?.attached()
    }
}
