//! Starting and stopping the probes.

use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use bareperf::metrics::__private::Plan;
use bareperf::metrics::Metrics;
use bareperf::{Event, NamedEvent};
use bareperf_linux::MappedVec;

use crate::clock::Clock;
use crate::findings::Findings;
use crate::gate::ENABLED;
use crate::registry::{KEPT, site_capacity};
use crate::scope::Opener;
use crate::store::{self, Common, Link, Shape, Store, zeroed};
use crate::{Options, ProbeError, Probes, Site, host};

/// The most events that [`set_up`] takes. [`Options::events`] takes [`bareperf::MAX_EVENTS`], but a
/// scope is quickest with no more than this.
pub const MAX_EVENTS: usize = 6;

/// Room for what set-up keeps, and for the reasons why events are unavailable.
const FIRST_KEPT_BYTES: usize = 32 << 10;

/// The probes pass through these in order. Only a set-up that fails goes back.
#[derive(Clone, Copy)]
enum Stage {
    Fresh,
    Starting,
    Running,
    ShutDown,
}

static STAGE: AtomicU8 = AtomicU8::new(Stage::Fresh as u8);
pub(crate) static SHARED: Link<Shared> = Link::new();

/// What set-up fixes for the life of the process, and of its forked children.
#[derive(Debug)]
pub(crate) struct Shared {
    pub(crate) events: &'static [NamedEvent],
    /// Its events are the same.
    pub(crate) plan: Option<&'static Plan>,
    pub(crate) clock: Clock,
    pub(crate) store: Store,
    pub(crate) findings: &'static Findings,
    /// For a thread that reads all the events from registers, if the options allow the quick path.
    pub(crate) quick_opener: Option<Opener>,
    /// Whether some option needs to know which calls lie inside which.
    pub(crate) follows_nesting: bool,
    #[cfg_attr(
        not(feature = "threads"),
        allow(dead_code, reason = "it needs thread-local storage")
    )]
    pub(crate) attaches_on_first_hit: bool,
    pub(crate) descriptor_budget: Option<u32>,
}

impl Shared {
    /// Whether any single call is kept, so that a tag can show.
    #[inline]
    pub(crate) fn keeps_calls(&self) -> bool {
        self.store.shape.slowest != 0 || self.store.shape.timeline != 0
    }
}

zeroed! {
    struct OfThisProcess {
        common: Common,
        findings: Findings,
    }
}

#[inline(always)]
pub(crate) fn is_running() -> bool {
    ENABLED && STAGE.load(Relaxed) == Stage::Running as u8
}

/// What the probes share, while they run.
#[inline(always)]
pub(crate) fn running() -> Option<&'static Shared> {
    let shared = SHARED.get()?;
    is_running().then_some(shared)
}

/// Chooses the events, and starts the probes. With no events they measure time alone.
///
/// It opens nothing: each thread does that when it attaches. [`Probes::options`] offers more.
///
/// # Errors
/// If it or [`shut_down`] was called before, or there are more than [`MAX_EVENTS`] events.
pub fn set_up(events: &[Event]) -> Result<(), ProbeError> {
    if ENABLED && events.len() > MAX_EVENTS {
        return Err(ProbeError::TooManyEvents);
    }
    Probes::options().events(events).set_up()
}

/// [`set_up`], for events by name. One generic function could not take an empty list.
///
/// # Errors
/// As for [`set_up`].
pub fn set_up_named(events: &[NamedEvent]) -> Result<(), ProbeError> {
    if ENABLED && events.len() > MAX_EVENTS {
        return Err(ProbeError::TooManyEvents);
    }
    Probes::options().named_events(events).set_up()
}

/// Runs `prepare` if no other set-up has, and starts the probes with what it returns.
pub(crate) fn start_once(
    prepare: impl FnOnce() -> Result<&'static Shared, ProbeError>,
) -> Result<(), ProbeError> {
    let advance =
        |from: Stage, to: Stage| STAGE.compare_exchange(from as u8, to as u8, SeqCst, SeqCst);
    advance(Stage::Fresh, Stage::Starting).map_err(|_| ProbeError::AlreadySetUp)?;
    let shared = prepare().inspect_err(|_| _ = advance(Stage::Starting, Stage::Fresh))?;
    #[cfg(feature = "threads")]
    host::watch_thread_exits();
    shared.store.seats.enter_process();
    SHARED.set(shared);
    let _ = advance(Stage::Starting, Stage::Running);
    Ok(())
}

/// A failure leaks nothing, so set-up can be tried again.
pub(crate) fn build(options: &Options<'_>) -> Result<&'static Shared, ProbeError> {
    let mut events = MappedVec::new();
    events.extend(options.each_event()).map_err(ProbeError::no_memory)?;
    build_with(options, events, MappedVec::new())
}

/// The same, also with the events that the metrics need.
pub(crate) fn build_with_metrics(
    options: &Options<'_>,
    metrics: Metrics,
) -> Result<&'static Shared, ProbeError> {
    let plan = Plan::in_one_list(metrics, options.each_event()).map_err(ProbeError::no_memory)?;
    if plan.events().len() > bareperf::MAX_EVENTS {
        return Err(ProbeError::PastLimit { option: "events", limit: bareperf::MAX_EVENTS });
    }
    let mut events = MappedVec::new();
    events.extend(plan.events().iter().cloned()).map_err(ProbeError::no_memory)?;
    let mut place = MappedVec::new();
    place.push(plan).map_err(ProbeError::no_memory)?;
    build_with(options, events, place)
}

/// There is at most one plan.
fn build_with(
    options: &Options<'_>,
    events: MappedVec<NamedEvent>,
    plan: MappedVec<Plan>,
) -> Result<&'static Shared, ProbeError> {
    KEPT.reserve(FIRST_KEPT_BYTES).ok_or(ProbeError::NoMemory)?;
    let (own, rows) =
        store::wiped::<OfThisProcess, _>(site_capacity()).ok_or(ProbeError::NoMemory)?;

    let is_fault = |named: &NamedEvent| {
        [Event::PAGE_FAULTS, Event::MINOR_FAULTS]
            .iter()
            .any(|fault| fault.is_same_event(named.event()))
    };
    let shape = Shape {
        events: events.len(),
        counts_faults: events.iter().any(is_fault),
        expected_sites: Site::all().len(),
        ..options.shape
    };
    let clock = Clock::start();
    let follows_nesting =
        shape.has_self_cost || shape.has_fibers || shape.timeline != 0 || shape.subtracts_overhead;
    let can_be_quick = !follows_nesting && shape.slowest == 0;
    let shared = Shared {
        quick_opener: options.quick_openers.get(events.len()).copied().filter(|_| can_be_quick),
        events: events.leak(),
        plan: plan.leak().first(),
        clock,
        store: Store::new(shape, &own.common, rows),
        findings: &own.findings,
        follows_nesting,
        attaches_on_first_hit: options.attaches_on_first_hit,
        descriptor_budget: options.descriptors,
    };
    KEPT.keep(shared).ok_or(ProbeError::NoMemory)
}

/// Stops the probes for good. The totals remain, and scopes that are open still finish.
///
/// No thread can release another's counters, so each does that when it detaches or exits. The file
/// that [`BAREPERF_REPORT`](Options::set_up_from_env) names is written now, and not at exit.
pub fn shut_down() {
    if !ENABLED {
        return;
    }
    STAGE.store(Stage::ShutDown as u8, SeqCst);
    if let Some(shared) = SHARED.get() {
        core::sync::atomic::fence(SeqCst);
        shared.store.seats.close_gates();
    }
    if let Some(at_exit) = host::AT_EXIT.get() {
        at_exit();
    }
}
