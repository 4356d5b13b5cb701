//! JSON. What is not known is null.

use core::fmt::{self, Formatter};

use super::Report;
use super::escape::json;
use super::schema::{Datum, Each, or};
use super::sections::{Kept, Row, Section};

pub(super) fn write(report: &Report, out: &mut Formatter<'_>) -> fmt::Result {
    let mut opening = "{";
    for section in Section::all(report) {
        write!(out, "{}\n  ", core::mem::replace(&mut opening, ","))?;
        array(&section, out)?;
    }
    out.write_str("\n}\n")
}

/// A section's name and its rows, as one member of an object.
pub(super) fn array(section: &Section<'_>, out: &mut Formatter<'_>) -> fmt::Result {
    let [_, name, _] = section.kind.names();
    write!(out, "\"{name}\": [")?;
    let figures = section.figures();
    let mut separator = "";
    section.each_row(&mut |row| {
        write!(out, "{}\n    ", core::mem::replace(&mut separator, ","))?;
        object(section, &figures, row, out)
    })?;
    out.write_str(if separator.is_empty() { "]" } else { "\n  ]" })
}

fn object(
    section: &Section<'_>,
    figures: &[Kept],
    row: &Row<'_>,
    out: &mut Formatter<'_>,
) -> fmt::Result {
    write!(out, "{{\"name\": {}, \"index\": {}", json(row.labels.name), row.labels.index)?;
    if let Some(site) = row.labels.site {
        write!(out, ", \"function\": {}, \"file\": {}", json(site.function()), json(site.file()))?;
        write!(out, ", \"line\": {}", site.line())?;
        if let Some(key) = site.key {
            write!(out, ", \"key\": {}", json(key))?;
        }
    }
    if section.kind.has_thread() {
        write!(out, ", \"thread\": {}", or(row.labels.thread, "null"))?;
    }
    for figure in figures.iter().filter(|figure| figure.about.each == Each::Row) {
        member(row, figure, 0, out)?;
    }
    if figures.iter().any(|figure| figure.about.each == Each::Event) {
        out.write_str(", \"events\": [")?;
        for event in 0..section.report.events.len() {
            let separator = if event == 0 { "" } else { ", " };
            write!(out, "{separator}{{\"event\": {}", json(section.report.event_name(event)))?;
            for figure in figures.iter().filter(|figure| figure.about.each == Each::Event) {
                member(row, figure, event, out)?;
            }
            write!(out, ", \"narrowed\": {}}}", section.report.is_narrowed(event))?;
        }
        out.write_str("]")?;
    }
    let of_metrics = || figures.iter().filter(|figure| figure.about.each == Each::Metric);
    if section.report.plan.is_some() && of_metrics().next().is_some() {
        out.write_str(", \"metrics\": [")?;
        for (position, metric) in section.report.metrics().enumerate() {
            let separator = if position == 0 { "" } else { ", " };
            write!(
                out,
                "{separator}{{\"metric\": {}, \"unit\": {}",
                json(metric.name()),
                json(metric.unit())
            )?;
            for figure in of_metrics() {
                member(row, figure, position, out)?;
            }
            out.write_str("}")?;
        }
        out.write_str("]")?;
    }
    out.write_str("}")
}

fn member(row: &Row<'_>, figure: &Kept, event: usize, out: &mut Formatter<'_>) -> fmt::Result {
    let Some(name) = figure.about.name else { return Ok(()) };
    let entry = row.entry(figure, event);
    if !matches!(entry.datum, Datum::LeftOut) {
        write!(out, ", \"{name}\": {}", entry.for_programs("null", json))?;
    }
    if let Some((name, status)) = figure.about.status_name.zip(entry.status) {
        write!(out, ", \"{name}\": \"{status}\"")?;
    }
    Ok(())
}
