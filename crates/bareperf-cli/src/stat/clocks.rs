//! The times that perf lists as events, though no counter has them.

use anyhow::Result;
use bareperf::__private::modifiers_of;
use bareperf::NamedEvent;
use bareperf::metrics::__private::{DURATION, Plan};

use crate::catalog::Catalog;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    Elapsed,
    User,
    System,
}

impl Clock {
    pub fn name(self) -> &'static str {
        match self {
            Self::Elapsed => DURATION,
            Self::User => "user_time",
            Self::System => "system_time",
        }
    }

    /// perf adds `:u` to these too, where it narrows the other events.
    fn named(text: &str) -> Option<Self> {
        let text = text.trim();
        let modifiers = modifiers_of(text).unwrap_or_default();
        let name = text.strip_suffix(modifiers)?.trim_end_matches(':');
        [Self::Elapsed, Self::User, Self::System]
            .into_iter()
            .find(|clock| name.eq_ignore_ascii_case(clock.name()))
    }
}

/// A clock that is to have a row.
#[derive(Clone, Copy, Debug)]
pub struct ClockRow {
    pub clock: Clock,
    /// How many events come before it.
    pub position: usize,
}

/// Adds a list's events to `events`, and returns its clocks.
pub fn resolve(
    list: &str,
    catalog: &Catalog<'_>,
    plan: &Plan,
    events: &mut Vec<NamedEvent>,
) -> Result<Vec<ClockRow>> {
    let items: Vec<&str> = if list.is_empty() { Vec::new() } else { list.split(',').collect() };
    let mut rows = Vec::new();
    for stretch in items.split_inclusive(|item| Clock::named(item).is_some()) {
        let clock = stretch.last().copied().and_then(Clock::named);
        let names = &stretch[..stretch.len() - usize::from(clock.is_some())];
        if !names.is_empty() {
            events.extend_from_slice(&catalog.resolve(&names.join(","))?);
        }
        rows.extend(clock.map(|clock| ClockRow { clock, position: events.len() }));
    }
    // So that the saved output has all that its metrics need.
    let mut needed = plan.metrics().iter().flat_map(|metric| metric.events());
    if needed.any(|event| event.eq_ignore_ascii_case(DURATION))
        && rows.iter().all(|row| row.clock != Clock::Elapsed)
    {
        rows.push(ClockRow { clock: Clock::Elapsed, position: events.len() });
    }
    Ok(rows)
}
