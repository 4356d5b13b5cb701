//! The report in the columns of `perf stat -x`.

use bareperf::Status;

use super::row::{Figures, Report, Row, unit_and_name};
use crate::counting::Part;
use crate::text::csv_field;

/// `[time] [cpu or thread] value unit event [cgroup] [spread] run-time percent-running metric metric-unit`
pub fn format(report: &Report<'_>, separator: &str) -> String {
    let by_part = report.rows.iter().any(|row| row.part.is_some());
    let line = |row: &Row| {
        let mut fields: Vec<String> =
            report.timestamp.map(|time| format!("{:.9}", time.as_secs_f64())).into_iter().collect();
        if by_part {
            fields.push(row.part.as_ref().map(Part::to_string).unwrap_or_default());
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
        joined(&fields, separator)
    };
    let mut text: String = report.rows.iter().map(line).collect();
    let has_cgroup = report.rows.iter().any(|row| row.cgroup.is_some());
    for Figures { part, list } in &report.figures {
        for figure in list {
            let mut fields =
                Vec::from_iter(report.timestamp.map(|time| format!("{:.9}", time.as_secs_f64())));
            fields.extend(part.as_ref().map(Part::to_string));
            fields.resize(
                fields.len() + 5 + usize::from(has_cgroup) + usize::from(report.shows_spread),
                String::new(),
            );
            // A negative number is no formula, and so is written as it is.
            let value = match figure.value() {
                Some(value) if value != 0.0 && value.abs() < 0.01 => format!("{value:.5e}"),
                Some(value) => format!("{value:.6}"),
                None => String::new(),
            };
            let mark = if figure.status() == Status::Exact {
                String::new()
            } else {
                format!(" ({})", figure.status())
            };
            let name = csv_field(&(unit_and_name(figure) + &mark), separator);
            text += &format!(
                "{}{separator}{value}{separator}{name}\n",
                joined(&fields, separator).trim_end_matches('\n')
            );
        }
    }
    text
}

fn joined(fields: &[String], separator: &str) -> String {
    Vec::from_iter(fields.iter().map(|field| csv_field(field, separator))).join(separator) + "\n"
}
