//! JSON. What is not known is null.

use core::fmt::{self, Formatter};

use super::Report;
use super::escape::json;
use super::rows::{Kind, Row, each_row, or, status};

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
            object(report, row, out)
        })?;
        out.write_str(if separator.is_empty() { "]" } else { "\n  ]" })?;
    }
    out.write_str("\n}\n")
}

fn object(report: &Report, row: &Row<'_>, out: &mut Formatter<'_>) -> fmt::Result {
    write!(out, "{{\"name\": {}", json(row.name))?;
    if let Some(site) = row.site {
        write!(
            out,
            ", \"function\": {}, \"file\": {}, \"line\": {}",
            json(site.function()),
            json(site.file()),
            site.line()
        )?;
    }
    row.thread.map_or(Ok(()), |thread| write!(out, ", \"thread\": {thread}"))?;
    row.figures
        .iter()
        .try_for_each(|(name, value)| write!(out, ", \"{name}\": {}", or(*value, "null")))?;
    for (event, (value, average)) in row.events.iter().enumerate() {
        let (opening, name) =
            (if event == 0 { ", \"events\": [" } else { ", " }, json(report.event_name(event)));
        let (total, average) = (or(value.estimate(), "null"), or(*average, "null"));
        write!(
            out,
            "{opening}{{\"event\": {name}, \"total\": {total}, \"average\": {average}, \"status\": \"{}\"}}",
            status(*value)
        )?;
    }
    out.write_str(if row.events.is_empty() { "}" } else { "]}" })
}
