//! Printing the results in the chosen format.

mod json;
mod markdown;
mod people;

use std::io::{self, Write};

use anstream::AutoStream;
use anyhow::Result;
use bareperf::__private::Percent;
use bareperf::Comparison;
use clap::ColorChoice;

use super::options::Format;
use super::sheet::{Cell, Reference, Row, Sheet};
use super::verdict::Verdict;
use super::{GateOptions, Kind, unless_reader_left};

pub(super) fn print(
    options: &GateOptions,
    kind: Kind<'_>,
    sheet: &Sheet,
    verdict: &Verdict,
) -> Result<()> {
    let colour = match options.color {
        ColorChoice::Auto => anstream::ColorChoice::Auto,
        ColorChoice::Always => anstream::ColorChoice::Always,
        ColorChoice::Never => anstream::ColorChoice::Never,
    };
    let table = people::report(kind, sheet);
    let document = match options.format {
        Format::Pretty => None,
        Format::Markdown => Some(markdown::report(kind, sheet, verdict)),
        Format::Bencher => Some(json::for_bencher(kind, sheet)),
        Format::GithubActionBenchmark => Some(json::for_the_github_action(kind, sheet)),
    };
    let mut errors = AutoStream::new(io::stderr(), colour);
    let written = match document {
        None => AutoStream::new(io::stdout(), colour).write_all(table.as_bytes()),
        Some(document) => {
            let _ = errors.write_all(table.as_bytes());
            io::stdout().write_all(document.as_bytes())
        }
    };
    let _ = errors.write_all(people::verdict(verdict).as_bytes());
    unless_reader_left(written.map_err(Into::into))
}

impl Cell {
    fn with_spread(&self) -> String {
        self.figure
            .as_ref()
            .map_or("n/a".into(), |figure| format!("{} {}", figure.shown(), figure.spread()))
    }

    fn change(&self) -> Option<Comparison> {
        match self.reference {
            Reference::Some(_, change) => Some(change),
            _ => None,
        }
    }

    /// A change that may be noise is in brackets.
    fn short_change(&self) -> Option<String> {
        self.change().map(|change| match Percent(change.ratio) {
            percent if change.is_different() => percent.to_string(),
            _ if change.ratio == 1.0 => "same".into(),
            percent => format!("({percent})"),
        })
    }
}

impl Row {
    /// Time is the first cell.
    fn rate(&self) -> Option<String> {
        Some(self.throughput?.shown(self.cells.first()?.figure.as_ref().ok()?.value))
    }
}

impl Sheet {
    fn legend(&self, kind: Kind<'_>) -> String {
        let cells = || self.rows.iter().flat_map(|row| &row.cells);
        let runs = cells().find_map(|cell| Some(cell.figure.as_ref().ok()?.runs)).unwrap_or(0);
        let each = if kind.target().is_some() {
            "for one iteration, the median of up to"
        } else {
            "the median of"
        };
        format!("Each figure is {each} {runs} runs, and ± its 95% interval.")
    }

    fn has_doubtful_change(&self) -> bool {
        let mut changes = self.rows.iter().flat_map(|row| &row.cells).filter_map(Cell::change);
        changes.any(|change| !change.is_different() && change.ratio != 1.0)
    }
}

const DOUBTFUL: &str = " A change in brackets may be noise.";
