//! What a thread has while it is attached: its counters, and the way its scopes take.

use bareperf::ThreadCounters;
use bareperf_linux::PagesView;

use crate::budget::Allowance;
use crate::frame::Measurer;
use crate::quick;
use crate::scope::{Opener, open_with_frame};
use crate::setup::Shared;
use crate::task::{
    Beginner, Switcher, begin_with_frame, beginner_for_registers, switch_slowly,
    switcher_for_registers,
};
use crate::thread_events::ThreadEvents;

#[derive(Debug)]
pub(crate) struct Equipment {
    pub(crate) opener: Opener,
    pub(crate) measurer: Measurer,
    pub(crate) beginner: Beginner,
    pub(crate) switcher: Switcher,
    /// Those of `events`, or none.
    pages: PagesView,
    pub(crate) shared: &'static Shared,
    events: ThreadEvents,
    /// It comes after the events, so it is given back only once they have closed.
    _allowance: Allowance,
}

impl Equipment {
    /// Opens the chosen events on the calling thread, as far as the kernel and the budget allow.
    pub(crate) fn open(shared: &'static Shared) -> Self {
        let mut allowance = Allowance::new(shared.descriptor_budget, &shared.findings.descriptors);
        let within_budget = allowance.resize(shared.events.len()).and_then(|()| {
            let events = ThreadEvents::open(shared.events);
            // Only now is it known how many they take: more on a hybrid CPU, and none if refused.
            allowance.resize(events.descriptors()).map(|()| events)
        });
        let events = within_budget.unwrap_or_else(|why| {
            let _ = allowance.resize(0);
            ThreadEvents::refused(shared.events.len(), why)
        });
        events.tell(shared.findings);
        let in_registers = events.in_registers();
        let on_hybrid = events.whole_group().and_then(ThreadCounters::hybrid_pages);
        let rarer_openers = match (in_registers, on_hybrid, shared.clock.uses_counter) {
            (Some(_), _, false) => Some(&quick::BY_THE_KERNELS_CLOCK),
            // Only x86_64 has a hybrid read, so the other's code can go.
            (None, Some(_), true) if cfg!(target_arch = "x86_64") => Some(&quick::ON_A_HYBRID_CPU),
            _ if events.whole_group().is_some_and(ThreadCounters::always_asks_the_kernel) => {
                Some(&quick::BY_SYSTEM_CALL)
            }
            _ => None,
        };
        let rarer_opener = shared
            .quick_opener
            .and(rarer_openers)
            .and_then(|openers| openers.get(shared.events.len()));
        let pages = in_registers.filter(|_| shared.clock.uses_counter);
        Self {
            opener: pages
                .and(shared.quick_opener)
                .or(rarer_opener.copied())
                .unwrap_or(open_with_frame),
            measurer: pages
                .and(Measurer::for_registers(shared.events.len()))
                .unwrap_or(Measurer::FOR_ANY),
            beginner: pages
                .filter(|_| !shared.follows_nesting)
                .and(beginner_for_registers(shared.events.len()))
                .unwrap_or(begin_with_frame),
            switcher: pages
                .filter(|_| shared.store.shape.timeline == 0)
                .and(switcher_for_registers(shared.events.len()))
                .unwrap_or(switch_slowly),
            pages: in_registers.or(on_hybrid).unwrap_or_else(PagesView::empty),
            shared,
            events,
            _allowance: allowance,
        }
    }

    #[inline(always)]
    pub(crate) fn events(&self) -> &ThreadEvents {
        &self.events
    }

    /// `None` if it takes a slower read.
    #[inline(always)]
    #[allow(unsafe_code, reason = "skips the test of which kind of counters these are")]
    pub(crate) fn read_registers<const N: usize>(&self) -> Option<[u64; N]> {
        // SAFETY: the pages live as long as the events beside them, which nothing replaces.
        unsafe { self.pages.read_counts() }
    }

    /// The same on a hybrid CPU.
    #[inline(always)]
    #[allow(unsafe_code, reason = "skips the test of which kind of counters these are")]
    pub(crate) fn read_hybrid_registers<const N: usize>(&self) -> Option<[u64; N]> {
        // SAFETY: as above.
        unsafe { self.pages.read_hybrid_counts() }
    }
}
