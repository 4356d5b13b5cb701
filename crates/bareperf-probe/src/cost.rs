//! A time with its counts, and one call that had them.

use core::fmt;
use core::time::Duration;

use bareperf::__private::ShownName;
use bareperf::{MAX_EVENTS, Status, Tid, Value};

use crate::clock::{Rate, Timebase};
use crate::report::on_one_line;
use crate::setup::SHARED;
use crate::store::Measurement;
use crate::{CallKind, Site};

/// What some work took: its wall-clock time, and each of the chosen events.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Cost {
    /// The wall-clock time. For a task, that is the time in its polls.
    pub time: Duration,
    /// How far the time can be trusted. Each event has its own.
    pub status: Status,
    /// How often a task was polled, or a span or a fiber had a turn. 0 for anything else.
    pub polls: u64,
    /// The longest of those.
    pub longest_poll: Duration,
    /// How long a task lived outside its polls, from its creation to its end.
    pub waiting: Duration,
    events: heapless::Vec<Value, MAX_EVENTS>,
}

impl Cost {
    /// From the time in ticks, and then each event.
    pub(crate) fn new(rate: Rate, mut measures: impl Iterator<Item = Value>) -> Self {
        let ticks = measures.next().unwrap_or(Value::NotCounted);
        let mut events = heapless::Vec::new();
        for value in measures {
            let _ = events.push(value);
        }
        Self {
            time: rate.duration(ticks.number().unwrap_or(0)),
            status: ticks.status(),
            polls: 0,
            longest_poll: Duration::ZERO,
            waiting: Duration::ZERO,
            events,
        }
    }

    pub(crate) fn of_call(call: &Measurement, measures: usize, rate: Rate) -> Self {
        Self {
            polls: call.polls,
            longest_poll: rate.duration(call.longest_poll),
            waiting: rate.duration(call.waiting),
            ..Self::new(rate, (0..measures).map(|measure| call.get(measure)))
        }
    }

    /// For work that ran while the probes did not.
    pub(crate) fn not_counted() -> Self {
        Self::new(Rate::ONE, core::iter::empty())
    }

    /// How long a task lived: its [`time`](Self::time) and its [`waiting`](Self::waiting). For a request, this is its latency.
    #[must_use]
    pub fn lifetime(&self) -> Duration {
        self.time.saturating_add(self.waiting)
    }

    /// Each event's count, in the order of [`Report::events`](crate::Report::events).
    #[must_use]
    pub fn events(&self) -> &[Value] {
        &self.events
    }
}

/// One line, such as `1.2ms in 3 polls (longest 1ms, waiting 40ms), cycles 3100000, page-faults 2`.
impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status {
            Status::NotCounted => f.write_str("time not counted")?,
            Status::Exact => write!(f, "{:?}", self.time)?,
            status => write!(f, "{:?} ({status})", self.time)?,
        }
        if self.polls != 0 {
            let plural = if self.polls == 1 { "" } else { "s" };
            write!(
                f,
                " in {} poll{plural} (longest {:?}, waiting {:?})",
                self.polls, self.longest_poll, self.waiting
            )?;
        }
        let Some(shared) = SHARED.get() else { return Ok(()) };
        for (position, (event, value)) in shared.events.iter().zip(&self.events).enumerate() {
            let name = ShownName {
                name: event.name(),
                is_narrowed: shared.findings.is_narrowed(position),
            };
            write!(f, ", {} {value}", on_one_line(name))?;
        }
        Ok(())
    }
}

/// One call of a site: one of its [slowest](crate::ScopeTotals::slowest), or one in a
/// [timeline](crate::Report::timeline).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Call {
    /// Where it was.
    pub site: &'static Site,
    /// Whether it is a scope, a whole task, or one poll of a task.
    pub kind: CallKind,
    /// With a timeline, a number that a task shares with its polls.
    pub task: Option<u64>,
    /// The thread that made it. For a whole task, the one on which it ended.
    pub thread: Tid,
    /// When it began, by the clock of [`now`](crate::now).
    pub began: Duration,
    /// The number that it was given, if any.
    pub tag: Option<u64>,
    /// What it took, with all that was inside it.
    pub cost: Cost,
    /// Whether it [ended out of order](crate::ScopeTotals::out_of_order).
    pub is_out_of_order: bool,
    /// By the same arithmetic as `began`, so that calls which nest are seen to.
    pub(crate) ended: Duration,
    pub(crate) is_split: bool,
}

impl Call {
    pub(crate) fn new(
        site: &'static Site,
        call: &Measurement,
        measures: usize,
        timebase: &Timebase,
    ) -> Self {
        Self {
            site,
            kind: call.kind,
            task: Some(call.task).filter(|task| *task != 0),
            is_split: call.is_split,
            thread: call.thread,
            began: Duration::from_nanos(timebase.monotonic(call.began)),
            ended: Duration::from_nanos(
                timebase
                    .monotonic(call.began.wrapping_add(call.ticks()).wrapping_add(call.waiting)),
            ),
            tag: call.tag,
            cost: Cost::of_call(call, measures, timebase.rate),
            is_out_of_order: call.is_out_of_order,
        }
    }
}
