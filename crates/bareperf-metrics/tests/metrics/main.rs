//! Formulas, the built-in metrics and plans, on counts that are made up.

mod formulas;
mod plans;
mod top_down;

use bareperf_metrics::__private::{CpuModel, NoPmus};
use bareperf_metrics::{Figure, Machine, Metrics, Value};

/// One with this CPU, of which nothing else is known.
fn machine(cpu: &str) -> Machine<'static> {
    Machine::described(&NoPmus, CpuModel::named(cpu), false)
}

fn figure<'a>(metrics: &'a Metrics, name: &str, counts: &[(&str, u64)]) -> Figure<'a> {
    let count =
        |event: &str| counts.iter().find(|(name, _)| *name == event).map(|(_, count)| *count);
    metrics
        .by_name(name)
        .unwrap()
        .evaluate(|event| count(event).map_or(Value::NotCounted, Value::Exact))
}
