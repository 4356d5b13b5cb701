//! Aligned columns, for people. Names come last, so that no text can upset the columns.

use core::fmt::{self, Display, Formatter, Write};

use bareperf::Value;

use super::Report;
use super::escape::terminal;
use super::rows::or;
use crate::{MAX_EVENTS, ScopeTotals, Site};

const MAX_COLUMNS: usize = 6 + 2 * MAX_EVENTS;

/// Takes a line's cells, and then its name.
type Line<'a> = &'a mut dyn FnMut(Option<&dyn Display>, Option<&dyn Display>) -> fmt::Result;

struct Width(usize);

impl Write for Width {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0 += text.chars().count();
        Ok(())
    }
}

/// The lines of one table, told cell by cell.
struct Cells<'a>(Line<'a>);

impl Cells<'_> {
    fn cell(&mut self, cell: impl Display) -> fmt::Result {
        self.0(Some(&cell), None)
    }

    fn cells(&mut self, cells: &[&dyn Display]) -> fmt::Result {
        cells.iter().try_for_each(|cell| self.cell(cell))
    }

    fn end(&mut self, name: impl Display) -> fmt::Result {
        self.0(None, Some(&name))
    }
}

/// Runs `lines` twice: to measure each column, and to write it.
fn aligned(out: &mut Formatter<'_>, lines: impl Fn(&mut Cells<'_>) -> fmt::Result) -> fmt::Result {
    let mut widths = [0; MAX_COLUMNS];
    for is_measuring in [true, false] {
        let mut column = 0;
        lines(&mut Cells(&mut |cell, name| {
            let (Some(cell), Some(widest)) = (cell.map(terminal), widths.get_mut(column)) else {
                column = 0;
                return if is_measuring {
                    Ok(())
                } else {
                    writeln!(out, "{}", terminal(or(name, "")))
                };
            };
            let mut width = Width(0);
            write!(width, "{cell}")?;
            (column, *widest) = (column + 1, width.0.max(*widest));
            if is_measuring { Ok(()) } else { write!(out, "{:1$}{cell}  ", "", *widest - width.0) }
        }))?;
    }
    Ok(())
}

fn place(site: &'static Site) -> impl Display {
    fmt::from_fn(move |out| write!(out, "{site} ({}:{})", site.file(), site.line()))
}

fn decimals(number: Option<f64>, places: usize) -> impl Display {
    or(number.map(|number| fmt::from_fn(move |out| write!(out, "{number:.places$}"))), "-")
}

pub(super) fn write(report: &Report, out: &mut Formatter<'_>) -> fmt::Result {
    let mut separator = "";
    let mut table = |is_empty: bool, lines: &dyn Fn(&mut Cells<'_>) -> fmt::Result| {
        if is_empty {
            Ok(())
        } else {
            out.write_str(core::mem::replace(&mut separator, "\n"))
                .and_then(|()| aligned(out, lines))
        }
    };
    table(report.scopes.is_empty(), &|cells| scopes(report, cells))?;
    table(report.branches.is_empty(), &|cells| {
        cells
            .cells(&[&"taken", &"not taken", &"% taken", &"unattached"])
            .and(cells.end("branch"))?;
        report.branches.iter().try_for_each(|branch| {
            let hits = branch.taken as f64 + branch.not_taken as f64;
            let share = decimals((hits > 0.0).then(|| 100.0 * branch.taken as f64 / hits), 1);
            cells
                .cells(&[&branch.taken, &branch.not_taken, &share, &branch.unattached])
                .and(cells.end(place(branch.site)))
        })
    })?;
    table(report.tallies.is_empty(), &|cells| {
        cells
            .cells(&[&"level", &"peak", &"increments", &"/s", &"decrements", &"/s"])
            .and(cells.end("tally"))?;
        report.tallies.iter().try_for_each(|tally| {
            let (up, down) =
                (decimals(tally.increment_rate(), 1), decimals(tally.decrement_rate(), 1));
            cells
                .cells(&[
                    &tally.level,
                    &tally.peak,
                    &tally.increments,
                    &up,
                    &tally.decrements,
                    &down,
                ])
                .and(cells.end(tally.name()))
        })
    })?;
    table(report.entries.is_empty() && report.missing.is_empty(), &|cells| {
        cells.cells(&[&"thread", &"seconds"]).and(cells.end("history"))?;
        for entry in report.entries.iter() {
            cells
                .cells(&[&entry.thread, &decimals(Some(entry.time.as_secs_f64()), 6)])
                .and(cells.end(entry))?;
        }
        report.missing.iter().try_for_each(|(thread, count)| {
            let why = if thread.is_some() { "overwritten" } else { "refused for want of a place" };
            cells
                .cells(&[&or(*thread, "-"), &"-"])
                .and(cells.end(format_args!("({count} more {why})")))
        })
    })?;
    table(report.stalls.is_empty(), &|cells| {
        report.stalls.iter().try_for_each(|stall| cells.end(format_args!("watchdog: {stall}")))
    })
}

fn scopes(report: &Report, cells: &mut Cells<'_>) -> fmt::Result {
    let any = |test: fn(&ScopeTotals) -> bool| report.scopes.iter().any(test);
    let has_ipc = any(|scope| scope.instructions_per_cycle.is_some());
    let has_recursion = any(|scope| scope.recursive_calls != 0);
    let has_unattached = any(|scope| scope.unattached != 0);
    cells.cells(&[&"calls", &"ms", &"ns/call"])?;
    (0..report.events.len())
        .try_for_each(|event| cells.cells(&[&report.event_name(event), &"/call"]))?;
    [(has_ipc, "IPC"), (has_recursion, "recursive"), (has_unattached, "unattached")]
        .iter()
        .filter(|(shown, _)| *shown)
        .try_for_each(|(_, title)| cells.cell(title))?;
    cells.end("scope")?;
    for scope in report.scopes.iter() {
        cells.cells(&[
            &scope.calls,
            &decimals(Some(scope.time.as_secs_f64() * 1e3), 3),
            &decimals(scope.average_ns(), 1),
        ])?;
        for (event, value) in scope.events().iter().enumerate() {
            let mark = if matches!(value, Value::Scaled(_)) { "~" } else { "" };
            let total = or(value.estimate(), if scope.calls == 0 { "-" } else { "n/a" });
            cells.cells(&[
                &format_args!("{mark}{total}"),
                &format_args!("{mark}{}", decimals(scope.average(event), 1)),
            ])?;
        }
        if has_ipc {
            cells.cell(or(
                scope
                    .instructions_per_cycle
                    .map(|ratio| fmt::from_fn(move |out| write!(out, "{ratio:.2}"))),
                "-",
            ))?;
        }
        if has_recursion {
            cells.cell(scope.recursive_calls)?;
        }
        if has_unattached {
            cells.cell(scope.unattached)?;
        }
        cells.end(place(scope.site))?;
    }
    if any(|scope| scope.calls != 0 && scope.events().iter().any(|value| value.exact().is_none())) {
        cells.end(
            "(~ is an estimate from part of the time or the calls; n/a could not be counted)",
        )?;
    }
    Ok(())
}
