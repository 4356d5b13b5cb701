//! One thread's counters for the chosen events.

use core::sync::atomic::AtomicU64;

use bareperf::{
    Count, Error, ErrorKind, Event, MultiplexedCounters, NamedEvent, ThreadCounters, Times, Value,
};
use bareperf_linux::arch::add_from_one_thread as add;

use crate::MAX_EVENTS;
use crate::block::Sums;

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
    pub(crate) unavailable: heapless::Vec<(usize, Error), MAX_EVENTS>,
}

/// The counters at the start of a scope.
#[derive(Debug)]
pub(crate) enum Begin {
    Unread,
    Whole([u64; MAX_EVENTS]),
    Timed([(u64, Times); MAX_EVENTS]),
}

impl ThreadEvents {
    pub(crate) const fn none() -> Self {
        Self {
            counters: Counters::None,
            positions: heapless::Vec::new(),
            unavailable: heapless::Vec::new(),
        }
    }

    /// Leaves out each event that cannot open, and multiplexes if the rest do not fit together.
    pub(crate) fn open(chosen: &[NamedEvent]) -> Self {
        let mut events = Self::none();
        loop {
            let mut wanted = heapless::Vec::<&NamedEvent, MAX_EVENTS>::new();
            events.positions.clear();
            for (position, event) in chosen.iter().enumerate() {
                if events.unavailable.iter().all(|(failed, _)| *failed != position)
                    && wanted.push(event).is_ok()
                {
                    let _ = events.positions.push(position);
                }
            }
            let Some(&first) = events.positions.first() else { return events };
            let opened =
                ThreadCounters::open(wanted.as_slice()).map(Counters::Pinned).or_else(|error| {
                    match error.kind() {
                        ErrorKind::NoCounter | ErrorKind::InvalidInput => {
                            MultiplexedCounters::open(wanted.as_slice()).map(Counters::Multiplexed)
                        }
                        _ => Err(error),
                    }
                });
            match opened {
                Ok(counters) => return Self { counters, ..events },
                Err(error) => {
                    let culprit = error
                        .event_index()
                        .and_then(|index| events.positions.get(index))
                        .map_or(first, |position| *position);
                    let _ = events.unavailable.push((culprit, error));
                }
            }
        }
    }

    /// A bit for each chosen event that was narrowed to user space.
    pub(crate) fn narrowed(&self) -> u8 {
        let opened: &[Event] = match &self.counters {
            Counters::None => &[],
            Counters::Pinned(counters) => counters.events(),
            Counters::Multiplexed(counters) => counters.events(),
        };
        opened
            .iter()
            .zip(&self.positions)
            .filter(|(event, _)| event.is_narrowed())
            .fold(0, |bits, (_, position)| bits | 1 << (position % 8))
    }

    #[inline(always)]
    pub(crate) fn begin(&self, begin: &mut Begin) {
        match &self.counters {
            Counters::None => {}
            Counters::Pinned(counters) => {
                if let Ok(counts) = &counters.read_raw() {
                    *begin = Begin::Whole(first(counts, |count| *count));
                }
            }
            Counters::Multiplexed(counters) => *begin = begin_multiplexed(counters),
        }
    }

    /// Adds what was counted since `begin`, and notes what was not.
    #[inline(always)]
    pub(crate) fn end(&self, begin: &Begin, sums: &Sums<AtomicU64>) {
        let add_at = |sums: &[AtomicU64], position: usize, amount: u64| {
            sums.get(position).map_or((), |sum| add(sum, amount))
        };
        let mut note = |position: usize, value: Value| {
            let (Value::Exact(count) | Value::Scaled(count)) = value else {
                return add_at(&sums.missed, position, 1);
            };
            add_at(&sums.events, position, count);
            add_at(&sums.counted, position, 1);
            if matches!(value, Value::Scaled(_)) {
                add_at(&sums.scaled, position, 1);
            }
        };
        let was_read = match (&self.counters, begin) {
            (Counters::Pinned(counters), Begin::Whole(begin)) => {
                counters.read_raw().as_ref().is_ok_and(|end| {
                    let counts = end
                        .iter()
                        .zip(begin)
                        .map(|(end, begin)| Value::Exact(end.wrapping_sub(*begin)));
                    self.positions
                        .iter()
                        .zip(counts)
                        .for_each(|(position, count)| note(*position, count));
                    true
                })
            }
            (Counters::Multiplexed(counters), Begin::Timed(begin)) => {
                self.end_multiplexed(counters, begin, &mut note)
            }
            _ => false,
        };
        self.positions
            .iter()
            .filter(|_| !was_read)
            .for_each(|position| note(*position, Value::NotCounted));
        self.unavailable.iter().for_each(|(position, _)| note(*position, Value::NotCounted));
    }

    #[inline(never)]
    fn end_multiplexed(
        &self,
        counters: &MultiplexedCounters,
        begin: &[(u64, Times)],
        note: &mut dyn FnMut(usize, Value),
    ) -> bool {
        let Ok(end) = counters.read() else { return false };
        for ((end, (raw, times)), (event, position)) in
            end.iter().zip(begin).zip(counters.events().iter().zip(&self.positions))
        {
            note(*position, (*end - Count::new(event, *raw, *times)).value());
        }
        true
    }
}

#[inline(never)]
fn begin_multiplexed(counters: &MultiplexedCounters) -> Begin {
    let times = |count: &Count| Times {
        enabled: count.time_enabled().as_nanos() as u64,
        running: count.time_running().as_nanos() as u64,
    };
    counters.read().map_or(Begin::Unread, |counts| {
        Begin::Timed(first(&counts, |count| (count.raw(), times(count))))
    })
}

#[inline(always)]
fn first<T, U: Default>(items: &[T], convert: impl Fn(&T) -> U) -> [U; MAX_EVENTS] {
    core::array::from_fn(|index| items.get(index).map(&convert).unwrap_or_default())
}
