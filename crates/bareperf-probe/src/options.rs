//! Choosing what the probes keep.

use core::fmt;

use bareperf::metrics::__private::Plan;
use bareperf::metrics::Metrics;
use bareperf::{Event, NamedEvent};

use crate::gate::ENABLED;
use crate::quick::{self, Openers};
use crate::store::Shape;
use crate::{ProbeError, environment, setup};

/// Where set-up begins.
///
/// ```
/// use bareperf::Event;
/// use bareperf_probe::Probes;
///
/// Probes::options()
///     .events(&[Event::CYCLES, Event::INSTRUCTIONS])
///     .histograms()
///     .slowest(8)
///     .self_cost()
///     .attach_on_first_hit()
///     .set_up()?;
/// # Ok::<(), bareperf_probe::ProbeError>(())
/// ```
#[derive(Debug)]
pub enum Probes {}

impl Probes {
    /// Time alone, with every option off.
    pub const fn options() -> Options<'static> {
        Options {
            events: &[],
            named_events: &[],
            shape: Shape::EMPTY,
            quick_openers: &quick::PLAIN,
            attaches_on_first_hit: false,
            descriptors: None,
        }
    }

    /// The whole of set-up in one line: histograms, self cost and each site's four slowest calls, with
    /// the events and the report that the environment names. With the feature `threads` or `std`, threads
    /// attach by themselves.
    ///
    /// # Errors
    /// As for [`Options::set_up_from_env`].
    pub fn from_env() -> Result<(), ProbeError> {
        let options = Self::options().histograms().self_cost().slowest(4);
        #[cfg(feature = "threads")]
        let options = options.attach_on_first_hit();
        options.set_up_from_env()
    }
}

/// What the probes measure and keep, from [`Probes::options`]. An option costs nothing while it is off.
///
/// ```
/// use bareperf::Event;
/// use bareperf_probe::Probes;
///
/// Probes::options().events(&[Event::PAGE_FAULTS]).histograms().slowest(8).set_up()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy)]
#[must_use = "options do nothing until `set_up`"]
pub struct Options<'a> {
    /// One of these is empty.
    events: &'a [Event],
    named_events: &'a [NamedEvent],
    pub(crate) shape: Shape,
    /// Chosen here, so that a program with no histograms has no code for them on the quick path.
    pub(crate) quick_openers: &'static Openers,
    pub(crate) attaches_on_first_hit: bool,
    pub(crate) descriptors: Option<u32>,
}

impl Options<'_> {
    const MAX_SLOWEST: usize = 1024;
    const MAX_TIMELINE: usize = 1 << 24;

    /// Counts these events beside the time, in place of any chosen before. There may be
    /// [`bareperf::MAX_EVENTS`].
    pub const fn events(self, events: &[Event]) -> Options<'_> {
        Options { events, named_events: &[], ..self }
    }

    /// The same, for events by name.
    pub const fn named_events(self, events: &[NamedEvent]) -> Options<'_> {
        Options { events: &[], named_events: events, ..self }
    }

    /// Keeps a [`Histogram`](crate::Histogram) of the time and of each event, for each site.
    pub const fn histograms(mut self) -> Self {
        self.shape.has_histograms = true;
        self.quick_openers = &quick::WITH_HISTOGRAMS;
        self
    }

    /// Keeps this many of each site's [slowest calls](crate::ScopeTotals::slowest), up to 1,024, and as many of its
    /// [longest-lived tasks](crate::ScopeTotals::longest_lived).
    pub const fn slowest(mut self, calls: usize) -> Self {
        self.shape.slowest = calls;
        self
    }

    /// Keeps each site's [self cost](crate::ScopeTotals::self_cost), which leaves out the scopes and
    /// regions inside it. Recursive calls are then measured too, and cost as much as any other.
    pub const fn self_cost(mut self) -> Self {
        self.shape.has_self_cost = true;
        self
    }

    /// Keeps this many of each thread's latest calls, up to 16,777,216, for
    /// [`Format::Trace`](crate::Format::Trace) and [`Report::timeline`](crate::Report::timeline).
    pub const fn timeline(mut self, calls: usize) -> Self {
        self.shape.timeline = calls;
        self
    }

    /// Takes the probes' [`Overhead`](crate::Overhead) out of each call as it ends, and so out of
    /// every figure. Each thread measures its own when it attaches. That is an estimate, so
    /// the totals are marked as scaled.
    pub const fn subtract_overhead(mut self) -> Self {
        self.shape.subtracts_overhead = true;
        self
    }

    /// Allows [`Fiber`](crate::Fiber)s, and makes each scope and region follow the fiber that it began on.
    pub const fn fibers(mut self) -> Self {
        self.shape.has_fibers = true;
        self
    }

    /// Attaches each thread at its first hit, as [`attach_thread`](crate::attach_thread) would. That is
    /// safe inside `malloc`, in a signal handler and while the thread exits.
    #[cfg(feature = "threads")]
    pub const fn attach_on_first_hit(mut self) -> Self {
        self.attaches_on_first_hit = true;
        self
    }

    /// Lets all the threads together hold this many file descriptors. A thread that attaches when too
    /// few are left measures time alone. The default is a quarter of `RLIMIT_NOFILE`.
    pub const fn descriptors(mut self, budget: u32) -> Self {
        self.descriptors = Some(budget);
        self
    }

    /// Starts the probes. It opens nothing: each thread does that when it attaches.
    ///
    /// # Errors
    /// If the probes were set up or shut down before, an option is past its limit, or there is no memory.
    pub fn set_up(self) -> Result<(), ProbeError> {
        if !ENABLED {
            return Ok(());
        }
        self.check()?;
        setup::start_once(|| setup::build(&self))
    }

    /// The same, with a column for each of these [metrics](Metrics) in every report. Their events are counted too, after your own; only
    /// Intel's `slots` comes before those, so use [`Report::position_of`](crate::Report::position_of).
    ///
    /// ```
    /// use bareperf_probe::{Probes, Report, scope};
    ///
    /// let metrics = "ipc, faults_per_ms = page-faults / (task-clock / 1e6)".parse()?;
    /// Probes::options().attach_on_first_hit().set_up_with_metrics(metrics)?;
    /// {
    ///     scope!("fill");
    ///     std::hint::black_box(vec![1u8; 1 << 20]);
    /// }
    /// let figure = Report::take()?.scope("fill").and_then(|fill| fill.metric("faults_per_ms"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for [`set_up`](Self::set_up), if there are more than 16 metrics or 16 events in all, or if a formula names an unknown event.
    pub fn set_up_with_metrics(self, metrics: Metrics) -> Result<(), ProbeError> {
        if !ENABLED {
            return Ok(());
        }
        self.check()?;
        check_metrics(&metrics)?;
        setup::start_once(|| setup::build_with_metrics(&self, metrics))
    }

    /// As [`set_up`](Self::set_up), with these variables of the environment:
    ///
    /// | Variable | Example | Meaning |
    /// |---|---|---|
    /// | `BAREPERF_EVENTS` | `cycles,page-faults:u` | Events by name, in place of these options' own |
    /// | `BAREPERF_METRICS` | `topdown,ipc` | Metrics, as for [`set_up_with_metrics`](Self::set_up_with_metrics) |
    /// | `BAREPERF_REPORT` | `probes-%p.json` | A file to write at exit. `%p` is the process's id, and `%%` is `%` |
    ///
    /// The file's format follows its ending: `.json`, `.csv`, `.prom`, `.trace.json`, or else a table.
    /// A trace turns on a timeline of 65,536 calls, unless these options have one.
    ///
    /// A bad value is no error: it gets one line on standard error, and counts as not set. A
    /// set-user-id program ignores them all.
    ///
    /// # Errors
    /// As for [`set_up`](Self::set_up).
    pub fn set_up_from_env(self) -> Result<(), ProbeError> {
        if !ENABLED {
            return Ok(());
        }
        self.check()?;
        environment::set_up(self)
    }

    fn check(&self) -> Result<(), ProbeError> {
        let limits = [
            ("events", self.events.len() + self.named_events.len(), bareperf::MAX_EVENTS),
            ("slowest", self.shape.slowest, Self::MAX_SLOWEST),
            ("timeline", self.shape.timeline, Self::MAX_TIMELINE),
        ];
        match limits.into_iter().find(|(_, value, limit)| value > limit) {
            Some((option, _, limit)) => Err(ProbeError::PastLimit { option, limit }),
            None => Ok(()),
        }
    }

    pub(crate) fn each_event(&self) -> impl Iterator<Item = NamedEvent> {
        self.events.iter().map(|event| (*event).into()).chain(self.named_events.iter().cloned())
    }
}

/// The most metrics in a report.
pub(crate) const MAX_METRICS: usize = 16;

pub(crate) fn check_metrics(metrics: &Metrics) -> Result<(), ProbeError> {
    if Plan::columns(metrics).count() > MAX_METRICS {
        return Err(ProbeError::PastLimit { option: "metrics", limit: MAX_METRICS });
    }
    metrics.check_events().map_err(|_| ProbeError::UnknownEvent)
}

impl fmt::Debug for Options<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("events", &self.events)
            .field("named_events", &self.named_events)
            .field("histograms", &self.shape.has_histograms)
            .field("slowest", &self.shape.slowest)
            .field("self_cost", &self.shape.has_self_cost)
            .field("timeline", &self.shape.timeline)
            .field("subtract_overhead", &self.shape.subtracts_overhead)
            .field("attach_on_first_hit", &self.attaches_on_first_hit)
            .field("fibers", &self.shape.has_fibers)
            .field("descriptors", &self.descriptors)
            .finish()
    }
}
