//! Noticing that the kernel stopped counting the command.
//!
//! It does so, with no error, when a process runs a set-user-id program or one that it may not read.

use std::time::Duration;

use bareperf::{ErrorKind, Event, Fixed, Group};

use super::counters::{COMMAND, Failure, Measurement};
use crate::sys::children_cpu_time;

const CAUSE: &str = "the kernel stops counting at a set-user-id or unreadable program";

/// Starting and ending a process takes CPU time that is never counted.
const SLACK: Duration = Duration::from_millis(20);

/// Events of the command that are not reported, and what to compare them with.
pub struct Witness {
    group: Group<Fixed<2>>,
    cpu_time_before: Duration,
}

impl Witness {
    pub fn new() -> Option<Self> {
        let group = Group::open([Event::PAGE_FAULTS.user(), Event::TASK_CLOCK], COMMAND).ok()?;
        Some(Self { group, cpu_time_before: children_cpu_time() })
    }

    /// Withdraws the counts or marks them as too low, if the command was lost.
    pub fn check(&self, measurements: &mut [Measurement], has_ended: bool) {
        let Ok([faults, nanoseconds]) =
            self.group.read().map(|counts| counts.map(|count| count.raw()))
        else {
            return;
        };
        let (counted, used) = (
            Duration::from_nanos(nanoseconds),
            children_cpu_time().saturating_sub(self.cpu_time_before),
        );
        let rows = measurements.iter_mut().filter(|row| row.counts.is_ok());
        // No program gets through its first instruction without a fault.
        let shortfall = match (faults, has_ended) {
            (0, true) => {
                let reason = format!("{CAUSE}; run as root");
                let failure = Failure { kind: ErrorKind::PermissionDenied, reason };
                return rows.for_each(|row| row.counts = Err(failure.clone()));
            }
            (0, false) => format!("nothing of the command has been counted yet; {CAUSE}"),
            (_, true) if used > 2 * counted + SLACK => {
                format!("only {counted:.1?} of {used:.1?} on a CPU were counted; {CAUSE}")
            }
            _ => return,
        };
        rows.for_each(|row| row.shortfall = Some(shortfall.clone()));
    }
}
