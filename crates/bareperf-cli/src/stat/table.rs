//! The report for people.

use std::collections::{HashMap, HashSet};

use bareperf::Status;

use super::row::{Figures, Report, Row};
use crate::metric_output;
use crate::text::{grouped, printable};

/// `told` has the notes that earlier intervals gave, which are not repeated.
pub fn format(report: &Report<'_>, subject: &str, told: &mut HashSet<String>) -> String {
    let width =
        report.rows.iter().map(|row| row.name.chars().count()).max().unwrap_or(0).clamp(18, 48);
    let by_cpu = report.rows.iter().any(|row| row.cpu.is_some());
    let cpu = |row: &Row| {
        if by_cpu {
            format!("{:<8}", row.cpu.map(|cpu| format!("CPU{cpu}")).unwrap_or_default())
        } else {
            String::new()
        }
    };
    let rows = report.rows.iter().map(|row| cpu(row) + &line(row, width));
    let mut figures = Vec::new();
    for Figures { cpu, list } in &report.figures {
        figures.extend(cpu.map(|cpu| format!(" CPU{cpu}")));
        figures.extend(metric_output::lines(list).iter().map(|line| format!(" {line}")));
        figures.push(String::new());
    }
    let mut notes = notes(&report.rows);
    notes.retain(|note| told.insert(note.clone()));
    let lines: Vec<String> = match report.timestamp {
        Some(timestamp) => {
            let heading = format!("#{:>14} {:>18} {:<6} events", "time", "counts", "unit");
            let preamble = notes
                .iter()
                .map(|note| format!("# {note}"))
                .chain(report.is_first_interval.then_some(heading));
            preamble
                .chain(rows.map(|row| format!("{:>15.9} {row}", timestamp.as_secs_f64())))
                .chain(figures)
                .collect()
        }
        None => {
            let runs = match (report.shows_spread, report.failed_runs) {
                (false, _) => String::new(),
                (true, 0) => format!(" (mean of {} runs)", report.runs),
                (true, failed) => {
                    format!(" (mean of {} runs, of which {failed} failed)", report.runs)
                }
            };
            let elapsed = format!(
                "{:>18.9} seconds elapsed{}",
                report.elapsed_seconds,
                spread(report.elapsed_spread)
            );
            let blank = String::new;
            let heading = [blank(), format!(" Counts for {subject}{runs}:"), blank()];
            let notes =
                notes.iter().map(|note| format!(" {note}")).chain(notes.first().map(|_| blank()));
            heading
                .into_iter()
                .chain(rows)
                .chain(report.rows.first().map(|_| blank()))
                .chain([elapsed, blank()])
                .chain(figures)
                .chain(notes)
                .collect()
        }
    };
    lines.iter().map(|line| printable(line.trim_end()) + "\n").collect()
}

fn spread(percent: Option<f64>) -> String {
    percent.map(|percent| format!("  ( +- {percent:.2}% )")).unwrap_or_default()
}

fn line(row: &Row, width: usize) -> String {
    let value = match row.quantity {
        Some(quantity) => grouped(&format!("{quantity:.*}", row.decimals)),
        None if row.status == Status::Partial => row.perf_placeholder().into(),
        None => format!("<{}>", row.status.as_str().replace('-', " ")),
    };
    let metric = row.metric.map_or_else(String::new, |metric| {
        let value =
            format!("{}{:.3}", if metric.status == Status::Exact { "" } else { "~" }, metric.value);
        format!("  # {value:>7} {}", metric.unit)
    });
    let cgroup = row.cgroup.as_ref().map(|name| format!(" {name:<16}")).unwrap_or_default();
    let mark = match row.status {
        Status::Scaled => format!("  (scaled from {:.2}%)", row.running_percent),
        Status::Partial => "  (partial)".into(),
        _ => String::new(),
    };
    format!(
        "{value:>18} {:<6} {:<width$}{cgroup}{metric}{}{mark}",
        row.unit,
        row.name,
        spread(row.spread)
    )
}

/// Each reason once, after the events that it concerns.
fn notes(rows: &[Row]) -> Vec<String> {
    const NARROWED: &str = "user space only, for lack of permission; `sudo sysctl kernel.perf_event_paranoid=1` adds the kernel";
    let mut notes: Vec<(&str, Vec<&str>)> = Vec::new();
    let (mut positions, mut named) = (HashMap::new(), HashSet::new());
    for row in rows {
        let Some(note) = row.reason.as_deref().or(row.narrowed.then_some(NARROWED)) else {
            continue;
        };
        let position = *positions.entry(note).or_insert_with(|| {
            notes.push((note, Vec::new()));
            notes.len() - 1
        });
        if named.insert((position, &row.name)) {
            notes[position].1.push(&row.name);
        }
    }
    notes.into_iter().map(|(note, names)| format!("{}: {note}", names.join(", "))).collect()
}
