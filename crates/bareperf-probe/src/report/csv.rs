//! CSV, with a line for each figure. What is not known is empty.

use core::fmt::{self, Formatter};

use super::Report;
use super::escape::csv;
use super::schema::{Datum, Each, or};
use super::sections::{Kept, Labels, Row, Section};

pub(super) fn write(report: &Report, out: &mut Formatter<'_>) -> fmt::Result {
    out.write_str("kind,name,function,file,line,thread,index,figure,event,value,status\n")?;
    for section in Section::all(report) {
        let figures = section.figures();
        section.each_row(&mut |row| {
            for figure in &figures {
                for event in section.entries_of(figure) {
                    line(&section, row, figure, event, out)?;
                }
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn line(
    section: &Section<'_>,
    row: &Row<'_>,
    figure: &Kept,
    event: usize,
    out: &mut Formatter<'_>,
) -> fmt::Result {
    let Some(figure_name) = figure.about.name else { return Ok(()) };
    let entry = row.entry(figure, event);
    if matches!(entry.datum, Datum::LeftOut) {
        return Ok(());
    }
    let [kind, ..] = section.kind.names();
    let Labels { index, name, site, thread, .. } = row.labels;
    write!(out, "{kind},{},", csv(name))?;
    match site {
        Some(site) => {
            write!(out, "{},{},{},", csv(site.function()), csv(site.file()), site.line())?
        }
        None => out.write_str(",,,")?,
    }
    let event = (figure.about.each != Each::Row).then(|| csv(section.name_of(figure, event)));
    let prefix = if figure.about.each == Each::Metric { "metric_" } else { "" };
    write!(out, "{},{index},{prefix}{figure_name},{},", or(thread, ""), or(event, ""))?;
    writeln!(out, "{},{}", entry.for_programs("", csv), or(entry.status, ""))
}
