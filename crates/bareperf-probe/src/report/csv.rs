//! CSV, with a line for each figure. What is not known is empty.

use core::fmt::{self, Display, Formatter};

use bareperf::Status;

use super::Report;
use super::escape::csv;
use super::rows::{Kind, each_row, or};

pub(super) fn write(report: &Report, out: &mut Formatter<'_>) -> fmt::Result {
    out.write_str("kind,name,function,file,line,thread,index,figure,event,value,status\n")?;
    for kind in Kind::ALL {
        each_row(report, kind, &mut |row| {
            let (function, file) = (
                or(row.site.map(|site| csv(site.function())), ""),
                or(row.site.map(|site| csv(site.file())), ""),
            );
            let (line, thread) = (or(row.site.map(|site| site.line()), ""), or(row.thread, ""));
            let mut write_line = |figure: &str,
                                  event: &dyn Display,
                                  value: &dyn Display,
                                  status: &str| {
                let kind = kind.singular_and_plural().0;
                writeln!(
                    out,
                    "{kind},{},{function},{file},{line},{thread},{},{figure},{event},{value},{status}",
                    csv(row.name),
                    row.index
                )
            };
            row.figures.iter().try_for_each(|figure| {
                write_line(
                    figure.name,
                    &"",
                    &or(figure.value, ""),
                    figure.status.map_or("", Status::as_str),
                )
            })?;
            row.events.iter().enumerate().try_for_each(|(event, (value, average))| {
                let name = csv(report.event_name(event));
                write_line("total", &name, &or(value.estimate(), ""), value.status().as_str())?;
                write_line("average", &name, &or(*average, ""), value.status().as_str())
            })
        })?;
    }
    Ok(())
}
