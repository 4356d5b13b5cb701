//! Metrics' figures, as `stat` and `derive` print them.

use bareperf::metrics::__private::report;
use bareperf::metrics::Figure;
use serde_json::{Value, json};

use crate::text::printable;

pub fn object(figure: &Figure<'_>) -> Value {
    let mut object = json!({
        "metric": figure.metric().name(),
        "value": figure.value(),
        "unit": figure.unit(),
        "status": figure.status().as_str(),
        "reason": figure.reason().map(|reason| reason.to_string()),
    });
    if let Some(core) = figure.metric().core() {
        object["core"] = core.into();
    }
    object
}

/// For people, with what the marks mean.
pub fn lines(figures: &[Figure<'_>]) -> Vec<String> {
    let mut lines =
        Vec::from_iter(report(figures.iter().copied()).to_string().lines().map(printable));
    for (status, meaning) in [
        (
            bareperf::Status::Scaled,
            "~ is an estimate, as from events that were counted only part of the time.",
        ),
        (bareperf::Status::Partial, "? rests on counts that are too low."),
    ] {
        if figures.iter().any(|figure| figure.value().is_some() && figure.status() == status) {
            lines.push(meaning.into());
        }
    }
    lines
}
