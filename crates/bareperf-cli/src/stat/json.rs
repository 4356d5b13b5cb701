//! The report with the keys of `perf stat --json`, and a few more.

use serde_json::{Value, json};

use super::row::{Figures, Report, Row, unit_and_name};
use crate::counting::Part;
use crate::metric_output;

pub fn format(report: &Report<'_>) -> String {
    let line = |row: &Row| {
        let mut object = json!({
            "counter-value": row.quantity.map_or(row.perf_placeholder().into(), |quantity| format!("{quantity:.6}")),
            "unit": row.unit,
            "event": row.name,
            "event-runtime": row.running.as_nanos() as u64,
            "pcnt-running": row.running_percent,
            "metric-value": row.metric.map(|metric| metric.value),
            "metric-unit": row.metric.map(|metric| metric.unit),
            "metric-status": row.metric.map(|metric| metric.status.as_str()),
            "quantity": row.quantity,
            "status": row.status.as_str(),
            "narrowed": row.narrowed,
            "reason": row.reason,
            "elapsed": report.elapsed_seconds,
            "runs": report.runs,
            "failed-runs": report.failed_runs,
        });
        if let Some(timestamp) = report.timestamp {
            object["interval"] = timestamp.as_secs_f64().into();
        }
        add_part(&mut object, row.part.as_ref());
        if let Some(cgroup) = &row.cgroup {
            object["cgroup"] = cgroup.as_str().into();
        }
        if report.shows_spread {
            object["variance"] = row.spread.into();
        }
        format!("{object}\n")
    };
    let mut text: String = report.rows.iter().map(line).collect();
    for Figures { part, list } in &report.figures {
        for figure in list {
            let mut object = metric_output::object(figure);
            object["metric-value"] = figure.value().into();
            object["metric-unit"] = unit_and_name(figure).into();
            if let Some(timestamp) = report.timestamp {
                object["interval"] = timestamp.as_secs_f64().into();
            }
            add_part(&mut object, part.as_ref());
            text += &format!("{object}\n");
        }
    }
    text
}

fn add_part(object: &mut Value, part: Option<&Part>) {
    match part {
        Some(Part::Cpu(cpu)) => object["cpu"] = cpu.to_string().into(),
        Some(thread @ Part::Thread(..)) => object["thread"] = thread.to_string().into(),
        None => {}
    }
}
