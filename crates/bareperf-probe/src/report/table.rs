//! Aligned columns, for people.

use core::cell::Cell;
use core::fmt::{self, Display, Formatter};

use bareperf::Status;
use bareperf::metrics::__private::{advice, each_reason};

use super::Report;
use super::aligned::{Cells, aligned};
use super::escape::on_one_line;
use super::figures::{MAX_CELLS, ScopeRow};
use super::schema::{Column, Datum, Each, Entry, Style, Visibility, or};
use super::sections::{Kept, Kind, Labels, Row, Section};
use crate::ScopeTotals;

/// One column: a figure, and the event whose it is.
type Shown<'a> = (&'a Kept, Column, usize);

struct Tables<'a, 'f> {
    out: &'a mut Formatter<'f>,
    separator: &'static str,
    /// Whether a number has been marked as scaled, and as partial.
    marks: &'a [Cell<bool>; 2],
}

pub(super) fn write(report: &Report, out: &mut Formatter<'_>) -> fmt::Result {
    let mut tables = Tables { out, separator: "", marks: &Default::default() };
    for section in Section::all(report).filter(|section| section.any(is_listed)) {
        let figures = section.figures();
        if section.kind != Kind::Unavailable {
            tables.of_rows(&section, &figures)?;
            tables.of_events(&section, &figures)?;
        }
    }
    tables.notes(report)
}

/// A probe may have hundreds of keys, so those with no call are left out.
fn is_listed(row: &Row<'_>) -> bool {
    row.labels.is_hit || row.labels.site.is_none_or(|site| site.key.is_none())
}

impl Tables<'_, '_> {
    fn begin(&mut self) -> fmt::Result {
        self.out.write_str(core::mem::replace(&mut self.separator, "\n"))
    }

    /// A line for each row.
    fn of_rows(&mut self, section: &Section<'_>, figures: &[Kept]) -> fmt::Result {
        let columns = main_columns(section, figures);
        let marks = self.marks;
        self.begin()?;
        aligned(self.out, &|cells| {
            if section.kind.has_thread() {
                cells.cell(&"thread")?;
            }
            for (figure, column, event) in &columns {
                let event = section.name_of(figure, *event);
                cells.cell(if column.heading.is_empty() { &event } else { &column.heading })?;
            }
            cells.end(&section.kind.names()[2])?;
            section.each_row(&mut |row| {
                if !is_listed(row) {
                    return Ok(());
                } else if section.kind.has_thread() {
                    cells.cell(&or(row.labels.thread, "-"))?;
                }
                for (figure, column, event) in &columns {
                    cell(cells, row.entry(figure, *event), column.style, marks)?;
                }
                cells.end(&name_and_place(row.labels))
            })
        })
    }

    /// A line for each row and event, with the figures that would make the first table too wide.
    fn of_events(&mut self, section: &Section<'_>, figures: &[Kept]) -> fmt::Result {
        let columns = figures.iter().filter_map(|figure| Some((figure, figure.about.column?)));
        let columns = columns.filter(|(_, column)| column.visibility == Visibility::Below);
        let has_number = |row: &Row<'_>, event: usize| {
            columns
                .clone()
                .any(|(figure, _)| matches!(row.entry(figure, event).datum, Datum::Whole(_)))
        };
        let events = 0..section.report.events.len();
        if !section.any(|row| events.clone().any(|event| has_number(row, event))) {
            return Ok(());
        }
        let marks = self.marks;
        self.begin()?;
        aligned(self.out, &|cells| {
            for (_, column) in columns.clone() {
                cells.cell(&column.heading)?;
            }
            cells.cell(&"event")?;
            cells.end(&section.kind.names()[2])?;
            for event in events.clone() {
                section.each_row(&mut |row| {
                    if !has_number(row, event) {
                        return Ok(());
                    }
                    for (figure, column) in columns.clone() {
                        cell(cells, row.entry(figure, event), column.style, marks)?;
                    }
                    cells.cell(&section.report.event_name(event))?;
                    cells.end(&name_and_place(row.labels))
                })?;
            }
            Ok(())
        })
    }

    /// What the marks mean, and the reason for each `n/a`.
    fn notes(&mut self, report: &Report) -> fmt::Result {
        let mut is_first = true;
        let marks = self.marks;
        let mut note = |text: fmt::Arguments<'_>| {
            if core::mem::take(&mut is_first) {
                self.begin()?;
            }
            writeln!(self.out, "{}", on_one_line(text))
        };
        let meanings = [
            "~ is an estimate, from part of the time or some of the calls.",
            "? leaves out the unattached calls or polls, or takes in work that may not be its own.",
        ];
        for (_, meaning) in marks.iter().zip(meanings).filter(|(is_used, _)| is_used.get()) {
            note(format_args!("{meaning}"))?;
        }
        for (event, (_, why)) in
            report.findings.iter().enumerate().filter(|_| !report.scopes.is_empty())
        {
            let name = report.event_name(event);
            match why {
                Some((why, 0)) => {
                    note(format_args!("{name} is n/a in some calls: {}", why.reason()))?
                }
                Some((why, 1)) => {
                    note(format_args!("{name} is n/a on 1 thread: {}", why.reason()))?
                }
                Some((why, threads)) => {
                    note(format_args!("{name} is n/a on {threads} threads: {}", why.reason()))?
                }
                None => {}
            }
        }
        for totals in
            report.scopes.iter().filter(|totals| totals.calls != 0 || totals.unattached != 0)
        {
            if totals.held_across_await != 0 {
                note(format_args!(
                    "{} is held across .await, so it takes in other tasks' work; use scoped!",
                    totals.site
                ))?;
            }
            if let Datum::Reason(why) =
                (ScopeRow { totals, report }).reason_for_none(None, totals.status).datum
            {
                note(format_args!("{} is n/a: {why}", totals.site))?;
            }
        }
        let Some(plan) = report.plan else { return Ok(()) };
        let measured = || report.scopes.iter().filter(|totals| totals.status != Status::NotCounted);
        let figures_of = |totals: &ScopeTotals| {
            let totals = totals.clone();
            report.metrics().map(move |metric| totals.figure_of(plan, metric))
        };
        let without_value = report.metrics().filter_map(|metric| {
            measured()
                .map(|totals| totals.figure_of(plan, metric))
                .find(|figure| figure.value().is_none())
        });
        each_reason(without_value, &mut |line| note(format_args!("{line}")))?;
        for totals in measured() {
            if let Some((figure, sentence)) = advice(figures_of(totals)) {
                note(format_args!("{}: {figure:.1}. {sentence}", totals.site))?;
            }
        }
        Ok(())
    }
}

/// Neighbouring figures of events are repeated together, so that each event's stand side by side.
fn main_columns<'a>(
    section: &Section<'_>,
    figures: &'a [Kept],
) -> heapless::Vec<Shown<'a>, MAX_CELLS> {
    let is_shown = |figure: &Kept, column: Column| match column.visibility {
        Visibility::Always => true,
        Visibility::IfAny => section.any(|row| match row.entry(figure, 0).datum {
            Datum::Whole(number) => number != 0 || section.kind.is_of_calls(),
            datum => matches!(datum, Datum::Real(_)),
        }),
        Visibility::Below => false,
    };
    let mut columns = heapless::Vec::new();
    for run in figures.chunk_by(|first, second| {
        first.about.each != Each::Row && first.about.each == second.about.each
    }) {
        for event in run.first().map_or(0..0, |figure| section.entries_of(figure)) {
            for figure in run {
                if let Some(column) = figure.about.column.filter(|column| is_shown(figure, *column))
                {
                    let _ = columns.push((figure, column, event));
                }
            }
        }
    }
    columns
}

fn cell(
    cells: &mut Cells<'_, '_>,
    entry: Entry<'_>,
    style: Style,
    marks: &[Cell<bool>; 2],
) -> fmt::Result {
    let number = match entry.datum {
        Datum::Whole(number) => number as f64,
        Datum::Real(number) => number,
        Datum::Flag(flag) => return cells.cell(if flag { &"yes" } else { &"no" }),
        Datum::Unavailable => return cells.cell(&"n/a"),
        _ => return cells.cell(&"-"),
    };
    let [has_scaled, has_partial] = marks;
    let mark = match entry.status {
        Some(Status::Scaled) => Some(("~", has_scaled)),
        Some(Status::Partial) => Some(("?", has_partial)),
        _ => None,
    };
    let mark = mark.inspect(|(_, is_used)| is_used.set(true)).map_or("", |(mark, _)| mark);
    cells.cell(&fmt::from_fn(|out| match (style, entry.datum) {
        (Style::AsItIs, Datum::Whole(whole)) => write!(out, "{mark}{whole}"),
        (Style::AsItIs, _) => write!(out, "{mark}{number}"),
        (Style::Decimals(places), _) => write!(out, "{mark}{number:.places$}"),
        (Style::Significant, _) => match number.abs() {
            0.0 | 0.1..10.0 => write!(out, "{mark}{number:.3}"),
            10.0..1e15 => write!(out, "{mark}{number:.1}"),
            _ => write!(out, "{mark}{number:.2e}"),
        },
        (Style::Milliseconds, _) => write!(out, "{mark}{:.3}", number / 1e6),
        (Style::Seconds, _) => write!(out, "{mark}{:.6}", number / 1e9),
    }))
}

fn name_and_place(labels: Labels<'_>) -> impl Display {
    fmt::from_fn(move |out| match labels.site.filter(|site| !site.file().is_empty()) {
        Some(site) => write!(out, "{site} ({}:{})", site.file(), site.line()),
        None => labels.name.fmt(out),
    })
}
