//! Whether hardware events are to be believed.

use bareperf::metrics::{Metric, Metrics};
use bareperf::{NamedEvent, SelfTest};

#[derive(Debug)]
pub enum Pmu {
    /// It is not needed, or not there. Opening an event will then tell why.
    Untested,
    Sound {
        /// The raw number of an event to subtract from instructions.
        interrupts: Option<u16>,
    },
    Lying,
}

fn is_counted_by_hardware(event: &NamedEvent) -> bool {
    event.probe().is_none() && event.event().is_counted_by_hardware()
}

impl Pmu {
    /// Runs the self-test if any of the events needs it, and notes what it found.
    pub fn tested_for(events: &[NamedEvent], metrics: &Metrics, notes: &mut Vec<String>) -> Self {
        if !events.iter().any(is_counted_by_hardware)
            && !metrics.iter().any(|metric| metric.needs_hardware())
        {
            return Self::Untested;
        }
        let Ok(test) = SelfTest::run() else { return Self::Untested };
        notes.push(format!("the PMU's self-test: {test}"));
        let interrupts =
            test.interrupt_event().and_then(|event| event.attr().config.try_into().ok());
        if test.counts_are_right() { Self::Sound { interrupts } } else { Self::Lying }
    }

    pub fn obstacle_to(&self, event: &NamedEvent) -> Option<String> {
        if is_counted_by_hardware(event) { self.obstacle() } else { None }
    }

    pub fn obstacle_to_metric(&self, metric: Metric<'_>) -> Option<String> {
        if metric.needs_hardware() { self.obstacle() } else { None }
    }

    fn obstacle(&self) -> Option<String> {
        matches!(self, Self::Lying).then(|| "the PMU failed its self-test".into())
    }
}
