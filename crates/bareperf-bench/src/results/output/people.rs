//! The report for a terminal.

use anstyle::{AnsiColor, Style};
use bareperf::Comparison;
use unicode_width::UnicodeWidthStr;

use super::DOUBTFUL;
use crate::results::Kind;
use crate::results::sheet::{Cell, Row, Sheet};
use crate::results::text::printable;
use crate::results::verdict::Verdict;

const PLAIN: Style = Style::new();
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const WORSE: Style = AnsiColor::Red.on_default().bold();
const BETTER: Style = AnsiColor::Green.on_default().bold();

/// Some text in a column.
#[derive(Clone, Default)]
struct Field {
    text: String,
    style: Style,
    is_on_the_right: bool,
}

fn left(text: &str, style: Style) -> Field {
    Field { text: printable(text), style, is_on_the_right: false }
}

fn right(text: &str, style: Style) -> Field {
    Field { is_on_the_right: true, ..left(text, style) }
}

fn style_of(cell: &Cell, change: Comparison) -> Style {
    match change.is_different() {
        true if cell.figure.as_ref().is_ok_and(|figure| figure.method.is_formula()) => BOLD,
        true if change.ratio > 1.0 => WORSE,
        true => BETTER,
        false => DIM,
    }
}

pub(super) fn report(kind: Kind<'_>, sheet: &Sheet) -> String {
    if sheet.rows.is_empty() {
        return String::new();
    }
    let mut legend = sheet.legend(kind);
    let table = match kind {
        Kind::Benchmarks(target) => {
            legend += if sheet.has_doubtful_change() { DOUBTFUL } else { "" };
            aligned(&side_by_side(target, sheet)).concat()
        }
        Kind::Commands(_) => one_below_another(sheet),
    };
    let notes: String =
        sheet.notes.iter().map(|note| format!("note: {}\n", printable(note))).collect();
    format!("{table}\n{DIM}{legend}{DIM:#}\n{notes}")
}

pub(super) fn verdict(verdict: &Verdict) -> String {
    match (&verdict.breaches[..], verdict.checked) {
        ([], 0) => String::new(),
        ([], checked) => {
            format!("{BETTER}Passed:{BETTER:#} all limits hold ({checked} checked).\n")
        }
        (breaches, _) => breaches
            .iter()
            .map(|breach| {
                format!(
                    "{WORSE}FAILED:{WORSE:#} {}\n",
                    Vec::from_iter(breach.lines().map(printable)).join("\n")
                )
            })
            .collect(),
    }
}

/// The value and its spread.
fn figure_fields(row: &Row, column: usize) -> [Field; 2] {
    match &row.cells[column].figure {
        Ok(figure) => [right(&figure.shown(), PLAIN), left(&figure.spread(), DIM)],
        Err(_) => [right("n/a", DIM), Field::default()],
    }
}

/// A line for each benchmark, and below it one with its changes.
fn side_by_side(target: &str, sheet: &Sheet) -> Vec<Vec<Field>> {
    let columns = sheet.columns();
    let mut heading = vec![left(target, BOLD)];
    for column in &columns {
        heading.extend([right(&sheet.rows[0].cells[*column].event, BOLD), Field::default()]);
    }
    if sheet.rows.iter().any(|row| row.throughput.is_some()) {
        heading.push(right("throughput", BOLD));
    }
    let mut lines = vec![heading];
    for row in &sheet.rows {
        let mut figures = vec![left(&row.name, PLAIN)];
        let mut changes = vec![Field::default()];
        for column in &columns {
            let cell = &row.cells[*column];
            figures.extend(figure_fields(row, *column));
            let change = cell
                .short_change()
                .zip(cell.change())
                .map(|(text, change)| right(&text, style_of(cell, change)));
            changes.extend([change.unwrap_or_default(), Field::default()]);
        }
        figures.extend(row.rate().map(|rate| right(&rate, PLAIN)));
        lines.push(figures);
        if changes.iter().any(|field| !field.text.is_empty()) {
            lines.push(changes);
        }
    }
    lines
}

/// Each command, and below it a line for each event.
fn one_below_another(sheet: &Sheet) -> String {
    let columns = sheet.columns();
    let mut lines = Vec::new();
    for row in &sheet.rows {
        for column in &columns {
            let cell = &row.cells[*column];
            let mut line = vec![left(&format!("  {}", cell.event), PLAIN)];
            line.extend(figure_fields(row, *column));
            line.extend(
                cell.change().map(|change| left(&format!("  {change}"), style_of(cell, change))),
            );
            lines.push(line);
        }
    }
    let lines = aligned(&lines);
    let blocks = sheet.rows.iter().zip(lines.chunks(columns.len()));
    blocks
        .map(|(row, lines)| format!("{BOLD}{}{BOLD:#}\n{}", printable(&row.name), lines.concat()))
        .collect()
}

fn aligned(lines: &[Vec<Field>]) -> Vec<String> {
    let width =
        |column: usize| lines.iter().filter_map(|line| Some(line.get(column)?.text.width())).max();
    let widths = Vec::from_iter((0..).map_while(width));
    let align = |line: &Vec<Field>| {
        let mut text = String::new();
        let mut owed = 0;
        for (column, (Field { text: content, style, is_on_the_right }, width)) in
            line.iter().zip(&widths).enumerate()
        {
            // A spread stays close to its value.
            owed += match column {
                0 => 0,
                _ if column.is_multiple_of(2) => 1,
                _ => 3,
            };
            let spare = width - content.width();
            if *is_on_the_right {
                owed += spare;
            }
            if !content.is_empty() {
                text += &format!("{:owed$}{style}{content}{style:#}", "");
                owed = 0;
            }
            if !*is_on_the_right {
                owed += spare;
            }
        }
        text + "\n"
    };
    lines.iter().map(align).collect()
}
