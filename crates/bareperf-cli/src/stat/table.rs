//! The report for people.

use std::collections::{HashMap, HashSet};

use bareperf::Status;

use super::Options;
use super::row::{Figures, Report, Row};
use crate::counting::Part;
use crate::metric_output;
use crate::text::{grouped, printable};

/// `told` has the notes that earlier intervals gave, which are not repeated.
pub fn format(report: &Report<'_>, options: &Options, told: &mut HashSet<String>) -> String {
    let rows = rows(report, options);
    let mut notes = notes(&report.rows);
    notes.retain(|note| told.insert(note.clone()));
    let mut lines = Vec::new();
    if let Some(timestamp) = report.timestamp {
        lines.extend(notes.drain(..).map(|note| format!("# {note}")));
        if report.is_first_interval {
            lines.push(format!("#{:>14} {:>18} {:<6} events", "time", "counts", "unit"));
        }
        lines.extend(rows.iter().map(|row| format!("{:>15.9} {row}", timestamp.as_secs_f64())));
    } else {
        lines.push(String::new());
        for paragraph in [vec![heading(report, options)], rows, times(report)] {
            add_paragraph(&mut lines, paragraph);
        }
    }
    for Figures { part, list } in &report.figures {
        lines.extend(part.as_ref().map(|part| format!(" {part}")));
        lines.extend(metric_output::lines(list).iter().map(|line| format!(" {line}")));
        lines.push(String::new());
    }
    add_paragraph(&mut lines, notes.iter().map(|note| format!(" {note}")).collect());
    lines.iter().map(|line| printable(line.trim_end()) + "\n").collect()
}

fn add_paragraph(lines: &mut Vec<String>, paragraph: Vec<String>) {
    if !paragraph.is_empty() {
        lines.extend(paragraph);
        lines.push(String::new());
    }
}

fn heading(report: &Report<'_>, options: &Options) -> String {
    let runs = match (report.shows_spread, report.failed_runs) {
        (false, _) => String::new(),
        (true, 0) => format!(" (mean of {} runs)", report.runs),
        (true, failed) => format!(" (mean of {} runs, of which {failed} failed)", report.runs),
    };
    format!(" Counts for {}{runs}:", options.subject())
}

fn rows(report: &Report<'_>, options: &Options) -> Vec<String> {
    let part = |row: &Row| row.part.as_ref().map(Part::to_string).unwrap_or_default();
    let name_width = report.rows.iter().map(|row| row.name.chars().count()).max().unwrap_or(0);
    let part_width = match report.rows.iter().map(|row| part(row).chars().count()).max() {
        None | Some(0) => 0,
        Some(widest) => widest.max(8),
    };
    let row = |row: &Row| {
        format!("{:<part_width$}{}", part(row), line(row, name_width.clamp(18, 48), options))
    };
    report.rows.iter().map(row).collect()
}

fn times(report: &Report<'_>) -> Vec<String> {
    let elapsed = report.elapsed_seconds;
    let mut lines =
        vec![format!("{elapsed:>18.9} seconds elapsed{}", spread(report.elapsed_spread))];
    if let Some([user, system]) = report.cpu_seconds {
        lines.push(format!("{user:>18.9} seconds user"));
        lines.push(format!("{system:>18.9} seconds sys"));
    }
    lines
}

fn spread(percent: Option<f64>) -> String {
    percent.map(|percent| format!("  ( +- {percent:.2}% )")).unwrap_or_default()
}

fn line(row: &Row, width: usize, options: &Options) -> String {
    let value = match row.quantity {
        Some(quantity) if options.no_big_num => format!("{quantity:.*}", row.decimals),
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
    let mut positions = HashMap::new();
    let mut named = HashSet::new();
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
