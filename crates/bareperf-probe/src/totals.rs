//! Each site's totals over all threads.

use core::ops::Range;
use core::time::Duration;

use bareperf::metrics::__private::{Amount, Plan};
use bareperf::metrics::{Figure, Metric};
use bareperf::{Derived, Event, NamedEvent, Ratio, Status, Value};
use bareperf_linux::{MappedArc, MappedVec};

use crate::clock::{Rate, Timebase};
use crate::histogram::Summary;
use crate::setup::SHARED;
use crate::store::{MeasureSums, Measurement, Measures, Sums};
use crate::{Call, Cost, Histogram, Site};

/// What a [`scope!`](crate::scope), a [`region!`](crate::region) or the tasks of one site have measured.
///
/// ```
/// for row in bareperf_probe::Report::take()?.scopes() {
///     println!("{}: {} calls in {:?}", row.site, row.calls, row.time);
///     for call in row.slowest() {
///         println!("  {:?} took {:?}", call.tag, call.cost.time);
///     }
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ScopeTotals {
    /// Where it stands.
    pub site: &'static Site,
    /// Its calls on attached threads, recursive and skipped ones included. A measured call counts
    /// when it ends.
    pub calls: u64,
    /// Those of them that came while the site was open on their thread, and added no time or events.
    pub recursive_calls: u64,
    /// Those of them that were not the one in N. Their time and events are estimated from the others.
    pub skipped_calls: u64,
    /// For an [allocator](crate::Measured)'s operation, the sum of the sizes in all its [`calls`](Self::calls).
    pub bytes: u64,
    /// Its calls on other threads, which were not measured.
    pub unattached: u64,
    /// Its calls that have begun and not ended, because they are still open or were leaked. They are in
    /// no other figure, and a reset leaves this one alone.
    pub unfinished: u64,
    /// Its calls that did not nest: one that began inside was still open at their end, or one that was
    /// open at their begin had ended. Regions are checked against each other. With self cost, a
    /// timeline or subtracted overhead, scopes are checked too.
    pub out_of_order: u64,
    /// Its calls of a `scope!` that is held across `.await`. They take in other tasks' work, and so make
    /// the figures partial.
    pub held_across_await: u64,
    /// Its tasks that were dropped before they completed. They are among the calls.
    pub cancelled: u64,
    /// How often its tasks were polled, or its spans and fibers had a turn.
    pub polls: u64,
    /// The longest of those.
    pub longest_poll: Duration,
    /// How long its tasks lived outside their polls.
    pub waiting: Duration,
    /// The wall-clock time inside it. For a task, that is the time in its polls.
    pub time: Duration,
    /// How far the time can be trusted. It is scaled if calls were skipped or overhead subtracted, partial if some were
    /// unattached, and not counted if none was measured.
    pub status: Status,
    /// Present if both cycles and instructions were counted.
    pub instructions_per_cycle: Option<Ratio>,
    total: Cost,
    /// The measures whose totals are estimates, which a partial status hides.
    pub(crate) estimated: Measures,
    pub(crate) parts: Parts,
    pub(crate) details: Option<MappedArc<Details>>,
}

/// What the options add to a report's scopes. They share it, so that each stays small and can be cloned.
#[derive(Debug)]
pub(crate) struct Details {
    pub(crate) timebase: Timebase,
    pub(crate) measures: usize,
    pub(crate) self_costs: MappedVec<Value>,
    pub(crate) histograms: MappedVec<Summary>,
    pub(crate) buckets: MappedVec<u64>,
    /// Each as its words.
    pub(crate) calls: MappedVec<u64>,
}

/// Where a scope's own are among the [`Details`].
#[derive(Clone, Debug, Default)]
pub(crate) struct Parts {
    pub(crate) self_cost: Range<usize>,
    pub(crate) histograms: Range<usize>,
    pub(crate) slowest: Range<usize>,
    pub(crate) longest_lived: Range<usize>,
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
    pub(crate) fn new(site: &'static Site, sums: &Sums, events: &[NamedEvent], rate: Rate) -> Self {
        let measures = sums.measures.iter().take(1 + events.len());
        let total = Cost::new(rate, measures.map(|measure| estimate(measure.total, measure, sums)));
        let mut estimated = Measures::NONE;
        for (position, measure) in sums.measures.iter().enumerate() {
            estimated.set(position, measure.is_estimated(sums));
        }
        let values = || events.iter().map(NamedEvent::event).zip(total.events().iter().copied());
        let ipc = |above: (&Event, Value)| {
            values().find_map(|below| Derived::InstructionsPerCycle.between(above, below))
        };
        let instructions_per_cycle = values().find_map(ipc);
        Self {
            site,
            calls: sums.measured.wrapping_add(sums.recursive).wrapping_add(sums.skipped),
            recursive_calls: sums.recursive,
            skipped_calls: sums.skipped,
            bytes: sums.bytes,
            unattached: sums.unattached,
            unfinished: sums.unfinished,
            out_of_order: sums.out_of_order,
            held_across_await: sums.held_across_await,
            cancelled: sums.cancelled,
            polls: sums.polls,
            longest_poll: rate.duration(sums.longest_poll),
            waiting: rate.duration(sums.waiting),
            time: total.time,
            status: total.status,
            instructions_per_cycle,
            total,
            estimated,
            parts: Parts::default(),
            details: None,
        }
    }

    /// The total of each chosen event. Its status is at best that of the [time](Self::status). It is also
    /// scaled if the event was multiplexed or unavailable on some threads, and not counted if on all of
    /// them; [`Report::unavailable`](crate::Report::unavailable) tells why.
    #[must_use]
    pub fn events(&self) -> &[Value] {
        self.total.events()
    }

    /// The mean nanoseconds of a call, over all [`calls`](Self::calls).
    #[must_use]
    pub fn average_ns(&self) -> Option<f64> {
        self.per_call(self.nanoseconds()?)
    }

    /// The mean count of a call, for the chosen event at this position.
    #[must_use]
    pub fn average(&self, event: usize) -> Option<f64> {
        self.per_call(self.events().get(event)?.number()?)
    }

    /// The figure of one of the [metrics](crate::Options::set_up_with_metrics), [by its name](bareperf::metrics::Metrics::by_name).
    /// For a formula, `duration_time` is the scope's [time](Self::time).
    #[must_use]
    pub fn metric(&self, name: &str) -> Option<Figure<'static>> {
        let plan = SHARED.get()?.plan?;
        Some(self.figure_of(plan, plan.metrics().by_name(name)?))
    }

    pub(crate) fn figure_of(
        &self,
        plan: &'static Plan,
        metric: Metric<'static>,
    ) -> Figure<'static> {
        let time = (self.status != Status::NotCounted).then_some((self.time, self.status));
        plan.evaluate(metric, time, &|position| {
            let scale = plan.events().get(position).map_or(1.0, |named| named.event().scale());
            Amount::of(self.events().get(position).copied().unwrap_or(Value::NotCounted), scale)
        })
    }

    /// How the calls' times are distributed. `None` without the option
    /// [`histograms`](crate::Options::histograms), or if no call was measured.
    #[must_use]
    pub fn time_histogram(&self) -> Option<Histogram<'_, Duration>> {
        self.histogram(0).map(Histogram::of_durations)
    }

    /// The same for the chosen event at this position.
    #[must_use]
    pub fn event_histogram(&self, event: usize) -> Option<Histogram<'_>> {
        self.histogram(event.checked_add(1)?)
    }

    /// The totals less those of the scopes and regions inside. `None` without the option
    /// [`self_cost`](crate::Options::self_cost), or if the site has never been hit.
    ///
    /// It is partial, and may then be too high or too low, if a call here or inside
    /// [ended out of order](Self::out_of_order). A scope with `one_in` stays in its parent's self cost.
    #[must_use]
    pub fn self_cost(&self) -> Option<Cost> {
        let details = self.details.as_ref()?;
        let measures = details.self_costs.get(self.parts.self_cost.clone())?;
        (!measures.is_empty()).then(|| Cost::new(details.timebase.rate, measures.iter().copied()))
    }

    /// The calls that took the most time, the slowest first. There are as many as the option
    /// [`slowest`](crate::Options::slowest) asks for.
    pub fn slowest(&self) -> impl Iterator<Item = Call> + Clone {
        self.calls_in(&self.parts.slowest)
    }

    /// The tasks with the longest [lifetime](Cost::lifetime), the longest first. These are the requests that were slow for their
    /// clients, while [`slowest`](Self::slowest) has those that kept threads busy. The same option sets how many are kept.
    pub fn longest_lived(&self) -> impl Iterator<Item = Call> + Clone {
        self.calls_in(&self.parts.longest_lived)
    }

    fn calls_in(&self, part: &Range<usize>) -> impl Iterator<Item = Call> + Clone {
        self.details.iter().flat_map(|details| {
            let calls = details.measurements(part.clone());
            calls.map(|call| Call::new(self.site, &call, details.measures, &details.timebase))
        })
    }

    /// The time is in nanoseconds here.
    pub(crate) fn histogram(&self, measure: usize) -> Option<Histogram<'_>> {
        let details = self.details.as_ref()?;
        let summary = details.histograms.get(self.parts.histograms.clone())?.get(measure)?;
        let rate = if measure == 0 { details.timebase.rate } else { Rate::ONE };
        Histogram::new(summary, &details.buckets, rate)
    }

    /// `None` if every call was skipped, so that there is nothing to estimate from.
    pub(crate) fn nanoseconds(&self) -> Option<u64> {
        let is_unknown = self.skipped_calls != 0 && self.status == Status::NotCounted;
        (!is_unknown).then_some(self.time.as_nanos() as u64)
    }

    pub(crate) fn is_hit(&self) -> bool {
        (self.calls, self.unattached, self.unfinished) != (0, 0, 0)
    }

    fn per_call(&self, total: u64) -> Option<f64> {
        (self.calls != 0).then(|| total as f64 / self.calls as f64)
    }
}

impl Details {
    pub(crate) fn words_in_a_call(&self) -> usize {
        Measurement::HEAD + self.measures
    }

    /// The calls in these of its words.
    pub(crate) fn measurements(
        &self,
        words: Range<usize>,
    ) -> impl Iterator<Item = Measurement> + Clone {
        let mut rest = self.calls.get(words).unwrap_or_default();
        core::iter::from_fn(move || {
            let call;
            (call, rest) = rest.split_at_checked(self.words_in_a_call())?;
            Some(Measurement::from_words(call.iter().copied()))
        })
    }
}

/// A sum over all of a site's calls. Those in which the measure was not counted are estimated from the
/// others. Unattached calls are not, since they may be nothing like the others.
pub(crate) fn estimate(sum: u64, measure: &MeasureSums, sums: &Sums) -> Value {
    // A reset can leave a call's count in one report, and the note that it was counted in the next.
    let counted = u128::from(measure.counted.max(sum.min(1)));
    let missed = u128::from(measure.unmeasured(sums));
    let status = if sums.unattached != 0 || measure.partial != 0 {
        Status::Partial
    } else if measure.is_estimated(sums) || sums.lacks_overhead {
        Status::Scaled
    } else {
        Status::Exact
    };
    let whole = u128::from(sum).saturating_mul(counted + missed).checked_div(counted);
    whole.map_or(Value::NotCounted, |whole| Value::with_status(whole, status))
}

impl BranchTotals {
    pub(crate) fn new(site: &'static Site, sums: &Sums) -> Self {
        Self { site, taken: sums.taken, not_taken: sums.not_taken, unattached: sums.unattached }
    }
}
