//! A time with its counts, and one call that had them.

use core::time::Duration;

use bareperf::{MAX_EVENTS, Status, Tid, Value};

use crate::Site;
use crate::clock::{Rate, Timebase};
use crate::store::Measurement;

/// What some work took: its wall-clock time, and each of the chosen events.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Cost {
    /// The wall-clock time.
    pub time: Duration,
    /// How far the time can be trusted. Each event has its own.
    pub status: Status,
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
        let time = Duration::from_nanos(rate.nanoseconds(ticks.number().unwrap_or(0)));
        Self { time, status: ticks.status(), events }
    }

    /// Each event's count, in the order of [`Report::events`](crate::Report::events).
    #[must_use]
    pub fn events(&self) -> &[Value] {
        &self.events
    }
}

/// One call of a site: one of its [slowest](crate::ScopeTotals::slowest), or one in a
/// [timeline](crate::Report::timeline).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Call {
    /// Where it was.
    pub site: &'static Site,
    /// The thread that made it.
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
            thread: call.thread,
            began: Duration::from_nanos(timebase.monotonic(call.began)),
            ended: Duration::from_nanos(timebase.monotonic(call.began.wrapping_add(call.ticks()))),
            tag: call.tag,
            cost: Cost::new(timebase.rate, (0..measures).map(|measure| call.get(measure))),
            is_out_of_order: call.is_out_of_order,
        }
    }
}
