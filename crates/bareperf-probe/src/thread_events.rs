//! One thread's counters for the chosen events.

use bareperf::{
    Count, Error, ErrorKind, Event, MAX_EVENTS, MultiplexedCounters, NamedEvent, ThreadCounters,
    Times, Value,
};
use bareperf_linux::PagesView;

use crate::findings::Findings;
use crate::store::Measures;

#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "there is no heap to box them on")]
enum Counters {
    None,
    Pinned(ThreadCounters),
    Multiplexed(MultiplexedCounters),
}

/// Those of the chosen events that this thread could open.
#[derive(Debug)]
pub(crate) struct ThreadEvents {
    counters: Counters,
    /// Each open event's position among the chosen.
    positions: heapless::Vec<usize, MAX_EVENTS>,
    /// The position of each other one, and why.
    unavailable: heapless::Vec<(usize, Error), MAX_EVENTS>,
}

/// One event at one moment. Only one that is multiplexed has times.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EventReading {
    pub(crate) raw: u64,
    pub(crate) times: Times,
}

impl ThreadEvents {
    const fn none() -> Self {
        Self {
            counters: Counters::None,
            positions: heapless::Vec::new(),
            unavailable: heapless::Vec::new(),
        }
    }

    /// For a thread that may open none of this many events.
    pub(crate) fn refused(events: usize, why: Error) -> Self {
        let mut refused = Self::none();
        for position in 0..events {
            let _ = refused.unavailable.push((position, why));
        }
        refused
    }

    /// Leaves out each event that cannot open, and multiplexes if the rest do not fit together.
    pub(crate) fn open(chosen: &[NamedEvent]) -> Self {
        let mut events = Self::none();
        loop {
            let mut wanted = heapless::Vec::<&NamedEvent, MAX_EVENTS>::new();
            events.positions.clear();
            for (position, event) in chosen.iter().enumerate() {
                if events.unavailable(position).is_none() && wanted.push(event).is_ok() {
                    let _ = events.positions.push(position);
                }
            }
            let Some(&first) = events.positions.first() else { return events };
            match Counters::open(&wanted) {
                Ok(counters) => return Self { counters, ..events },
                Err(error) => {
                    let culprit = error.event_index().and_then(|index| events.positions.get(index));
                    let _ = events.unavailable.push((culprit.copied().unwrap_or(first), error));
                }
            }
        }
    }

    pub(crate) fn unavailable(&self, event: usize) -> Option<Error> {
        self.unavailable.iter().find(|(position, _)| *position == event).map(|(_, why)| *why)
    }

    pub(crate) fn is_multiplexed(&self) -> bool {
        matches!(self.counters, Counters::Multiplexed(_))
    }

    /// The events whose raw counts leave out some of this thread's work, or all of it.
    pub(crate) fn not_always_counted(&self) -> Measures {
        let multiplexed = self.positions.iter().filter(|_| self.is_multiplexed());
        let mut measures = Measures::NONE;
        for position in self.unavailable.iter().map(|(position, _)| position).chain(multiplexed) {
            measures.set(1 + position, true);
        }
        measures
    }

    pub(crate) fn descriptors(&self) -> usize {
        match &self.counters {
            Counters::None => 0,
            Counters::Pinned(counters) => counters.descriptors_held(),
            Counters::Multiplexed(counters) => counters.descriptors_held(),
        }
    }

    /// Notes which events did not open, and which were narrowed to user space.
    pub(crate) fn tell(&self, findings: &Findings) {
        for (position, why) in &self.unavailable {
            findings.note_unopened(*position, *why);
        }
        let opened: &[Event] = match &self.counters {
            Counters::None => &[],
            Counters::Pinned(counters) => counters.events(),
            Counters::Multiplexed(counters) => counters.events(),
        };
        for (event, position) in opened.iter().zip(&self.positions) {
            if event.is_narrowed() {
                findings.note_narrowed(*position);
            }
        }
    }

    /// Their pages, if the fast read can read all the chosen events.
    pub(crate) fn in_registers(&self) -> Option<PagesView> {
        match &self.counters {
            _ if !self.unavailable.is_empty() => None,
            Counters::None => Some(PagesView::empty()),
            Counters::Pinned(counters) => counters.fast_pages(),
            Counters::Multiplexed(_) => None,
        }
    }

    /// The counters, if they are one pinned group of all the chosen events.
    #[inline(always)]
    pub(crate) fn whole_group(&self) -> Option<&ThreadCounters> {
        match &self.counters {
            Counters::Pinned(counters) if self.unavailable.is_empty() => Some(counters),
            _ => None,
        }
    }

    /// Calls `visit` with each open event's position and reading. If that fails, it notes why.
    #[inline(always)]
    pub(crate) fn read(
        &self,
        findings: &Findings,
        mut visit: impl FnMut(usize, EventReading),
    ) -> bool {
        let read = match &self.counters {
            Counters::None => Ok(()),
            Counters::Pinned(counters) => {
                let mut counts = [0; MAX_EVENTS];
                let counts = counts.get_mut(..self.positions.len()).unwrap_or_default();
                counters.read_into(counts).map(|()| {
                    for (position, raw) in self.positions.iter().zip(counts) {
                        visit(*position, EventReading { raw: *raw, times: Times::ZERO });
                    }
                })
            }
            Counters::Multiplexed(counters) => self.read_multiplexed(counters, &mut visit),
        };
        if let Err(why) = read {
            for position in &self.positions {
                findings.note_missed(*position, why);
            }
        }
        read.is_ok()
    }

    /// Kept apart, so that only the threads that need it give it room on their stacks.
    #[inline(never)]
    fn read_multiplexed(
        &self,
        counters: &MultiplexedCounters,
        visit: &mut dyn FnMut(usize, EventReading),
    ) -> Result<(), Error> {
        for (position, count) in self.positions.iter().zip(&counters.read()?) {
            visit(*position, EventReading { raw: count.raw(), times: count.times() });
        }
        Ok(())
    }

    /// What an event counted between two readings.
    #[inline(always)]
    pub(crate) fn between(&self, begin: EventReading, end: EventReading) -> Value {
        if self.is_multiplexed() {
            let count =
                |reading: EventReading| Count::new(&Event::DUMMY, reading.raw, reading.times);
            (count(end) - count(begin)).value()
        } else {
            Value::Exact(end.raw.wrapping_sub(begin.raw))
        }
    }
}

impl Counters {
    fn open(events: &[&NamedEvent]) -> Result<Self, Error> {
        match ThreadCounters::open(events) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NoCounter | ErrorKind::InvalidInput) =>
            {
                MultiplexedCounters::open(events).map(Self::Multiplexed)
            }
            pinned => pinned.map(Self::Pinned),
        }
    }
}
