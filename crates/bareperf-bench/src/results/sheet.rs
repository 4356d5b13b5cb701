//! Each figure beside the one that it is compared with.

use bareperf::Comparison;

use super::baseline::Entry;
use super::figure::{Figure, Series, Throughput};
use super::machine::Machine;
use super::{Method, Subject};

const ONE_SHELL: &str =
    "just one of the baseline and this run had a shell, so they are not compared";

#[derive(Debug)]
pub(super) struct Sheet {
    pub(super) rows: Vec<Row>,
    pub(super) notes: Vec<String>,
}

#[derive(Debug)]
pub(super) struct Row {
    pub(super) name: String,
    pub(super) throughput: Option<Throughput>,
    pub(super) under_shell: bool,
    pub(super) cells: Vec<Cell>,
}

#[derive(Debug)]
pub(super) struct Cell {
    pub(super) event: String,
    pub(super) figure: Result<Figure, String>,
    pub(super) reference: Reference,
}

#[derive(Debug)]
pub(super) enum Reference {
    /// Nothing is compared, or this is what the others are compared with.
    None,
    /// The baseline has no such subject.
    New,
    /// It has, but for this reason nothing to compare with.
    Unfit(String),
    Some(Figure, Comparison),
}

/// What the subjects are compared with.
#[derive(Clone, Copy, Debug)]
pub(super) enum Against<'a> {
    Nothing,
    TheFirst,
    /// For each subject, its entry in the baseline.
    Entries(&'a [Option<&'a Entry>]),
}

impl Sheet {
    pub(super) fn new(
        subjects: &[Subject],
        against: Against<'_>,
        machine: &Machine,
        notes: Vec<String>,
    ) -> Self {
        let mut sheet = Self { rows: Vec::new(), notes };
        for (position, subject) in subjects.iter().enumerate() {
            if let Against::Entries(entries) = against {
                sheet.note_what_differs(subject, entries[position], machine);
            }
            let mut cells = Vec::new();
            for (column, series) in subject.series.iter().enumerate() {
                let figure = series.figure();
                let reference = match (&figure, against) {
                    (Ok(_), Against::TheFirst) if position > 0 => {
                        beside(series, &subjects[0].series[column])
                    }
                    (Ok(figure), Against::Entries(entries)) => match entries[position] {
                        Some(entry) if entry.under_shell != subject.under_shell => {
                            Reference::Unfit(ONE_SHELL.into())
                        }
                        Some(entry) => sheet.in_baseline(figure, entry, machine),
                        None => Reference::New,
                    },
                    _ => Reference::None,
                };
                if figure.is_ok()
                    && matches!(series.method, Method::ScaledCounter | Method::FormulaOverEstimates)
                {
                    sheet.note(format!(
                        "{} is an estimate, since events had to take turns on the counters",
                        series.event
                    ));
                }
                cells.push(Cell { event: series.event.clone(), figure, reference });
            }
            sheet.rows.push(Row {
                name: subject.name.clone(),
                throughput: subject.throughput,
                under_shell: subject.under_shell,
                cells,
            });
        }
        sheet.note_what_is_missing();
        sheet
    }

    /// The positions of the events that any subject has a figure for.
    pub(super) fn columns(&self) -> Vec<usize> {
        let width = self.rows.first().map_or(0, |row| row.cells.len());
        (0..width)
            .filter(|column| self.rows.iter().any(|row| row.cells[*column].figure.is_ok()))
            .collect()
    }

    pub(super) fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    fn note_what_differs(&mut self, subject: &Subject, entry: Option<&Entry>, here: &Machine) {
        let Some(Entry { name, under_shell, machine: there, .. }) = entry else {
            return self.note(format!("the baseline does not have {}", subject.name));
        };
        if *name != subject.name {
            self.note(format!("the baseline is of another command: {name}"));
        }
        if *under_shell != subject.under_shell {
            return self.note(ONE_SHELL.into());
        } else if there.architecture != here.architecture {
            return self.note(other_architecture(there, here));
        }
        if there.cpu != here.cpu {
            self.note(format!(
                "the baseline is from another CPU ({}), where times differ, and the C library may run other instructions",
                there.cpu
            ));
        }
        if let (Some(theirs), Some(ours)) = (&there.compiler, &here.compiler)
            && theirs != ours
        {
            self.note(format!("the baseline was built by {theirs}, and this run by {ours}"));
        }
    }

    fn in_baseline(&mut self, figure: &Figure, entry: &Entry, here: &Machine) -> Reference {
        if entry.machine.architecture != here.architecture {
            return Reference::Unfit(other_architecture(&entry.machine, here));
        }
        let is_the_same = |old: &&Figure| {
            old.event.eq_ignore_ascii_case(&figure.event) && old.unit == figure.unit
        };
        let Some(old) = entry.figures.iter().find(is_the_same) else {
            let events = Vec::from_iter(entry.figures.iter().map(|old| old.event.as_str()));
            return Reference::Unfit(format!("the baseline has only {}", events.join(", ")));
        };
        if old.method != figure.method {
            self.note(format!(
                "{} comes from {} in the baseline, and from {} here",
                figure.event, old.method, figure.method
            ));
        }
        Reference::Some(old.clone(), figure.against(old))
    }

    /// One note for each reason, with all the events that it holds for.
    fn note_what_is_missing(&mut self) {
        let mut missing = Vec::<(&str, &String, Vec<&str>)>::new();
        for row in &self.rows {
            for (column, cell) in row.cells.iter().enumerate() {
                let Err(why) = &cell.figure else { continue };
                let is_general =
                    self.rows.iter().all(|other| other.cells[column].figure == cell.figure);
                let subject = if is_general { "" } else { row.name.as_str() };
                match missing
                    .iter_mut()
                    .find(|(known, reason, _)| (*known, *reason) == (subject, why))
                {
                    Some((.., events)) if events.contains(&cell.event.as_str()) => {}
                    Some((.., events)) => events.push(&cell.event),
                    None => missing.push((subject, why, vec![&cell.event])),
                }
            }
        }
        for (subject, why, events) in missing {
            let of = if subject.is_empty() { "" } else { " for " };
            self.notes.push(format!("no {}{of}{subject}: {why}", events.join(", ")));
        }
    }
}

fn other_architecture(there: &Machine, here: &Machine) -> String {
    format!(
        "the baseline is from {}, and is not compared with {}",
        there.architecture, here.architecture
    )
}

fn beside(series: &Series, first: &Series) -> Reference {
    match (first.figure(), series.paired_with(first)) {
        (Ok(figure), Some(change)) => Reference::Some(figure, change),
        _ => Reference::Unfit("it was not counted for the first command".into()),
    }
}
