//! JSON. What is not known is null.

use core::fmt::{self, Formatter};

use super::Report;
use super::escape::json;
use super::rows::{Figure, Kind, Row, each_row, or};

pub(super) fn write(report: &Report, out: &mut Formatter<'_>) -> fmt::Result {
    for (position, kind) in Kind::ALL.into_iter().enumerate() {
        write!(
            out,
            "{}\n  \"{}\": [",
            if position == 0 { "{" } else { "," },
            kind.singular_and_plural().1
        )?;
        let mut separator = "";
        each_row(report, kind, &mut |row| {
            write!(out, "{}\n    ", core::mem::replace(&mut separator, ","))?;
            object(report, kind, row, out)
        })?;
        out.write_str(if separator.is_empty() { "]" } else { "\n  ]" })?;
    }
    out.write_str("\n}\n")
}

fn object(report: &Report, kind: Kind, row: &Row<'_>, out: &mut Formatter<'_>) -> fmt::Result {
    write!(out, "{{\"name\": {}, \"index\": {}", json(row.name), row.index)?;
    if let Some(site) = row.site {
        let (function, file, line) = (json(site.function()), json(site.file()), site.line());
        write!(out, ", \"function\": {function}, \"file\": {file}, \"line\": {line}")?;
    }
    if kind.has_thread() {
        write!(out, ", \"thread\": {}", or(row.thread, "null"))?;
    }
    for Figure { name, value, status } in row.figures {
        write!(out, ", \"{name}\": {}", or(*value, "null"))?;
        status.map_or(Ok(()), |status| write!(out, ", \"{name}_status\": \"{status}\""))?;
    }
    if kind == Kind::Scope {
        events(report, row, out)?;
    }
    out.write_str("}")
}

fn events(report: &Report, row: &Row<'_>, out: &mut Formatter<'_>) -> fmt::Result {
    out.write_str(", \"events\": [")?;
    for (event, (value, average)) in row.events.iter().enumerate() {
        let (separator, name) =
            (if event == 0 { "" } else { ", " }, json(report.event_name(event)));
        let (total, average) = (or(value.estimate(), "null"), or(*average, "null"));
        let (status, narrowed) = (value.status(), report.is_narrowed(event));
        write!(out, "{separator}{{\"event\": {name}, \"total\": {total}, \"average\": {average}")?;
        write!(out, ", \"status\": \"{status}\", \"narrowed\": {narrowed}}}")?;
    }
    out.write_str("]")
}
