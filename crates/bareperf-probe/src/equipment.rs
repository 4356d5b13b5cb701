//! What a thread has while it is attached: its counters, and the way its scopes take.

use bareperf_linux::PagesView;

use crate::budget::Allowance;
use crate::frame::Measurer;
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
        let pages = events.in_registers().filter(|_| shared.clock.uses_counter);
        Self {
            opener: pages.and(shared.quick_opener).unwrap_or(open_with_frame),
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
            pages: pages.unwrap_or_else(PagesView::empty),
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
}
