//! Showing counts and throughput in an event's own unit.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use bareperf::__private::ShownName;
use bareperf::{Event, Unit};
use criterion::Throughput;
use criterion::measurement::ValueFormatter;

const PREFIXES: [(f64, &str); 4] = [(1.0, ""), (1e3, "K"), (1e6, "M"), (1e9, "G")];
const TIMES: [(f64, &str); 4] = [(1.0, "ns"), (1e3, "µs"), (1e6, "ms"), (1e9, "s")];

#[derive(Debug)]
pub(crate) enum Units {
    Nanoseconds,
    /// The event's unit, or with none its name.
    Named(String),
}

impl Units {
    pub(crate) fn new(name: &str, event: &Event) -> Self {
        match event.unit() {
            Unit::NANOSECONDS => Self::Nanoseconds,
            Unit::NONE => {
                Self::Named(ShownName { name, is_narrowed: event.is_narrowed() }.to_string())
            }
            unit => Self::Named(unit.to_string()),
        }
    }
}

/// Divides the values by the largest step that the typical one reaches, and returns its name.
fn scale(steps: [(f64, &'static str); 4], typical: f64, values: &mut [f64]) -> &'static str {
    let (factor, name) =
        steps.into_iter().rfind(|(factor, _)| typical >= *factor).unwrap_or(steps[0]);
    for value in values.iter_mut() {
        *value /= factor;
    }
    name
}

/// Criterion wants a static text. Each different one is kept once.
fn kept(text: &str) -> &'static str {
    static TEXTS: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut texts = TEXTS.lock().unwrap_or_else(PoisonError::into_inner);
    let text = texts.get(text).copied().unwrap_or_else(|| text.to_owned().leak());
    texts.insert(text);
    text
}

impl ValueFormatter for Units {
    fn scale_values(&self, typical: f64, values: &mut [f64]) -> &'static str {
        match self {
            Self::Nanoseconds => scale(TIMES, typical, values),
            Self::Named(unit) => {
                kept(format!("{} {unit}", scale(PREFIXES, typical, values)).trim_start())
            }
        }
    }

    /// More is better, as Criterion assumes when it reports a change.
    fn scale_throughputs(
        &self,
        typical: f64,
        throughput: &Throughput,
        values: &mut [f64],
    ) -> &'static str {
        let (amount, what) = match *throughput {
            Throughput::Bits(bits) => (bits, "b"),
            Throughput::Bytes(bytes) | Throughput::BytesDecimal(bytes) => (bytes, "B"),
            Throughput::Elements(elements) | Throughput::ElementsAndBytes { elements, .. } => {
                (elements, "elem")
            }
        };
        let (amount, unit) = match self {
            Self::Nanoseconds => (amount as f64 * 1e9, "s"),
            Self::Named(unit) => (amount as f64, unit.as_str()),
        };
        for value in values.iter_mut() {
            *value = amount / *value;
        }
        kept(&format!("{}{what}/{unit}", scale(PREFIXES, amount / typical, values)))
    }

    fn scale_for_machines(&self, values: &mut [f64]) -> &'static str {
        self.scale_values(1.0, values)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_and_throughput_are_in_the_events_unit() {
        let (faults, clock) = (
            Units::new("faults", &Event::PAGE_FAULTS),
            Units::new("task-clock", &Event::TASK_CLOCK),
        );
        let energy = Units::new("energy", &Event::raw(2).with_unit(Unit::new("Joules").unwrap()));
        let shown = [
            faults.format_value(0.5),
            faults.format_value(2500.0),
            clock.format_value(2500.0),
            energy.format_value(3.0),
            faults.format_throughput(&Throughput::Bytes(40_960), 10.0),
            clock.format_throughput(&Throughput::Elements(5), 1000.0),
        ];
        assert_eq!(
            shown,
            [
                "0.5000 faults",
                "2.5000 K faults",
                "2.5000 µs",
                "3.0000 Joules",
                "4.0960 KB/faults",
                "5.0000 Melem/s"
            ]
        );
        assert_eq!(faults.scale_for_machines(&mut [2500.0]), "faults");
    }
}
