//! Counts that `stat` wrote earlier.

use std::collections::HashMap;

use anyhow::{Result, bail};
use bareperf::Status;

use super::{columns, objects, runs};

/// What sets some rows apart from the others, such as their interval and their CPU.
pub type Labels = Vec<(&'static str, String)>;

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub event: String,
    /// A time is in nanoseconds.
    pub number: Option<f64>,
    pub status: Status,
    /// Events of one group have the same.
    pub running: Option<f64>,
    /// The seconds that it covers, if the row tells.
    pub elapsed: Option<f64>,
}

/// The rows that have the same labels.
#[derive(Debug, PartialEq)]
pub struct Stretch {
    pub labels: Labels,
    pub rows: Vec<Row>,
    /// In seconds, from the ends of the intervals or from the rows.
    pub elapsed: Option<f64>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Saved {
    pub stretches: Vec<Stretch>,
    /// The numbers of the lines that are neither counts nor comments, such as what the command printed.
    pub skipped: Vec<usize>,
}

/// What perf writes in place of a number.
pub fn status_of_placeholder(text: &str) -> Option<Status> {
    match text.trim().to_lowercase().as_str() {
        "<not supported>" => Some(Status::NotSupported),
        "<not counted>" => Some(Status::NotCounted),
        _ => None,
    }
}

pub fn status_named(name: &str) -> Option<Status> {
    use Status::*;
    [Exact, Scaled, Partial, NotCounted, NotSupported, NotPermitted, Failed]
        .into_iter()
        .find(|status| status.as_str().eq_ignore_ascii_case(name))
}

/// Some locales have a comma for the point.
pub fn number(text: &str) -> Option<f64> {
    let text = text.trim();
    let starts_well = text.starts_with(|letter: char| letter.is_ascii_digit());
    text.replace(',', ".").parse().ok().filter(|number: &f64| starts_well && number.is_finite())
}

/// The end of its interval, in seconds.
pub fn interval_of(labels: &Labels) -> Option<f64> {
    labels.iter().find(|(key, _)| *key == "interval").and_then(|(_, end)| number(end))
}

/// `None` for a clock in a unit that is no time.
fn scale_of(event: &str, unit: &str) -> Option<f64> {
    let event = event.to_lowercase();
    let is_a_clock =
        ["task-clock", "cpu-clock", "duration_time"].iter().any(|clock| event.starts_with(clock));
    match unit.to_lowercase().as_str() {
        "msec" => Some(1e6),
        "" | "ns" => Some(1.0),
        _ => (!is_a_clock).then_some(1.0),
    }
}

/// `perf stat --no-merge` writes a core's PMU after the name, as in `cycles [cpu_core]`.
fn with_its_core_first(event: &str) -> String {
    match event.strip_suffix(']').and_then(|event| event.split_once(" [")) {
        Some((name, pmu)) if pmu.starts_with("cpu") || pmu.starts_with("armv") => {
            if name.contains('/') { name.into() } else { format!("{pmu}/{name}/") }
        }
        _ => event.into(),
    }
}

impl Row {
    /// `value` is as written, and `percent` the share of the time that it ran.
    pub fn new(event: &str, value: &str, unit: &str, percent: Option<f64>) -> Option<Self> {
        let event = with_its_core_first(event.trim());
        let scale = scale_of(&event, unit)?;
        let (number, status) = match status_of_placeholder(value) {
            Some(status) => (None, status),
            None if percent.is_some_and(|percent| percent < 100.0) => {
                (Some(number(value)? * scale), Status::Scaled)
            }
            None => (Some(number(value)? * scale), Status::Exact),
        };
        Some(Self { event, number, status, running: None, elapsed: None })
    }
}

pub fn parse(text: &str, separator: &str) -> Result<Saved> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut saved = Saved::default();
    // perf begins each run that it appends with this.
    let pieces = text.split("# started on");
    let mut tables = Vec::new();
    let is_json = text.lines().any(|line| {
        line.trim_start().starts_with("\"counter-value\"")
            || line.contains("\"counter-value\"") && line.contains('{')
    });
    let mut first_line = 1;
    for (position, piece) in pieces.enumerate() {
        let lines = (first_line..).zip(piece.split('\n')).skip(position.min(1));
        let lines = lines
            .filter(|(_, line)| !line.trim().is_empty() && !line.trim_start().starts_with('#'));
        tables.push(if is_json {
            objects::rows(lines, &mut saved.skipped)?
        } else {
            columns::rows(lines, separator, &mut saved.skipped)?
        });
        first_line += piece.matches('\n').count();
    }
    let runs = tables.iter().map(|rows| runs::split(rows)).collect::<Result<Vec<_>>>()?.concat();
    for (number, rows) in (1..).zip(&runs) {
        saved.add_run(rows, (runs.len() > 1).then_some(number));
    }
    if text.trim().is_empty() {
        bail!("it is empty; `stat` writes to standard error, or to the file of its -o");
    } else if saved.stretches.is_empty() && text.contains("Performance counter stats") {
        bail!("it is a table for people; save the counts with `stat -x,` or `stat -j`");
    } else if saved.stretches.is_empty() {
        bail!(
            "it has no counts in the format of `stat -x '{separator}'` or `stat -j`; another separator needs -x"
        );
    }
    Ok(saved)
}

impl Saved {
    fn add_run(&mut self, rows: &[(Labels, Row)], run: Option<usize>) {
        let mut ends = Vec::from_iter(rows.iter().filter_map(|(labels, _)| interval_of(labels)));
        ends.sort_by(f64::total_cmp);
        let length_of = |end: f64| {
            end - ends[..ends.partition_point(|earlier| *earlier < end)].last().unwrap_or(&0.0)
        };
        // The time holds for all CPUs, whichever it is written for.
        let mut times = HashMap::new();
        let mut positions = HashMap::new();
        let first = self.stretches.len();
        for (mut labels, row) in rows.iter().cloned() {
            let end = interval_of(&labels);
            if row
                .event
                .split(':')
                .next()
                .is_some_and(|name| name.eq_ignore_ascii_case("duration_time"))
            {
                times.extend(
                    row.number.map(|nanoseconds| (end.map(f64::to_bits), nanoseconds / 1e9)),
                );
                continue;
            }
            labels.splice(0..0, run.map(|run| ("run", run.to_string())));
            let position = *positions.entry(labels.clone()).or_insert_with(|| {
                self.stretches.push(Stretch {
                    labels,
                    rows: Vec::new(),
                    elapsed: row.elapsed.or(end.map(length_of)),
                });
                self.stretches.len() - 1
            });
            self.stretches[position].rows.push(row);
        }
        if self.stretches.len() == first && !times.is_empty() {
            self.stretches.push(Stretch { labels: Labels::new(), rows: Vec::new(), elapsed: None });
        }
        for stretch in &mut self.stretches[first..] {
            stretch.elapsed = times
                .get(&interval_of(&stretch.labels).map(f64::to_bits))
                .copied()
                .or(stretch.elapsed);
        }
    }
}
