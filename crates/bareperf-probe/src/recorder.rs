//! A thread's attachment to the probes.

use crate::ProbeError;
use crate::attach::{attach, attached_again, with_room};
use crate::gate::Gate;
use crate::store::{Keeper, Lease};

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

#[derive(Debug)]
struct Owner(Lease);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.release();
    }
}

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
        Gate::try_new(|| with_room(|shared| attach(shared, Keeper::Itself)).map(Owner)).map(Self)
    }

    /// A copyable reference, for probes on this thread.
    #[inline]
    #[must_use]
    pub fn handle(&self) -> RecorderRef {
        RecorderRef(self.0.map(|owner| owner.0))
    }
}

impl RecorderRef {
    #[inline(always)]
    pub(crate) fn new(lease: Lease) -> Self {
        Self(Gate::new(lease))
    }

    /// Why the chosen event at this position could not open on this thread, if it could not.
    #[must_use]
    pub fn unavailable(&self, event: usize) -> Option<bareperf::Error> {
        attached_again(self.lease()?)?.equipment().events().unavailable(event)
    }

    #[inline(always)]
    pub(crate) fn lease(self) -> Option<Lease> {
        self.0.open().copied()
    }
}
