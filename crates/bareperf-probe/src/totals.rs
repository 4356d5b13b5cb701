//! Each site's totals over all threads.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use core::time::Duration;

use bareperf::{Derived, Event, Ratio, Value};

use crate::block::{Block, Sums};
use crate::setup::Shared;
use crate::{MAX_EVENTS, Site};

/// What a [`scope!`](crate::scope) has measured.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ScopeTotals {
    /// Where it stands.
    pub site: &'static Site,
    /// Its calls on attached threads, recursive ones included. An outermost call counts when it ends.
    pub calls: u64,
    /// Its calls on other threads, which were not measured.
    pub unattached: u64,
    /// The wall-clock time inside it.
    pub time: Duration,
    /// Present if both cycles and instructions were counted.
    pub instructions_per_cycle: Option<Ratio>,
    events: heapless::Vec<Value, MAX_EVENTS>,
}

/// How a [`branch!`](crate::branch) has fallen.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct BranchTotals {
    /// Where it stands.
    pub site: &'static Site,
    /// How often the condition was true.
    pub taken: u64,
    /// How often it was false.
    pub not_taken: u64,
    /// How many of those were on threads that are not attached.
    pub unattached: u64,
}

impl ScopeTotals {
    pub(crate) fn new(site: &'static Site, sums: &Sums<u64>, shared: Option<&Shared>) -> Self {
        let chosen = shared.map_or(&[][..], |shared| shared.events);
        let mut events = heapless::Vec::new();
        let calls = sums.counted.into_iter().zip(sums.missed).zip(sums.scaled);
        for (total, ((counted, missed), scaled)) in
            sums.events.into_iter().zip(calls).take(chosen.len())
        {
            let _ = events.push(event_total(total, counted, missed, scaled));
        }
        let values = || chosen.iter().map(|named| named.event()).zip(events.iter().copied());
        let ipc = |above: (&Event, Value)| {
            values().find_map(|below| Derived::InstructionsPerCycle.between(above, below))
        };
        Self {
            site,
            calls: sums.hits.wrapping_add(sums.other_hits),
            unattached: sums.unattached,
            time: shared.map_or(Duration::ZERO, |shared| shared.clock.duration(sums.ticks)),
            instructions_per_cycle: { values().find_map(ipc) },
            events: events.clone(),
        }
    }

    /// The total of each chosen event. It is scaled if the event was multiplexed, or unavailable on
    /// some threads, and not counted if it was on all of them or the scope has had no call.
    #[must_use]
    pub fn events(&self) -> &[Value] {
        &self.events
    }

    /// The mean nanoseconds of a call.
    #[must_use]
    pub fn average_ns(&self) -> Option<f64> {
        self.per_call(self.time.as_nanos() as u64)
    }

    /// The mean count of a call, for the chosen event at this position.
    #[must_use]
    pub fn average(&self, event: usize) -> Option<f64> {
        self.per_call(self.events.get(event)?.estimate()?)
    }

    fn per_call(&self, total: u64) -> Option<f64> {
        (self.calls != 0).then(|| total as f64 / self.calls as f64)
    }
}

/// Calls in which the event was not counted are estimated from the others.
fn event_total(total: u64, counted: u64, missed: u64, scaled: u64) -> Value {
    // A reset can leave a call's count in one report, and the note that it was counted in the next.
    let counted = u128::from(counted.max(total.min(1)));
    match u128::from(total).saturating_mul(counted + u128::from(missed)).checked_div(counted) {
        None => Value::NotCounted,
        Some(_) if missed == 0 && scaled == 0 => Value::Exact(total),
        Some(estimate) => Value::Scaled(estimate.try_into().unwrap_or(u64::MAX)),
    }
}

impl BranchTotals {
    pub(crate) fn new(site: &'static Site, sums: &Sums<u64>) -> Self {
        Self { site, taken: sums.hits, not_taken: sums.other_hits, unattached: sums.unattached }
    }
}

/// A site's sums since the last reset.
///
/// A reset only raises the baseline, so threads go on undisturbed, and whatever one reset does not
/// see is left for the next.
pub(crate) fn sums_of(index: usize, shared: &Shared, reset: bool) -> Sums<u64> {
    let (mut sums, mut before) = (Sums::<u64>::default(), Sums::<u64>::default());
    let Some(baseline) = shared.baseline.get(index) else { return sums };
    before
        .iter_mut()
        .zip(baseline.sums.iter())
        .for_each(|(before, base)| *before = base.load(Acquire));
    for slot in Block::all()
        .map(|block| block.slots)
        .chain([shared.unattached])
        .filter_map(|slots| slots.get(index))
    {
        sums.iter_mut()
            .zip(slot.sums.iter())
            .for_each(|(sum, part)| *sum = sum.wrapping_add(part.load(Relaxed)));
    }
    for ((sum, before), base) in sums.iter_mut().zip(before.iter()).zip(baseline.sums.iter()) {
        *sum = sum.saturating_sub(if reset { base.fetch_max(*sum, AcqRel) } else { *before });
    }
    sums
}
