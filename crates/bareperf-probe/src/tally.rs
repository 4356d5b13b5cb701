//! A counter that any thread may raise and lower.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::time::Duration;

use crate::clock::now_ns;
use crate::gate::Gate;
use crate::sync::{AtomicI64, AtomicU64, NAME_WORDS};
use crate::text::Text;

#[derive(Debug)]
struct State {
    increments: AtomicU64,
    decrements: AtomicU64,
    level: AtomicI64,
    peak: AtomicI64,
    /// When it was created or last reset; 0 until then.
    since_ns: AtomicU64,
}

/// One counter of a [`Tallies`](crate::Tallies) registry. It has a cache line to itself.
#[derive(Debug)]
#[cfg_attr(feature = "enabled", repr(align(64)))]
pub struct Tally(Gate<State>);

impl Tally {
    pub(crate) const fn new() -> Self {
        let increments = AtomicU64::new(0);
        let decrements = AtomicU64::new(0);
        let since_ns = AtomicU64::new(0);
        Self(Gate::new(State {
            increments,
            decrements,
            level: AtomicI64::new(0),
            peak: AtomicI64::new(0),
            since_ns,
        }))
    }

    /// Adds 1.
    #[inline]
    pub fn increment(&self) {
        self.add(1);
    }

    /// Takes 1 away. The level may fall below zero.
    #[inline]
    pub fn decrement(&self) {
        self.subtract(1);
    }

    /// Adds that many.
    #[inline]
    pub fn add(&self, amount: u64) {
        let Some(state) = self.0.open() else { return };
        state.increments.fetch_add(amount, Relaxed);
        // Either this sees a reset's new peak, or the reset sees this level.
        let level =
            state.level.fetch_add(amount.cast_signed(), SeqCst).wrapping_add_unsigned(amount);
        if level > state.peak.load(SeqCst) {
            state.peak.fetch_max(level, SeqCst);
        }
    }

    /// Takes that many away.
    #[inline]
    pub fn subtract(&self, amount: u64) {
        let Some(state) = self.0.open() else { return };
        state.decrements.fetch_add(amount, Relaxed);
        state.level.fetch_sub(amount.cast_signed(), SeqCst);
    }

    pub(crate) fn start_clock(&self) {
        if let Some(state) = self.0.open().filter(|state| state.since_ns.load(Relaxed) == 0) {
            let _ = state.since_ns.compare_exchange(0, now_ns(), Relaxed, Relaxed);
        }
    }

    pub(crate) fn snapshot(&self, name: Text<NAME_WORDS>, reset: bool) -> Option<TallySnapshot> {
        let state = self.0.open()?;
        let now = now_ns();
        let take = |word: &AtomicU64, next: u64| {
            if reset { word.swap(next, Relaxed) } else { word.load(Relaxed) }
        };
        let increments = take(&state.increments, 0);
        let decrements = take(&state.decrements, 0);
        let elapsed = Duration::from_nanos(now.saturating_sub(take(&state.since_ns, now)));
        let peak = if reset { state.peak.swap(i64::MIN, SeqCst) } else { state.peak.load(SeqCst) };
        let level = state.level.load(SeqCst);
        if reset {
            state.peak.fetch_max(level, SeqCst);
        }
        Some(TallySnapshot { name, increments, decrements, level, peak: peak.max(level), elapsed })
    }
}

/// A [`Tally`] at one moment. All but the level are since its creation or last reset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TallySnapshot {
    name: Text<NAME_WORDS>,
    /// The total added.
    pub increments: u64,
    /// The total taken away.
    pub decrements: u64,
    /// All ever added, less all ever taken away.
    pub level: i64,
    /// The highest level.
    pub peak: i64,
    /// The wall-clock time that the totals cover.
    pub elapsed: Duration,
}

impl TallySnapshot {
    /// The tally's name.
    #[must_use]
    pub fn name(&self) -> &str {
        self.name.as_str()
    }

    /// Increments a second. `None` if no time has passed.
    #[must_use]
    pub fn increment_rate(&self) -> Option<f64> {
        self.rate(self.increments)
    }

    /// Decrements a second. `None` if no time has passed.
    #[must_use]
    pub fn decrement_rate(&self) -> Option<f64> {
        self.rate(self.decrements)
    }

    fn rate(&self, total: u64) -> Option<f64> {
        (!self.elapsed.is_zero()).then(|| total as f64 / self.elapsed.as_secs_f64())
    }
}
