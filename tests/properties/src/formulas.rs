//! Formulas.

use bareperf::metrics::__private::{CpuModel, NoPmus, Plan, report};
use bareperf::metrics::{Machine, Metric, Metrics, Status, Value};

/// Any text is refused with a message, or gives metrics whose figures are finite or have a reason, and that ask only for the events
/// which they list. Brackets around a formula change nothing, and the plan has each event in a group that can open.
pub fn formulas(input: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(input) else { return false };
    let machine = Machine::described(&NoPmus, CpuModel::named("GenuineIntel-6-97"), false)
        .with_constants(&[("smt_on", 1.0)]);
    let metrics = match machine.metrics(text) {
        Ok(metrics) => metrics,
        Err(why) => {
            assert!(why.to_string().len() < 1000, "{why}");
            return false;
        }
    };
    for metric in metrics.iter() {
        let figure = metric.evaluate(|event| count(metric, event));
        assert!(
            figure.value().is_some_and(f64::is_finite) != figure.reason().is_some(),
            "{figure:?}"
        );
        assert_eq!(
            figure.value().is_some(),
            figure.status().and(Status::Partial) == Status::Partial,
            "{figure:?}"
        );
    }
    if let ([only], Some((head, formula))) =
        (&Vec::from_iter(metrics.iter())[..], text.split_once('='))
        && only.formula() == formula.trim()
        && let Ok(again) = machine.metrics(&format!("{head}=({})", only.formula()))
    {
        assert_eq!(first_value(&again), first_value(&metrics));
    }
    report(metrics.iter().map(|metric| metric.evaluate(|event| count(metric, event)))).to_string();

    let plan = Plan::new(metrics, None).expect("memory");
    for group in plan.events().chunk_by(|_, next| next.joins_group()) {
        let has_a_share = group.iter().any(|event| {
            event.name().contains("topdown-") && event.event().attr().config >> 12 == 8
        });
        assert!(
            group.len() <= bareperf::MAX_EVENTS
                && (!has_a_share || group[0].event().attr().config == 0x400),
            "{group:?}"
        );
    }
    for metric in plan.metrics().iter().filter(|metric| plan.obstacle_to(*metric).is_none()) {
        assert!(plan.events_of(metric).all(
            |(name, position)| position.is_some() || name.eq_ignore_ascii_case("duration_time")
        ));
    }
    true
}

fn count(metric: Metric<'_>, event: &str) -> Value {
    assert!(metric.events().any(|known| known == event), "{event}");
    match event.bytes().map(u64::from).sum::<u64>() % 16 {
        0 => Value::NotCounted,
        1 => Value::Exact(0),
        2 => Value::Scaled(u64::MAX),
        other => Value::Exact(100_000 * other),
    }
}

fn first_value(metrics: &Metrics) -> Option<f64> {
    let metric = metrics.iter().next()?;
    metric.evaluate(|event| count(metric, event)).value()
}
