//! Whose a task is, and its way into the store when it ends.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use bareperf_linux::arch::add_from_one_thread;

use super::Account;
use crate::attach::attached_again;
use crate::clock::ticks_between;
use crate::setup::{SHARED, Shared, is_running, running};
use crate::store::{Attached, Hit, Measurement, Measures, OwnSlot, Ranking, SiteId};
use crate::{CallKind, Cost, RecorderRef, Site};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    Completed,
    Cancelled,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Identity {
    pub(crate) site: Option<&'static Site>,
    pub(crate) tag: Option<u64>,
    /// Ties its turns together in the timeline. 0 without one.
    pub(crate) id: u64,
    /// In ticks. `None` if it was made before set-up.
    created: Option<u64>,
    /// The number of the process that made it. It counts in no other.
    process: u64,
    /// The site at which it is counted as unfinished.
    begun_at: SiteId,
    is_to_end: bool,
}

impl Identity {
    pub(super) const NONE: Self = Self {
        site: None,
        tag: None,
        id: 0,
        created: None,
        process: 0,
        begun_at: SiteId::UNASSIGNED,
        is_to_end: false,
    };

    pub(super) fn begin(site: Option<&'static Site>, tag: Option<u64>) -> Self {
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        let mut identity = Self { site, tag, is_to_end: site.is_some(), ..Self::NONE };
        let Some(shared) = running() else { return identity };
        identity.process = shared.store.seats.enter_process();
        if let Some(site) = site.and_then(Site::id) {
            if let Some(slot) = thread_of(crate::current::current())
                .and_then(|thread| shared.store.try_slot(thread, site))
            {
                add_from_one_thread(&slot.regions_begun, 1);
                identity.begun_at = site;
            }
            if shared.store.shape.timeline != 0 {
                identity.id = LAST_ID.fetch_add(1, Relaxed) + 1;
            }
        }
        identity.created = Some(shared.clock.ticks());
        identity
    }

    pub(super) fn for_a_proxy(&self) -> Self {
        Self { is_to_end: false, ..*self }
    }

    fn call(&self, shared: &Shared, account: &Account) -> Measurement {
        let mut call = account.whole(shared.store.shape.measures());
        let now = shared.clock.ticks();
        call.began = self.created.unwrap_or(now.wrapping_sub(call.ticks()));
        call.waiting = ticks_between(call.began, now).saturating_sub(call.ticks());
        call.kind = CallKind::Task;
        call.task = self.id;
        call.tag = self.tag;
        call
    }

    pub(super) fn cost(&self, account: &Account) -> Cost {
        let Some(shared) = SHARED.get() else { return Cost::not_counted() };
        let call = self.call(shared, account);
        Cost::of_call(&call, shared.store.shape.measures(), shared.clock.rate())
    }

    /// Adds the task to its site, once.
    #[inline]
    pub(super) fn end(
        &mut self,
        account: &Account,
        ending: Ending,
        recorder: impl FnOnce() -> Option<RecorderRef>,
    ) {
        if core::mem::take(&mut self.is_to_end) && is_running() {
            self.record(account, ending, recorder());
        }
    }

    #[inline(never)]
    fn record(
        &self,
        account: &Account,
        ending: Ending,
        recorder: Option<RecorderRef>,
    ) -> Option<()> {
        let shared = SHARED.get()?;
        let store = &shared.store;
        if self.created.is_some() && self.process != store.seats.enter_process() {
            return None;
        }
        let call = self.call(shared, account);
        let thread = thread_of(recorder);
        if self.begun_at != SiteId::UNASSIGNED {
            match thread.and_then(|thread| store.try_slot(thread, self.begun_at)) {
                Some(slot) => add_from_one_thread(&slot.regions_ended, 1),
                None => store.count_ended_elsewhere(self.begun_at),
            }
        }
        let site = self.site?.id()?;
        match thread {
            Some(thread) => {
                add(thread, store.slot(thread, site, Hit::Call)?, call, account, ending)
            }
            None => store.count_unattached(site, Hit::Call),
        }
        Some(())
    }
}

fn thread_of(recorder: Option<RecorderRef>) -> Option<Attached> {
    let lease = recorder?.lease()?;
    lease.for_hit().or_else(|| attached_again(lease))
}

fn add(thread: Attached, slot: OwnSlot, mut call: Measurement, account: &Account, ending: Ending) {
    let shape = &thread.equipment().shared.store.shape;
    call.site = slot.site.get().index();
    call.thread = thread.tid();
    add_from_one_thread(&slot.cancelled, u64::from(ending == Ending::Cancelled));
    add_from_one_thread(&slot.unsure_calls, account.is_unsure.into());
    for (total, own) in
        slot.self_costs.get().into_iter().flatten().zip(account.own).take(shape.measures())
    {
        add_from_one_thread(total, own);
    }
    if account.recursive_polls != 0 && account.recursive_polls == account.polls {
        add_from_one_thread(&slot.recursive_calls, 1);
    } else {
        if account.recursive_polls != 0 {
            // Some of it is in the site's total already.
            call.mark(Measures::ALL, Measures::NONE, shape.measures());
        }
        if shape.slowest != 0 && slot.slowest.is_contender(call.ticks()) {
            slot.slowest.offer(&call, shape, Ranking::Time);
        }
        if shape.slowest != 0 {
            slot.offer_as_long_lived(&call, &thread.memory().arena, shape);
        }
        slot.add_polls(&call);
        slot.add(&call, shape);
    }
    if shape.timeline != 0 {
        thread.memory().timeline.push(&call, shape);
    }
}
