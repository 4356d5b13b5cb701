//! The report for people.

use super::row::{Report, Row, Status};
use crate::text::{grouped, printable};

pub fn format(report: &Report, subject: &str) -> String {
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
    let notes = notes(&report.rows);
    let lines: Vec<String> = match report.timestamp {
        Some(timestamp) => {
            let heading = format!("#{:>14} {:>18} {:<6} events", "time", "counts", "unit");
            let preamble = notes
                .iter()
                .map(|note| format!("# {note}"))
                .chain([heading])
                .filter(|_| report.is_first_interval);
            preamble
                .chain(rows.map(|row| format!("{:>15.9} {row}", timestamp.as_secs_f64())))
                .collect()
        }
        None => {
            let runs = if report.shows_spread {
                format!(" (mean of {} runs)", report.runs)
            } else {
                String::new()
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
                .chain([blank(), elapsed, blank()])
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
        None => format!("<{}>", row.status.word()),
    };
    let metric =
        row.metric.map(|(value, name)| format!("  # {value:>7.3} {name}")).unwrap_or_default();
    let cgroup = row.cgroup.as_ref().map(|name| format!(" {name:<16}")).unwrap_or_default();
    let scaled = if row.status == Status::Scaled {
        format!("  (scaled from {:.2}%)", row.running_percent)
    } else {
        String::new()
    };
    format!(
        "{value:>18} {:<6} {:<width$}{cgroup}{metric}{}{scaled}",
        row.unit,
        row.name,
        spread(row.spread)
    )
}

/// Each reason once, after the events that it concerns.
fn notes(rows: &[Row]) -> Vec<String> {
    const NARROWED: &str = "user space only, for lack of permission; `sudo sysctl kernel.perf_event_paranoid=1` adds the kernel";
    let mut notes: Vec<(&str, Vec<&str>)> = Vec::new();
    for row in rows {
        let Some(note) = row.reason.as_deref().or(row.narrowed.then_some(NARROWED)) else {
            continue;
        };
        match notes.iter_mut().find(|(known, _)| *known == note) {
            Some((_, names)) if names.contains(&row.name.as_str()) => {}
            Some((_, names)) => names.push(&row.name),
            None => notes.push((note, vec![&row.name])),
        }
    }
    notes.into_iter().map(|(note, names)| format!("{}: {note}", names.join(", "))).collect()
}
