//! One thread's counters for the chosen events.

use core::cell::Cell;
use core::sync::atomic::AtomicU64;

use bareperf::{
    Count, Error, ErrorKind, Event, MultiplexedCounters, NamedEvent, ThreadCounters, Times, Value,
};

use bareperf_linux::PagesView;

use crate::MAX_EVENTS;
use crate::slot::Slot;
use crate::sums::add_alone;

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

/// How a scope's first read went. The raw counts are in its slot.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Begin {
    Unread,
    InSlot,
    Multiplexed([Times; MAX_EVENTS]),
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

    /// The number of chosen events and their pages, if the fast read can read them all.
    pub(crate) fn in_registers(&self) -> Option<(usize, PagesView)> {
        let pages = match &self.counters {
            Counters::None => PagesView::empty(),
            Counters::Pinned(counters) => counters.fast_pages()?,
            Counters::Multiplexed(_) => return None,
        };
        self.unavailable.is_empty().then_some((self.positions.len(), pages))
    }

    pub(crate) fn begin(&self, slot: &Slot) -> Begin {
        let begun = match &self.counters {
            Counters::None => Ok(Begin::Unread),
            Counters::Pinned(counters) => counters.read_raw().map(|counts| {
                slot.set_begin(&counts);
                Begin::InSlot
            }),
            Counters::Multiplexed(counters) => counters.read().map(|counts| {
                slot.begin.iter().zip(&counts).for_each(|(begin, count)| begin.set(count.raw()));
                Begin::Multiplexed(core::array::from_fn(|event| {
                    counts.get(event).map_or(Times::ZERO, Count::times)
                }))
            }),
        };
        begun.unwrap_or(Begin::Unread)
    }

    /// Adds what was counted since `begin`, and notes what was not.
    pub(crate) fn end(&self, begin: &Begin, slot: &Slot) {
        let mut values = [Value::NotCounted; MAX_EVENTS];
        let stretches = values.iter_mut().zip(slot.begin.iter().map(Cell::get));
        match (&self.counters, begin) {
            (Counters::Pinned(counters), Begin::InSlot) => {
                for ((value, begin), end) in stretches.zip(counters.read_raw().iter().flatten()) {
                    *value = Value::Exact(end.wrapping_sub(begin));
                }
            }
            (Counters::Multiplexed(counters), Begin::Multiplexed(times)) => {
                let begins = stretches.zip(times).zip(counters.events());
                for ((((value, raw), times), event), end) in
                    begins.zip(counters.read().iter().flatten())
                {
                    *value = (*end - Count::new(event, raw, *times)).value();
                }
            }
            _ => {}
        }
        let unavailable =
            self.unavailable.iter().map(|(position, _)| (position, Value::NotCounted));
        for (position, value) in self.positions.iter().zip(values).chain(unavailable) {
            let add = |sums: &[AtomicU64], amount: u64| {
                sums.get(*position).map_or((), |sum| add_alone(sum, amount))
            };
            let (Value::Exact(count) | Value::Scaled(count)) = value else {
                add(&slot.sums.missed, 1);
                continue;
            };
            add(&slot.sums.events, count);
            add(&slot.sums.counted, 1);
            add(&slot.sums.scaled, matches!(value, Value::Scaled(_)).into());
        }
    }
}
