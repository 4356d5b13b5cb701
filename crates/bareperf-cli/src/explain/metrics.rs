//! `bareperf explain -M`.

use std::io::Write;

use anyhow::{Result, anyhow};
use bareperf::NamedEvent;
use bareperf::metrics::__private::Plan;
use bareperf::metrics::{Metric, Metrics};
use serde_json::{Value, json};

use crate::bad_input;
use crate::text::printable;

pub fn explain(metrics: Metrics, as_json: bool, out: &mut impl Write) -> Result<()> {
    metrics.check_events().map_err(bad_input)?;
    let plan = &Plan::new(metrics, None).map_err(|_| anyhow!("out of memory"))?;
    let groups = Vec::from_iter(plan.events().chunk_by(|_, next| next.joins_group()));
    // For each event, its group's number from 1.
    let numbers =
        Vec::from_iter((1..).zip(&groups).flat_map(|(number, group)| vec![number; group.len()]));
    if as_json {
        let event = |(name, position): (&str, Option<usize>)| json!({"name": name, "event": position.map(|at| plan.events()[at].name()), "group": position.map(|at| numbers[at])});
        let metric = |metric: Metric<'_>| {
            json!({
                "metric": metric.name(),
                "core": metric.core(),
                "formula": metric.formula(),
                "scale": metric.scale(),
                "unit": metric.unit(),
                "events": Value::from_iter(plan.events_of(metric).map(event)),
                "reason": plan.obstacle_to(metric).map(|why| why.to_string()),
            })
        };
        let member = |named: &NamedEvent| {
            let attr = named.event().attr();
            json!({"name": named.name(), "type": attr.type_, "config": attr.config, "config1": attr.config1})
        };
        let groups =
            Value::from_iter(groups.iter().map(|group| Value::from_iter(group.iter().map(member))));
        return Ok(writeln!(
            out,
            "{:#}",
            json!({"metrics": Value::from_iter(plan.metrics().iter().map(metric)), "groups": groups})
        )?);
    }
    let mut lines = Vec::new();
    for metric in plan.metrics().iter() {
        lines.push(metric.full_name().to_string());
        let scaled = if metric.scale() == 1.0 {
            metric.formula().into()
        } else {
            format!("{} * ({})", metric.scale(), metric.formula())
        };
        let event = |(name, position): (&str, Option<usize>)| {
            position.map_or(name.into(), |at| format!("{name} (group {})", numbers[at]))
        };
        for (label, text) in [
            ("about", metric.description().into()),
            ("formula", scaled),
            ("unit", metric.unit().into()),
            ("events", Vec::from_iter(plan.events_of(metric).map(event)).join(", ")),
            ("no value", plan.obstacle_to(metric).map(|why| why.to_string()).unwrap_or_default()),
        ] {
            lines.extend((!text.is_empty()).then(|| format!("  {label:<10}{text}")));
        }
    }
    for (number, group) in (1..).zip(&groups) {
        lines.push(format!("group {number}"));
        for named in *group {
            let attr = named.event().attr();
            lines.push(format!(
                "  {:<52} type={} config={:#x}",
                named.name(),
                attr.type_,
                attr.config
            ));
        }
    }
    for line in &lines {
        writeln!(out, "{}", printable(line))?;
    }
    Ok(())
}
