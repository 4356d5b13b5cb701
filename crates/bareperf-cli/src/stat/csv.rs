//! The report in the columns of `perf stat -x`.

use bareperf::Status;

use super::row::{Report, Row};
use crate::text::csv_field;

/// `[time] [cpu] value unit event [cgroup] [spread] run-time percent-running metric metric-unit`
pub fn format(report: &Report, separator: &str) -> String {
    let by_cpu = report.rows.iter().any(|row| row.cpu.is_some());
    let line = |row: &Row| {
        let mut fields: Vec<String> =
            report.timestamp.map(|time| format!("{:.9}", time.as_secs_f64())).into_iter().collect();
        if by_cpu {
            fields.push(row.cpu.map(|cpu| format!("CPU{cpu}")).unwrap_or_default());
        }
        fields.push(row.quantity.map_or(row.perf_placeholder().into(), |quantity| {
            format!("{quantity:.*}", row.decimals)
        }));
        fields.extend([row.unit.clone(), row.name.clone()]);
        fields.extend(row.cgroup.clone());
        if report.shows_spread {
            fields.push(row.spread.map(|percent| format!("{percent:.2}%")).unwrap_or_default());
        }
        fields.extend([row.running.as_nanos().to_string(), format!("{:.2}", row.running_percent)]);
        fields.extend(match (row.metric, row.status) {
            (Some(metric), _) => [format!("{:.3}", metric.value), metric.unit.into()],
            // perf's columns have no other place for these.
            (None, Status::Partial | Status::NotPermitted | Status::Failed) => {
                [String::new(), row.status.as_str().into()]
            }
            (None, _) => Default::default(),
        });
        fields
            .iter()
            .map(|field| csv_field(field, separator))
            .collect::<Vec<String>>()
            .join(separator)
            + "\n"
    };
    report.rows.iter().map(line).collect()
}
