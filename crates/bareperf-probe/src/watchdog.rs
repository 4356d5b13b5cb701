//! Telling where a task got stuck.

use core::fmt;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU64};
use core::time::Duration;

use bareperf::current_tid;

use crate::Entry;
use crate::entry_cell::EntryCell;
use crate::gate::Gate;

#[derive(Debug)]
struct State {
    timeout: Duration,
    status: EntryCell,
    last_ticket: AtomicU64,
    reported_ticket: AtomicU64,
    is_shut_down: AtomicBool,
}

/// Reports a task's last status, once, when it sets no new one in time.
///
/// The first status arms it. Without std, call [`poll`](Self::poll) now and then; with std,
/// `WatchdogThread` does that.
///
/// ```
/// use std::time::Duration;
/// use bareperf_probe::{Watchdog, now};
///
/// static WATCHDOG: Watchdog = Watchdog::new();
///
/// WATCHDOG.set_status("waiting for the disk");
/// assert!(WATCHDOG.poll(now()).is_none());
/// if let Some(stall) = WATCHDOG.poll(now() + Duration::from_secs(11)) {
///     assert_eq!(stall.status.text(), "waiting for the disk");
/// }
/// ```
#[derive(Debug)]
pub struct Watchdog(Gate<State>);

/// A task that has been silent too long.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stall {
    /// Its last status.
    pub status: Entry,
    /// The time since.
    pub silence: Duration,
}

impl fmt::Display for Stall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "thread {} has been silent for {:.1?}, since: {}",
            self.status.thread, self.silence, self.status
        )
    }
}

impl Watchdog {
    /// A watchdog with a timeout of 10 seconds.
    #[must_use]
    pub const fn new() -> Self {
        Self::with_timeout(Duration::from_secs(10))
    }

    /// A watchdog with this timeout.
    #[must_use]
    pub const fn with_timeout(timeout: Duration) -> Self {
        let last_ticket = AtomicU64::new(0);
        let reported_ticket = AtomicU64::new(0);
        Self(Gate::new(State {
            timeout,
            status: EntryCell::new(),
            last_ticket,
            reported_ticket,
            is_shut_down: AtomicBool::new(false),
        }))
    }

    /// Says what the task is doing, and starts the timeout again.
    #[inline]
    pub fn set_status(&self, status: impl fmt::Display) {
        if let Some(state) = self.running() {
            let entry = Entry::new(current_tid(), status);
            state.status.write(state.last_ticket.fetch_add(1, Relaxed).wrapping_add(1), &entry);
        }
    }

    /// The stall, if the timeout has run out by `now` and no call has returned this one yet.
    /// [`now`](crate::now) gives that time.
    #[must_use]
    pub fn poll(&self, now: Duration) -> Option<Stall> {
        let state = self.running()?;
        let (ticket, status) = state.status.read()?;
        // Subtracting durations would link in a panic.
        let silence_ns = now.as_nanos().checked_sub(status.time.as_nanos())?;
        let silence = Duration::from_nanos(silence_ns.try_into().unwrap_or(u64::MAX));
        (silence >= state.timeout && state.reported_ticket.fetch_max(ticket, Relaxed) < ticket)
            .then_some(Stall { status, silence })
    }

    /// Ends all reports, for good. A second call does nothing.
    pub fn shut_down(&self) {
        if let Some(state) = self.0.open() {
            state.is_shut_down.store(true, Relaxed);
        }
    }

    /// How long a poller may sleep and miss nothing. `None` after shut-down.
    #[cfg(feature = "std")]
    pub(crate) fn time_to_next_poll(&self, now: Duration) -> Option<Duration> {
        let state = self.running()?;
        let armed =
            state.status.read().filter(|(ticket, _)| *ticket > state.reported_ticket.load(Relaxed));
        Some(armed.map_or(state.timeout, |(_, status)| {
            status.time.saturating_add(state.timeout).saturating_sub(now)
        }))
    }

    #[inline]
    fn running(&self) -> Option<&State> {
        self.0.open().filter(|state| !state.is_shut_down.load(Relaxed))
    }
}

impl Default for Watchdog {
    fn default() -> Self {
        Self::new()
    }
}
