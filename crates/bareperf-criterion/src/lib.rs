//! Has Criterion measure any performance event in place of time.
//!
//! ```no_run
//! use bareperf::Event;
//! use bareperf_criterion::EventCount;
//! use criterion::{Criterion, criterion_group, criterion_main};
//!
//! fn sums(criterion: &mut Criterion<EventCount>) {
//!     let data = vec![1u64; 1000];
//!     criterion.bench_function("sum/instructions", |bencher| bencher.iter(|| data.iter().sum::<u64>()));
//! }
//!
//! criterion_group! {
//!     name = benches;
//!     config = EventCount::new(Event::INSTRUCTIONS.user()).expect("the event").into_criterion();
//!     targets = sums
//! }
//! criterion_main!(benches);
//! ```
//!
//! Criterion compares runs by a benchmark's name alone, so put the event in the name.

#![forbid(unsafe_code)]

mod error;
mod units;

pub use error::NamedError;
#[doc(no_inline)]
pub use {bareperf, criterion};

use bareperf::{AsEvent, Error, Event, Fenced, Fixed, Names, ReadPath, ThreadCounters};
use criterion::Criterion;
use criterion::measurement::{Measurement, ValueFormatter};
use units::Units;

/// A Criterion [`Measurement`] of one event on the benchmark's thread.
///
/// ```no_run
/// let mut criterion = bareperf_criterion::EventCount::named("instructions:u")?.into_criterion();
/// criterion.bench_function("parse/instructions", |bencher| bencher.iter(|| "12.5".parse::<f64>()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// It reads through [`ThreadCounters`], so from user space where the kernel allows, and each count
/// is whole. Other threads' work is not counted. Throughput is in bytes or elements for each event.
///
/// # Panics
/// A measurement panics with the reason if the event loses its counter, or is not counted the whole
/// time. Criterion has no other way to stop a run.
#[derive(Debug)]
pub struct EventCount {
    counters: ThreadCounters<Fixed<1>, Fenced>,
    units: Units,
}

impl EventCount {
    /// Opens an [`Event`] or a [`NamedEvent`](bareperf::NamedEvent) on the calling thread.
    ///
    /// # Errors
    /// If it cannot be counted here.
    pub fn new(event: impl AsEvent) -> Result<Self, Error> {
        let counters = ThreadCounters::open([&event])?.fenced();
        let units = Units::new(event.to_named().name(), &counters.events()[0]);
        Ok(Self { counters, units })
    }

    /// Opens an event by the name that `perf` gives it.
    ///
    /// # Errors
    /// If there is no such name, or the event cannot be counted here.
    pub fn named(name: &str) -> Result<Self, NamedError> {
        let event = Names::new().event(name).map_err(|error| NamedError::Name(Box::new(error)))?;
        Self::new(event).map_err(NamedError::Open)
    }

    /// A Criterion that uses this measurement, and draws no plots. An exact count can be the same
    /// in every sample, which leaves no distribution to draw.
    #[must_use]
    pub fn into_criterion(self) -> Criterion<Self> {
        Criterion::default().with_measurement(self).without_plots()
    }

    /// The event, as it was opened.
    pub fn event(&self) -> Event {
        self.counters.events()[0]
    }

    /// How the event is read.
    #[must_use]
    pub fn read_path(&self) -> ReadPath {
        self.counters.read_path()
    }

    #[inline(always)]
    fn read(&self) -> u64 {
        self.counters.read_raw().unwrap_or_else(|why| panic!("the benchmark cannot go on: {why}"))
            [0]
    }
}

impl Measurement for EventCount {
    type Intermediate = u64;
    type Value = u64;

    #[inline(always)]
    fn start(&self) -> u64 {
        self.read()
    }

    #[inline(always)]
    fn end(&self, begin: u64) -> u64 {
        self.read().wrapping_sub(begin)
    }

    fn add(&self, first: &u64, second: &u64) -> u64 {
        first.saturating_add(*second)
    }

    fn zero(&self) -> u64 {
        0
    }

    fn to_f64(&self, count: &u64) -> f64 {
        *count as f64 * self.event().scale()
    }

    fn formatter(&self) -> &dyn ValueFormatter {
        &self.units
    }
}
