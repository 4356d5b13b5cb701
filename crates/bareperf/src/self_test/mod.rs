//! Finding out whether the PMU tells the truth.

mod checks;
mod fault;
mod interrupts;

use core::fmt;
use core::time::Duration;

pub use fault::PmuFault;
use interrupts::Interrupts;

use crate::{Error, Event};

/// What this machine's PMU made of work whose counts are known.
///
/// A virtual machine may offer counters that stay at zero, count wrongly, or take microseconds to read. Nothing in the
/// kernel's interface shows that, so the only way to know is to try.
///
/// ```
/// match bareperf::SelfTest::run() {
///     Ok(test) if test.counts_are_right() => println!("{test}"),
///     Ok(test) => println!("do not trust hardware events here: {test}"),
///     Err(why) => println!("no hardware events: {why}"),
/// }
/// ```
#[derive(Clone, Debug)]
pub struct SelfTest {
    faults: heapless::Vec<PmuFault, 8>,
    read_time: Duration,
    interrupts: Interrupts,
}

impl SelfTest {
    /// Runs the test on the calling thread, which takes some tens of milliseconds.
    ///
    /// It counts a loop of known length, checks that cycles and branches move, holds a register against `read(2)` across a
    /// sleep, times a read, and takes some samples.
    ///
    /// # Errors
    /// If instructions cannot be counted at all, as on a machine with no PMU.
    pub fn run() -> Result<Self, Error> {
        let mut faults = heapless::Vec::new();
        let read_time = checks::run_all(&mut |fault| _ = faults.push(fault))?;
        let mut test = Self { faults, read_time, interrupts: Interrupts::Unknown };
        if test.counts_are_right() {
            test.interrupts = Interrupts::find()?;
        }
        Ok(test)
    }

    /// Whether counts can be trusted, even if reads are slow or sampling does not work. Printing the test tells all that it found.
    #[must_use]
    pub fn counts_are_right(&self) -> bool {
        !self.faults.iter().any(PmuFault::spoils_counts)
    }

    /// All that was wrong.
    #[must_use]
    #[doc(hidden)]
    pub fn faults(&self) -> &[PmuFault] {
        &self.faults
    }

    /// An event to subtract from `instructions:u`, on a CPU that counts one instruction too many for each interrupt. It was
    /// seen to account for all of the excess. `None` if there was no excess, or no such event.
    #[must_use]
    #[doc(hidden)]
    pub fn interrupt_event(&self) -> Option<Event> {
        match self.interrupts {
            Interrupts::CountedBy(config) => Some(Event::raw(config).user()),
            _ => None,
        }
    }
}

/// One line.
impl fmt::Display for SelfTest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.counts_are_right() {
            let nanoseconds = self.read_time.as_nanos();
            write!(f, "counts are right, a read takes {nanoseconds} ns, and {}", self.interrupts)?;
        } else {
            f.write_str("counts are wrong")?;
        }
        for fault in &self.faults {
            write!(f, "; {fault}")?;
        }
        Ok(())
    }
}
