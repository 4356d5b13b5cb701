//! Fibers, green threads and whatever else a scheduler switches between.

use core::sync::atomic::Ordering::Relaxed;

use super::{Account, Ending, Identity};
use crate::attach::attached_again;
use crate::gate::Gate;
use crate::setup::{SHARED, running};
use crate::store::{Attached, Lease, Measures, SiteId, Strand};
use crate::{Cost, ProbeError, RecorderRef, Site, on_fiber};

/// One of the things that a scheduler switches between: a fiber, a green thread, or its own idling.
///
/// Tell each switch with [`RecorderRef::switch_to`]. The fiber is then charged with all that its thread
/// does until the next, and the scopes that are open on it count only its own turns. When it ends, its
/// turns go to its site as one call.
///
/// ```
/// use bareperf_probe::{Fiber, Probes, Recorder, Site};
///
/// Probes::options().fibers().set_up()?;
/// let recorder = Recorder::attach()?;
/// let thread = recorder.handle();
/// let worker = Fiber::new(Site::register("worker")?)?;
/// let idle = Fiber::new(Site::register("idle")?)?;
///
/// thread.switch_to(&worker);
/// thread.switch_to(&idle);
/// thread.switch_to(&worker);
/// assert_eq!(worker.end(thread).polls, 2);
/// # Ok::<(), bareperf_probe::ProbeError>(())
/// ```
#[derive(Debug)]
pub struct Fiber(Gate<Held>);

#[derive(Debug)]
struct Held {
    strand: &'static Strand,
    identity: Identity,
    has_ended: bool,
}

static_assertions::assert_impl_all!(Fiber: Send, Sync);

impl Fiber {
    /// A fiber that has had no turn yet. Many may share a site.
    ///
    /// # Errors
    /// If the probes are not running, the option [`fibers`](crate::Options::fibers) is off, or there is
    /// no memory.
    pub fn new(site: &'static Site) -> Result<Self, ProbeError> {
        let make = || {
            let shared = running().ok_or(ProbeError::NotRunning)?;
            if !shared.store.shape.has_fibers {
                return Err(ProbeError::NoFibers);
            }
            let strand = shared.store.take_strand().ok_or(ProbeError::NoMemory)?;
            let identity = Identity::begin(Some(site), None);
            strand.site.set(site.id().unwrap_or(SiteId::UNASSIGNED));
            strand.task.store(identity.id, Relaxed);
            Ok(Held { strand, identity, has_ended: false })
        };
        Gate::try_new(make).map(Self)
    }

    /// Gives it a number of your own, such as a request's id. It is shown with the slowest calls and in
    /// the trace.
    pub fn tag(&mut self, tag: u64) {
        if let Some(held) = self.0.open_mut() {
            held.identity.tag = Some(tag);
            held.strand.tag[1].store(tag, Relaxed);
            held.strand.tag[0].store(1, Relaxed);
        }
    }

    /// Adds it to its site, through the calling thread's recorder, and returns what it cost. If it is
    /// running on this thread, its turn ends first. A fiber that is dropped instead counts as cancelled.
    pub fn end(mut self, recorder: RecorderRef) -> Cost {
        let Some(held) = self.0.open_mut() else { return Cost::not_counted() };
        let account = held.end(Ending::Completed, Some(recorder));
        held.identity.cost(&account)
    }
}

impl Drop for Fiber {
    fn drop(&mut self) {
        if let Some(held) = self.0.open_mut().filter(|held| !held.has_ended) {
            held.end(Ending::Cancelled, crate::current::current());
        }
    }
}

impl Held {
    fn end(&mut self, ending: Ending, recorder: Option<RecorderRef>) -> Account {
        self.has_ended = true;
        let thread = recorder.and_then(RecorderRef::lease).and_then(Lease::attached);
        if let Some(thread) =
            thread.filter(|thread| core::ptr::eq(thread.memory().strand(), self.strand))
        {
            leave_fiber(thread);
        }
        // If some other thread still has it, the strand stays with that one for good.
        let is_free = self.strand.switched_in.load(Relaxed) == 0;
        let account =
            account_of(self.strand, if is_free { self.strand.spoiled() } else { Measures::ALL });
        self.identity.end(&account, ending, || recorder);
        if let Some(shared) = SHARED.get()
            && is_free
        {
            shared.store.put_back_strand(self.strand);
        }
        account
    }
}

fn account_of(strand: &Strand, spoiled: Measures) -> Account {
    let mut account = Account::EMPTY;
    account.polls = strand.turns.load(Relaxed);
    account.longest_poll = strand.longest_turn.load(Relaxed);
    account.lapsed = strand.lapsed().with(spoiled);
    account.is_unsure = strand.unsure.load(Relaxed) != 0;
    let sums = account.amounts.iter_mut().zip(&mut account.own);
    for (measure, ((amount, own), (offset, inside))) in
        sums.zip(strand.offsets.iter().zip(&strand.attributed)).enumerate()
    {
        if !spoiled.contains(measure) {
            *amount = offset.load(Relaxed).wrapping_neg();
            *own = amount.saturating_sub(inside.load(Relaxed));
        }
    }
    account
}

fn leave_fiber(thread: Attached) {
    (thread.equipment().switcher)(thread, &thread.memory().own_strand);
}

impl RecorderRef {
    /// Ends the turn of whatever this thread was running, and begins one of `fiber`, with a single read.
    /// Call it at each switch, on either side of the change of stacks.
    #[inline(always)]
    pub fn switch_to(self, fiber: &Fiber) {
        let Some((lease, held)) = self.lease().zip(fiber.0.open()) else { return };
        match lease.for_hit() {
            Some(thread) => (thread.equipment().switcher)(thread, held.strand),
            None => switch_after_a_miss(lease, held.strand),
        }
    }

    /// Ends the turn of the fiber that this thread was running, if any. The scopes that the thread opened
    /// outside any fiber count again from here.
    #[inline]
    pub fn leave_fiber(self) {
        if let Some(thread) = self.lease().and_then(Lease::attached) {
            leave_fiber(thread);
        }
    }
}

/// After a shut-down it still switches, since scopes that are open must finish right.
#[cold]
#[inline(never)]
extern "C" fn switch_after_a_miss(lease: Lease, to: &'static Strand) {
    match attached_again(lease) {
        Some(thread) => (thread.equipment().switcher)(thread, to),
        None => {
            if to.switched_in.load(Relaxed) != 0 {
                on_fiber::cut_off(to);
            }
            to.note_lapse(Measures::ALL, Measures::NONE);
            to.turns.fetch_add(1, Relaxed);
        }
    }
}
