//! Each site's totals over all threads.

use core::time::Duration;

use bareperf::{Derived, Event, Ratio, Value};

use crate::block::Block;
use crate::setup::Shared;
use crate::sums::Sums;
use crate::{MAX_EVENTS, Site};

/// What a [`scope!`](crate::scope) has measured.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ScopeTotals {
    /// Where it stands.
    pub site: &'static Site,
    /// Its calls on attached threads, recursive ones included. An outermost call counts when it ends.
    pub calls: u64,
    /// Those of them that came while the site was open on their thread, and added no time or events.
    pub recursive_calls: u64,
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
            let _ = events.push(event_total(
                total,
                counted.wrapping_add(sums.whole_calls),
                missed,
                scaled,
            ));
        }
        let values = || chosen.iter().map(|named| named.event()).zip(events.iter().copied());
        let ipc = |above: (&Event, Value)| {
            values().find_map(|below| Derived::InstructionsPerCycle.between(above, below))
        };
        let instructions_per_cycle = values().find_map(ipc);
        Self {
            site,
            calls: sums.whole_calls.wrapping_add(sums.hits).wrapping_add(sums.other_hits),
            recursive_calls: sums.other_hits,
            unattached: sums.unattached,
            time: shared.map_or(Duration::ZERO, |shared| shared.clock.duration(sums.ticks)),
            instructions_per_cycle,
            events,
        }
    }

    /// The total of each chosen event. It is scaled if the event was multiplexed, or unavailable on
    /// some threads, and not counted if it was on all of them or the scope has had no call.
    #[must_use]
    pub fn events(&self) -> &[Value] {
        &self.events
    }

    /// The mean nanoseconds of a call, over all [`calls`](Self::calls).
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
pub(crate) fn sums_of(site: &Site, shared: &Shared, reset: bool) -> Option<Sums<u64>> {
    let index = site.index_in(Site::all());
    let threads = Block::all().filter_map(|block| block.sums(index));
    Some(shared.baseline.get(index)?.gain_of(threads.chain(shared.unattached.get(index)), reset))
}
