//! Starting and stopping the probes.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU8, AtomicU64};

use bareperf::{Event, NamedEvent};
use bareperf_linux::MappedVec;

use crate::ProbeError;
use crate::clock::Clock;
use crate::gate::ENABLED;
use crate::published::Published;
use crate::slot::for_each_site;
use crate::sums::Sums;

/// The most events that probes count.
pub const MAX_EVENTS: usize = 6;

/// The probes pass through these in order, and never go back.
#[derive(Clone, Copy)]
enum Stage {
    Fresh,
    Starting,
    Running,
    ShutDown,
}

static STAGE: AtomicU8 = AtomicU8::new(Stage::Fresh as u8);
pub(crate) static SHARED: Published<Shared> = Published::new();

/// What set-up fixes for the life of the process.
#[derive(Debug)]
pub(crate) struct Shared {
    pub(crate) events: &'static [NamedEvent],
    pub(crate) clock: Clock,
    /// The hits on threads that are not attached. Every thread writes here.
    pub(crate) unattached: &'static [Sums<AtomicU64>],
    /// The totals at the last reset.
    pub(crate) baseline: &'static [Sums<AtomicU64>],
}

#[inline(always)]
pub(crate) fn is_running() -> bool {
    STAGE.load(Relaxed) == Stage::Running as u8
}

/// Chooses the events, and starts the probes. With no events they measure time alone.
///
/// It opens nothing: each thread does that when it attaches. It takes 5 ms, to calibrate the clock.
///
/// # Errors
/// If it or [`shut_down`] was called before, or there are more than [`MAX_EVENTS`] events.
pub fn set_up(events: &[Event]) -> Result<(), ProbeError> {
    start(events.iter().map(|event| (*event).into()))
}

/// [`set_up`], for events by name. One generic function could not take an empty list.
///
/// # Errors
/// As for [`set_up`].
pub fn set_up_named(events: &[NamedEvent]) -> Result<(), ProbeError> {
    start(events.iter().cloned())
}

fn start(mut events: impl ExactSizeIterator<Item = NamedEvent>) -> Result<(), ProbeError> {
    if !ENABLED {
        return Ok(());
    } else if events.len() > MAX_EVENTS {
        return Err(ProbeError::TooManyEvents);
    } else if STAGE.load(SeqCst) != Stage::Fresh as u8 {
        return Err(ProbeError::AlreadySetUp);
    }
    let (mut list, mut shared) = (MappedVec::new(), MappedVec::new());
    events.try_for_each(|event| list.push(event)).map_err(ProbeError::no_memory)?;
    let (unattached, baseline) = (for_each_site()?, for_each_site()?);
    shared.reserve(1).map_err(ProbeError::no_memory)?;
    let clock = Clock::calibrate();
    // Nothing after this can fail, so a failure leaks nothing and can be tried again.
    if STAGE.fetch_max(Stage::Starting as u8, SeqCst) != Stage::Fresh as u8 {
        return Err(ProbeError::AlreadySetUp);
    }
    let fixed = Shared {
        events: list.leak(),
        clock,
        unattached: unattached.leak(),
        baseline: baseline.leak(),
    };
    shared.push(fixed).map_err(ProbeError::no_memory)?;
    shared.leak().iter().for_each(|shared| SHARED.set(shared));
    STAGE.fetch_max(Stage::Running as u8, SeqCst);
    Ok(())
}

/// Stops the probes for good. The totals remain, and scopes that are open still finish.
///
/// No thread can release another's counters, so each does that when it detaches or exits.
pub fn shut_down() {
    if ENABLED {
        STAGE.store(Stage::ShutDown as u8, SeqCst);
    }
}
