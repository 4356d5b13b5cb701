//! Filling a report from the store.

use core::cmp::Reverse;

use bareperf::{Status, Value};
use bareperf_linux::heap::{heap_sort, heapify, sift_down};
use bareperf_linux::{Errno, MappedArc, MappedVec};

use super::Report;
use super::order::Order;
use super::ordinals::ordinals;
use crate::clock::Timebase;
use crate::histogram::Summary;
use crate::setup::{SHARED, Shared};
use crate::site::Function;
use crate::store::histogram::BUCKETS;
use crate::store::{Measurement, Ranking, Reading, Shape, SiteId, Sums};
use crate::totals::{Details, Parts, estimate};
use crate::{BranchTotals, Cost, Overhead, ScopeTotals, Site, SiteKind, registry};

/// A site that the report knows.
#[derive(Clone, Copy, Debug)]
pub(super) struct Listed {
    /// The index of its id.
    pub(super) id: usize,
    pub(super) site: &'static Site,
    /// `None` if it has never been hit.
    reading: Option<Reading>,
}

/// The memory in which the options' figures are merged.
struct Merger<'a> {
    shape: Shape,
    details: &'a mut Details,
    buckets: MappedVec<u64>,
    slowest: MappedVec<Measurement>,
}

/// All the memory comes first, so that a failure loses no totals.
pub(super) fn gather(reset: bool) -> Result<Report, Errno> {
    let shared = SHARED.get();
    let shape = shared.map_or(Shape::EMPTY, |shared| shared.store.shape);
    let mut report = Report { sites: list_sites(shared, reset)?, ..Report::default() };
    report.site_ordinals = ordinals(&report.sites, |Listed { site, .. }| {
        let registered_name = if let Function::None = site.function { site.label } else { None };
        let key = site.key.map(|key| (key.name, key.index.filter(|_| key.name.is_none())));
        (site.kind == SiteKind::Scope, site.line, site.file, registered_name, key)
    })?;
    let scopes = report.sites.iter().filter(|listed| listed.site.kind == SiteKind::Scope);
    let scopes_hit = scopes.clone().filter(|listed| listed.reading.is_some()).count();
    report.scopes.reserve(scopes.clone().count())?;
    report.branches.reserve(report.sites.len() - scopes.count())?;
    let mut order = Order::with_room(report.sites.len())?;
    let slices = shared.map_or(0, |shared| shared.store.slices());
    let timebase = shared.map_or(Timebase::NANOSECONDS, |shared| shared.clock.timebase());
    let mut details = MappedArc::new(Details::with_room(&shape, timebase, scopes_hit, slices)?)?;
    let mut merger = Merger::new(shape, details.get_mut().ok_or(Errno::EINVAL)?)?;

    if let Some(shared) = shared {
        shared.store.seats.enter_process();
        report.add_findings(shared, &timebase);
    }
    for Listed { site, reading, .. } in report.sites.iter().copied() {
        if site.kind == SiteKind::Branch {
            let sums = reading.map(Reading::branch_sums).unwrap_or_default();
            report.branches.push(BranchTotals::new(site, &sums))?;
        } else if reading.is_some() || site.key.is_none_or(|key| key.index.is_some()) {
            let sums = reading.map(Reading::scope_sums).unwrap_or_default();
            let mut totals = ScopeTotals::new(site, &sums, report.events, timebase.rate);
            if let Some(reading) = reading {
                totals.parts = merger.add_scope(reading, &sums)?;
            }
            report.scopes.push(totals)?;
        }
    }
    if let Some(shared) = shared {
        let start = merger.details.calls.len();
        let mut unkept = 0;
        let lost = shared.store.read_timelines(reset, |call| {
            // A site may have been registered, or more calls made, since the memory was set aside.
            let is_kept =
                report.listed(call.site).is_some() && merger.details.push_call(call).is_ok();
            unkept += u64::from(!is_kept);
        });
        report.lost_calls = lost.wrapping_add(unkept);
        report.timeline = start..merger.details.calls.len();
    }

    for scope in report.scopes.iter_mut() {
        scope.details = Some(details.clone());
    }
    report.details = Some(details);
    let place = |site: &'static Site| (site.file, site.line, site.key(), site.label);
    order.sort(&mut report.scopes, |scope| (Reverse(scope.time), place(scope.site)));
    order.sort(&mut report.branches, |branch| {
        (Reverse(branch.taken.wrapping_add(branch.not_taken)), place(branch.site))
    });
    Ok(report)
}

/// In the order of their ids.
fn list_sites(shared: Option<&'static Shared>, reset: bool) -> Result<MappedVec<Listed>, Errno> {
    let mut sites = MappedVec::<Listed>::new();
    for (id, site) in registry::sites() {
        let mut reading = None;
        if let Some((shared, id)) = shared.zip(SiteId::new(id)) {
            reading = shared.store.reading(id, reset);
            reading
                .map_or(Some(()), |reading| shared.store.prepare(reading))
                .ok_or(Errno::ENOMEM)?;
        }
        sites.push(Listed { id, site, reading })?;
    }
    Order::with_room(sites.len())?.sort(&mut sites, |listed| listed.id);
    Ok(sites)
}

impl Report {
    fn add_findings(&mut self, shared: &'static Shared, timebase: &Timebase) {
        let findings = shared.findings;
        self.events = shared.events;
        self.plan = shared.plan;
        self.shape = Some(shared.store.shape);
        for event in 0..shared.events.len() {
            let _ = self.findings.push((findings.is_narrowed(event), findings.unavailable(event)));
        }
        let cost = |part: fn([u64; 2]) -> u64| {
            let amounts =
                (0..shared.store.shape.measures()).map(|measure| findings.overhead(measure));
            Cost::new(
                timebase.rate,
                amounts.map(|amounts| amounts.map(part).map_or(Value::NotCounted, Value::Exact)),
            )
        };
        self.overhead = findings.overhead(0).map(|_| Overhead {
            own: cost(|[own, _]| own),
            nested: cost(|[_, nested]| nested),
            is_subtracted: shared.store.shape.subtracts_overhead,
        });
    }
}

impl Details {
    /// The room is only reserved: what is not filled takes no memory.
    fn with_room(
        shape: &Shape,
        timebase: Timebase,
        scopes: usize,
        slices: usize,
    ) -> Result<Self, Errno> {
        let mut details = Self {
            timebase,
            measures: shape.measures(),
            self_costs: MappedVec::new(),
            histograms: MappedVec::new(),
            buckets: MappedVec::new(),
            calls: MappedVec::new(),
        };
        if shape.has_self_cost {
            details.self_costs.reserve(scopes * shape.measures())?;
        }
        if shape.has_histograms {
            details.histograms.reserve(scopes * shape.measures())?;
            details.buckets.reserve(scopes * shape.measures() * BUCKETS)?;
        }
        let calls = slices.saturating_add(2 * scopes * shape.slowest);
        details.calls.reserve(calls.saturating_mul(details.words_in_a_call()))?;
        Ok(details)
    }

    fn push_call(&mut self, call: &Measurement) -> Result<(), Errno> {
        let words = self.words_in_a_call();
        self.calls.reserve(words)?;
        self.calls.extend(call.head().into_iter().chain(call.amounts).take(words))
    }
}

impl<'a> Merger<'a> {
    fn new(shape: Shape, details: &'a mut Details) -> Result<Self, Errno> {
        let mut merger =
            Self { shape, details, buckets: MappedVec::new(), slowest: MappedVec::new() };
        merger.slowest.reserve(shape.slowest)?;
        if shape.has_histograms {
            merger.buckets.extend(core::iter::repeat_n(0, BUCKETS))?;
        }
        Ok(merger)
    }

    fn add_scope(&mut self, reading: Reading, sums: &Sums) -> Result<Parts, Errno> {
        let lengths = |details: &Details| {
            [details.self_costs.len(), details.histograms.len(), details.calls.len()]
        };
        let before = lengths(self.details);
        for (position, measure) in sums.measures.iter().take(self.shape.measures()).enumerate() {
            if self.shape.has_self_cost {
                let own = estimate(measure.own, measure, sums);
                let unsure = if sums.unsure != 0 { own.number() } else { None };
                let unsure =
                    unsure.map(|number| Value::with_status(number.into(), Status::Partial));
                self.details.self_costs.push(unsure.unwrap_or(own))?;
            }
            if self.shape.has_histograms {
                self.add_histogram(reading, position, measure.total)?;
            }
        }
        self.add_slowest(reading, Ranking::Time)?;
        let after = lengths(self.details);
        self.add_slowest(reading, Ranking::Life)?;
        Ok(Parts {
            self_cost: before[0]..after[0],
            histograms: before[1]..after[1],
            slowest: before[2]..after[2],
            longest_lived: after[2]..self.details.calls.len(),
        })
    }

    fn add_histogram(&mut self, reading: Reading, measure: usize, sum: u64) -> Result<(), Errno> {
        let mut summary = Summary::default();
        if let Some([least, greatest]) = reading.histogram(measure, &mut self.buckets) {
            let first_bucket = self.buckets.iter().position(|calls| *calls != 0).unwrap_or(0);
            let last_bucket = self.buckets.iter().rposition(|calls| *calls != 0).unwrap_or(0);
            let used = self.buckets.get(first_bucket..=last_bucket).unwrap_or_default();
            let start = self.details.buckets.len();
            self.details.buckets.extend(used.iter().copied())?;
            let count = used.iter().fold(0, |count: u64, calls| count.wrapping_add(*calls));
            let buckets = start..self.details.buckets.len();
            summary = Summary { count, sum, least, greatest, first_bucket, buckets };
        }
        self.details.histograms.push(summary)
    }

    /// Keeps the slowest of all threads' in a heap, whose top is the quickest of those.
    fn add_slowest(&mut self, reading: Reading, ranking: Ranking) -> Result<(), Errno> {
        let quickness = |call: &Measurement| (Reverse(call.ticks_by(ranking)), call.began);
        let heap = &mut self.slowest;
        heap.truncate(0);
        reading.slowest(ranking, &mut |call| {
            if heap.len() < self.shape.slowest {
                if heap.push(*call).is_ok() && heap.len() == self.shape.slowest {
                    heapify(heap, quickness);
                }
            } else if let Some(top) =
                heap.first_mut().filter(|top| quickness(call) < quickness(top))
            {
                *top = *call;
                sift_down(heap, 0, quickness);
            }
        });
        heap_sort(heap, quickness);
        heap.iter().try_for_each(|call| self.details.push_call(call))
    }
}
