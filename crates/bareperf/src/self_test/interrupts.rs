//! Many x86 CPUs count the return from each interrupt as an instruction of user space.
//!
//! Some have an event for interrupts, which mends that. Its number differs, and not every CPU that lists it counts it, so each
//! candidate is tried on a loop of known length.

use core::fmt;
use core::time::Duration;

use bareperf_linux::arch;

use super::checks::{INSTRUCTIONS, count_loop, least_for_loop, now};
use crate::{Error, Event, ThreadCounters};

/// Long enough for a timer tick at the lowest rate that Linux is built with.
const WATCH: Duration = Duration::from_millis(12);
const TURNS: u32 = 500_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Interrupts {
    Unknown,
    AddNothing,
    /// The raw number of an event.
    CountedBy(u64),
    Uncounted,
}

/// What some loops showed.
#[derive(Debug, Default)]
struct Evidence {
    with_excess: u32,
    explained: u32,
    unexplained: u32,
}

impl Evidence {
    fn add(&mut self, excess: u64, interrupts: u64) {
        self.with_excess += u32::from(excess != 0);
        if excess != interrupts {
            self.unexplained += 1;
        } else if excess != 0 {
            self.explained += 1;
        }
    }

    fn supports_the_event(&self) -> bool {
        self.explained > 0 && self.unexplained == 0
    }

    /// The second event, if there is one, is to count interrupts.
    fn gather(events: &[Event]) -> Result<Self, Error> {
        let counters = ThreadCounters::open(events)?.fenced();
        let first = |counts: &[u64]| counts.first().copied().unwrap_or(0);
        let undisturbed = first(&least_for_loop(&counters, 1)?)
            .saturating_add(u64::from(TURNS - 1) * arch::INSTRUCTIONS_PER_TURN);
        let mut evidence = Self::default();
        let start = now();
        while now().saturating_sub(start) < WATCH {
            let counts = count_loop(&counters, TURNS)?;
            evidence.add(first(&counts).abs_diff(undisturbed), counts.get(1).copied().unwrap_or(0));
        }
        Ok(evidence)
    }
}

impl Interrupts {
    pub(super) fn find() -> Result<Self, Error> {
        if Evidence::gather(&[INSTRUCTIONS])?.with_excess == 0 {
            return Ok(Self::AddNothing);
        }
        let counts_them = |config: &u64| {
            Evidence::gather(&[INSTRUCTIONS, Event::raw(*config).user()])
                .is_ok_and(|evidence| evidence.supports_the_event())
        };
        let found = arch::INTERRUPT_EVENTS.iter().copied().find(counts_them);
        Ok(found.map_or(Self::Uncounted, Self::CountedBy))
    }
}

impl fmt::Display for Interrupts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown => f.write_str("interrupts were not looked at"),
            Self::AddNothing => f.write_str("interrupts added no instructions"),
            Self::CountedBy(config) => {
                write!(f, "the instructions that interrupts add are counted by r{config:04x}")
            }
            Self::Uncounted => {
                f.write_str("interrupts add instructions that no event accounts for")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_must_explain_every_excess_and_invent_none() {
        let supports = |loops: &[(u64, u64)]| {
            let mut evidence = Evidence::default();
            for (excess, interrupts) in loops {
                evidence.add(*excess, *interrupts);
            }
            evidence.supports_the_event()
        };
        assert!(supports(&[(0, 0), (1, 1), (2, 2)]));
        assert!(!supports(&[(0, 0), (0, 0)]), "no interrupt came");
        assert!(!supports(&[(1, 1), (1, 0)]), "it misses some");
        assert!(!supports(&[(1, 1), (0, 7)]), "it counts something else too");
    }
}
