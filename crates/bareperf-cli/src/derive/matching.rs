//! Finding a formula's events among saved rows, which may spell them otherwise.

use std::collections::{BTreeSet, HashMap};

use bareperf::metrics::__private::{Amount, DURATION, NoPmus, Spelling};
use bareperf::metrics::{Figure, Metric, Metrics};
use bareperf::{Names, Status, Unit};

use super::saved::{Row, Stretch};

/// The vendors' names for two generic events.
const GENERIC: [(&str, &[&str]); 2] = [
    (
        "cycles",
        &["cpu_clk_unhalted.thread", "cpu_clk_unhalted.core", "ls_not_halted_cyc", "cpu_cycles"],
    ),
    ("instructions", &["inst_retired.any", "inst_retired", "ex_ret_instr"]),
];

/// The rows of one stretch.
pub struct Counts<'a> {
    stretch: &'a Stretch,
    by_key: HashMap<String, Vec<Candidate<'a>>>,
}

#[derive(Clone, Copy)]
struct Candidate<'a> {
    row: &'a Row,
    /// `None` for a name of another shape, which must then match whole.
    spelling: Option<Spelling<'a>>,
}

/// The same for all names of one event, and whether that is a clock.
fn key_of(name: &str) -> (String, bool) {
    let Some(spelling) = Spelling::of(name) else { return (name.to_lowercase(), false) };
    let base = spelling.base.to_lowercase();
    let base = GENERIC
        .iter()
        .find(|(_, others)| others.contains(&base.as_str()))
        .map_or(base, |(generic, _)| (*generic).into());
    match Names::in_tree(&NoPmus).event(&base) {
        Ok(named) => (named.event().to_string(), named.event().unit() == Unit::NANOSECONDS),
        Err(_) => (base, false),
    }
}

/// The kind of core that a PMU's name stands for. That of a CPU with one kind is `""`.
fn kind_of(pmu: Option<&str>) -> Option<&str> {
    match pmu {
        None => Some(""),
        Some(pmu) if pmu.eq_ignore_ascii_case("cpu") => Some(""),
        Some(pmu) => ["cpu_", "armv"]
            .iter()
            .any(|start| pmu.to_lowercase().starts_with(start))
            .then_some(pmu),
    }
}

/// The letters that change what is counted.
fn levels(modifiers: &str) -> String {
    let levels: String = "uk".chars().filter(|level| modifiers.contains(*level)).collect();
    if levels.len() == 2 { String::new() } else { levels }
}

impl<'a> Counts<'a> {
    pub fn of(stretch: &'a Stretch) -> Self {
        let mut by_key = HashMap::<String, Vec<Candidate<'a>>>::new();
        for row in &stretch.rows {
            by_key
                .entry(key_of(&row.event).0)
                .or_default()
                .push(Candidate { row, spelling: Spelling::of(&row.event) });
        }
        Self { stretch, by_key }
    }

    /// Each with its kind of core, if only the rows tell that. Those of one kind come together.
    pub fn figures(&self, metrics: &'a Metrics) -> Vec<(Option<&'a str>, Figure<'a>)> {
        let has_rows = |metric: &Metric<'_>| {
            metric.events().any(|event| !self.rows_for(event, metric.core()).is_empty())
        };
        // A hybrid CPU's counts may be of one kind of core alone.
        let kinds_with_rows =
            BTreeSet::from_iter(metrics.iter().filter(has_rows).filter_map(|metric| metric.core()));
        let mut figures = Vec::new();
        for metric in metrics.iter() {
            match metric.core() {
                Some(core) if kinds_with_rows.is_empty() || kinds_with_rows.contains(core) => {
                    figures.push((None, self.figure(metric, Some(core))))
                }
                Some(_) => {}
                None => figures.extend(
                    self.kinds_for(metric)
                        .into_iter()
                        .map(|kind| (kind, self.figure(metric, kind))),
                ),
            }
        }
        figures.sort_by_key(|(kind, _)| *kind);
        figures
    }

    /// The events that these figures lack altogether.
    pub fn missing(&self, figures: &[(Option<&str>, Figure<'a>)]) -> BTreeSet<&'a str> {
        let lacking = |(kind, figure): &(Option<&str>, Figure<'a>)| {
            let metric = figure.metric();
            let mut events = Vec::from_iter(
                metric.events().filter(|event| !event.eq_ignore_ascii_case(DURATION)),
            );
            events.retain(|event| self.rows_for(event, kind.or(metric.core())).is_empty());
            events
        };
        figures.iter().filter(|(_, figure)| figure.value().is_none()).flat_map(lacking).collect()
    }

    /// perf counts a generic event on each kind of core apart.
    fn kinds_for(&self, metric: Metric<'_>) -> BTreeSet<Option<&'a str>> {
        let names_no_pmu = |event: &&str| {
            Spelling::of(event).is_some_and(|spelling| kind_of(spelling.pmu) == Some(""))
        };
        let rows = metric
            .events()
            .filter(names_no_pmu)
            .flat_map(|event| self.by_key.get(&key_of(event).0))
            .flatten();
        let kinds = BTreeSet::from_iter(
            rows.filter_map(|found| kind_of(found.spelling?.pmu))
                .filter(|kind| !kind.is_empty())
                .map(Some),
        );
        if kinds.is_empty() { [None].into() } else { kinds }
    }

    /// At any privilege level. The best spelled come first.
    fn rows_for(&self, event: &str, core: Option<&str>) -> Vec<Candidate<'a>> {
        let mut found = self.by_key.get(&key_of(event).0).cloned().unwrap_or_default();
        let Some(wanted) = Spelling::of(event) else { return found };
        let is_on = |pmu: Option<&str>| match (kind_of(wanted.pmu), kind_of(pmu)) {
            (Some(""), Some(kind)) => {
                kind.eq_ignore_ascii_case(core.unwrap_or(""))
                    || kind.is_empty() && core != Some("cpu_atom")
            }
            (Some("cpu_core"), Some("")) => true,
            _ => pmu.zip(wanted.pmu).is_some_and(|(one, other)| one.eq_ignore_ascii_case(other)),
        };
        let is_software = |spelling: &Spelling<'_>| {
            spelling.pmu.is_none()
                && Names::in_tree(&NoPmus)
                    .event(spelling.base)
                    .is_ok_and(|named| !named.event().is_counted_by_hardware())
        };
        found.retain(|known| {
            known.spelling.is_some_and(|known| {
                known.has_the_terms_of(&wanted) && (is_on(known.pmu) || is_software(&known))
            })
        });
        found.sort_by_key(|known| {
            (
                known.row.number.is_none(),
                !known.spelling.is_some_and(|known| known.base.eq_ignore_ascii_case(wanted.base)),
            )
        });
        found
    }

    /// An event that names no level takes all of them. Failing that, all take user space, as an ordinary user's counts do.
    fn figure(&self, metric: Metric<'a>, core: Option<&str>) -> Figure<'a> {
        let [whole, narrowed] = ["", "u"].map(|usual| {
            let at_level = |event: &str| {
                let own = Spelling::of(event)
                    .map(|spelling| levels(spelling.modifiers))
                    .filter(|own| !own.is_empty());
                let is_a_clock = key_of(event).1;
                let mut rows = self.rows_for(event, core);
                rows.retain(|known| {
                    is_a_clock
                        || known.spelling.is_none_or(|known| {
                            levels(known.modifiers) == own.as_deref().unwrap_or(usual)
                        })
                });
                Vec::from_iter(rows.into_iter().map(|known| known.row))
            };
            HashMap::<&str, Vec<&Row>>::from_iter(
                metric.events().map(|event| (event, at_level(event))),
            )
        });
        let found =
            |rows: &HashMap<&str, Vec<&Row>>| rows.values().filter(|rows| !rows.is_empty()).count();
        let rows = if found(&narrowed) > found(&whole) { narrowed } else { whole };
        // An event that was counted in several groups is taken from the one that has the most of the others.
        let mut shared = HashMap::<Option<u64>, usize>::new();
        for candidates in rows.values() {
            for running in
                BTreeSet::from_iter(candidates.iter().map(|row| row.running.map(f64::to_bits)))
            {
                *shared.entry(running).or_default() += 1;
            }
        }
        metric.evaluate_amounts(|event| {
            if event.eq_ignore_ascii_case(DURATION) {
                let status =
                    if self.stretch.elapsed.is_some() { Status::Exact } else { Status::NotCounted };
                return Amount {
                    number: self.stretch.elapsed.map(|seconds| seconds * 1e9).ok_or(None),
                    status,
                };
            }
            let rank = |row: &&&Row| (row.number.is_some(), shared[&row.running.map(f64::to_bits)]);
            match rows[event].iter().rev().max_by_key(rank) {
                Some(Row { status: Status::NotSupported, .. }) => {
                    Amount::missing(Status::NotSupported, Some(&"the file has it as not supported"))
                }
                Some(row) => Amount { number: row.number.ok_or(None), status: row.status },
                None if self.rows_for(event, core).is_empty() => {
                    Amount::missing(Status::NotCounted, None)
                }
                None => Amount::missing(
                    Status::NotCounted,
                    Some(&"the file has it only at other privilege levels than the rest"),
                ),
            }
        })
    }
}
