//! From the flags to the events to count, and from the results to the exit status.

use anyhow::Result;
use bareperf::metrics::Metrics;
use bareperf::{Event, EventList, NamedEvent};

use super::baseline::{Baseline, Entry};
use super::figure::{BYTES, NANOSECONDS, PEAK_MEMORY, TIME};
use super::limit::Limit;
use super::machine::Machine;
use super::sheet::{Against, Sheet};
use super::text::{printable, tell};
use super::verdict::Verdict;
use super::{FAILED, GateOptions, REGRESSED, Results, bad_input, output};

const MOST_EVENTS: usize = 64;

/// What is measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind<'a> {
    /// Those of this target.
    Benchmarks(&'a str),
    /// This many.
    Commands(usize),
}

#[derive(Debug)]
pub struct Gate<'a> {
    options: &'a GateOptions,
    kind: Kind<'a>,
    package: Option<String>,
    baseline: Option<Baseline>,
    event_list: String,
    events: Vec<NamedEvent>,
    /// Each names its event as the results do.
    limits: Vec<Limit>,
}

type Resolver<'a> = &'a dyn Fn(&str) -> Result<EventList>;

impl Kind<'_> {
    pub(super) fn target(&self) -> Option<&str> {
        match self {
            Self::Benchmarks(target) => Some(target),
            Self::Commands(_) => None,
        }
    }
}

impl<'a> Gate<'a> {
    /// Checks all that can be checked before measuring.
    pub fn new(
        options: &'a GateOptions,
        kind: Kind<'a>,
        default_events: &str,
        metrics: &Metrics,
        resolve: Resolver<'_>,
    ) -> Result<Self> {
        let baseline = options.baseline.as_deref().map(Baseline::load).transpose()?;
        options.save_baseline.as_deref().map(Baseline::check_for_saving).transpose()?;
        let event_list = if options.events.is_empty() {
            default_events.into()
        } else {
            options.events.join(",")
        };
        let package = kind.target().and_then(|_| std::env::var("CARGO_PKG_NAME").ok());
        let mut gate = Self {
            options,
            kind,
            package,
            baseline,
            events: Vec::new(),
            event_list,
            limits: Vec::new(),
        };
        for event in &resolve(&gate.event_list)? {
            gate.add_event(event.clone().in_user_space())?;
        }
        for limit in &options.limits {
            match metrics.by_name(&limit.event) {
                Some(metric) => {
                    gate.add_limit(limit, metric.full_name().to_string(), metric.unit())?
                }
                None => gate.add_limit_on_event(limit, resolve)?,
            }
        }
        let is_taken = |name: &str| {
            gate.events
                .iter()
                .map(NamedEvent::name)
                .chain([TIME, PEAK_MEMORY])
                .any(|known| known.eq_ignore_ascii_case(name))
        };
        if let Some(metric) = metrics.iter().find(|metric| is_taken(metric.name())) {
            return Err(bad_input(format!(
                "both an event and a metric are named {}",
                metric.name()
            )));
        }
        Ok(gate)
    }

    /// Those that were asked for, and then any others that a limit needs.
    pub fn events(&self) -> &[NamedEvent] {
        &self.events
    }

    /// The text that resolves to those.
    pub(crate) fn event_list(&self) -> &str {
        &self.event_list
    }

    fn add_event(&mut self, event: NamedEvent) -> Result<()> {
        let is_the_same = |name: &str| name.eq_ignore_ascii_case(event.name());
        if self.events.iter().map(NamedEvent::name).chain([TIME, PEAK_MEMORY]).any(is_the_same) {
            return Err(bad_input(format!("there are two events named {}", event.name())));
        } else if self.events.len() == MOST_EVENTS {
            return Err(bad_input(format!("at most {MOST_EVENTS} events can be compared")));
        }
        self.events.push(event);
        Ok(())
    }

    fn add_limit_on_event(&mut self, limit: &Limit, resolve: Resolver<'_>) -> Result<()> {
        let refuse = |why: &str| limit.refused(why);
        let (event, unit): (String, String) = match limit.event.to_lowercase().as_str() {
            TIME => (TIME.into(), NANOSECONDS.into()),
            PEAK_MEMORY if self.kind.target().is_some() => {
                return Err(refuse("only commands have that figure"));
            }
            PEAK_MEMORY => (PEAK_MEMORY.into(), BYTES.into()),
            _ => {
                let event = self
                    .find_or_add(&limit.event, resolve)
                    .map_err(|why| refuse(&why.to_string()))?;
                (event.name().to_owned(), event.event().unit().to_string())
            }
        };
        self.add_limit(limit, event, &unit)
    }

    fn add_limit(&mut self, limit: &Limit, event: String, unit: &str) -> Result<()> {
        let refuse = |why: &str| limit.refused(why);
        if limit.unit.is_some_and(|written| written != unit) {
            return Err(refuse("the event is not measured in that unit"));
        } else if limit.bound.needs_a_reference()
            && self.baseline.is_none()
            && !matches!(self.kind, Kind::Commands(2..))
        {
            return Err(refuse("a change needs something to change from; add --baseline FILE"));
        }
        self.limits.push(Limit { event, ..limit.clone() });
        Ok(())
    }

    fn find_or_add(&mut self, name: &str, resolve: Resolver<'_>) -> Result<NamedEvent> {
        if let Some(known) =
            self.events.iter().find(|known| known.name().eq_ignore_ascii_case(name))
        {
            return Ok(known.clone());
        }
        let [event] = &resolve(name)?[..] else {
            return Err(bad_input("give each event a --limit of its own"));
        };
        let event = event.clone().in_user_space();
        if let Some(known) = self.events.iter().find(|known| count_the_same(known, &event)) {
            return Ok(known.clone());
        }
        self.add_event(event.clone())?;
        self.event_list += &format!(",{name}");
        Ok(event)
    }

    /// Prints, judges and saves. Returns the status to exit with.
    pub fn conclude(&self, results: Results) -> Result<u8> {
        let Results { known, subjects, failures, notes } = results;
        let machine = Machine::this(self.kind.target().map(|_| env!("BAREPERF_COMPILER")));
        let entries = Vec::from_iter(subjects.iter().map(|subject| self.entry_for(&subject.name)));
        let against = match (&self.baseline, self.kind) {
            (Some(_), _) => Against::Entries(&entries),
            (None, Kind::Commands(_)) => Against::TheFirst,
            (None, Kind::Benchmarks(_)) => Against::Nothing,
        };
        let mut sheet = Sheet::new(&subjects, against, &machine, notes);
        let (kept, gone): (Vec<&Entry>, Vec<&Entry>) =
            self.own_entries().partition(|entry| known.contains(&entry.name));
        if self.kind.target().is_some() && !gone.is_empty() {
            let names = Vec::from_iter(gone.iter().map(|entry| entry.name.as_str()));
            sheet.note(format!(
                "the baseline also has {}, which the code no longer does",
                names.join(", ")
            ));
        }
        // If all are new, the baseline is the wrong one.
        let allows_new = self.options.allow_new && !kept.is_empty();
        let mut verdict = Verdict::of(&mut sheet, &self.limits, allows_new, self.kind);
        let status = match (failures.is_empty(), verdict.breaches.is_empty()) {
            (true, true) => 0,
            (true, false) => REGRESSED,
            (false, _) => FAILED,
        };
        verdict.breaches.splice(0..0, failures);
        output::print(self.options, self.kind, &sheet, &verdict)?;
        match &self.options.save_baseline {
            Some(_) if status == REGRESSED => {
                tell(
                    "The baseline was not saved. To accept the change, save it with no --limit.\n",
                );
            }
            Some(_) if status != 0 => tell("The baseline was not saved.\n"),
            Some(path) if !sheet.rows.is_empty() => {
                let path = Baseline::update(path, |entries| {
                    self.replace(entries, &known, &sheet, &machine)
                })?;
                tell(format_args!("Saved the baseline {}\n", printable(&path.to_string_lossy())));
            }
            _ => {}
        }
        Ok(status)
    }

    fn is_ours(&self, entry: &Entry) -> bool {
        let is_of_another_package =
            matches!((&entry.package, &self.package), (Some(theirs), Some(ours)) if theirs != ours);
        entry.target.as_deref() == self.kind.target() && !is_of_another_package
    }

    fn own_entries(&self) -> impl Iterator<Item = &Entry> {
        self.baseline
            .iter()
            .flat_map(|baseline| &baseline.entries)
            .filter(|entry| self.is_ours(entry))
    }

    fn entry_for(&self, name: &str) -> Option<&Entry> {
        let ours = Vec::from_iter(self.own_entries());
        match (self.kind, &ours[..]) {
            // The old program and the new one seldom have the same path.
            (Kind::Commands(1), [only]) => Some(only),
            _ => ours.into_iter().find(|entry| entry.name == name),
        }
    }

    /// Other targets' entries stay, and so do those of benchmarks that exist but were not chosen.
    fn replace(
        &self,
        entries: &mut Vec<Entry>,
        known: &[String],
        sheet: &Sheet,
        machine: &Machine,
    ) {
        let was_measured = |name: &String| sheet.rows.iter().any(|row| row.name == *name);
        entries.retain(|entry| {
            !self.is_ours(entry) || known.contains(&entry.name) && !was_measured(&entry.name)
        });
        entries.extend(sheet.rows.iter().map(|row| Entry {
            package: self.package.clone(),
            target: self.kind.target().map(String::from),
            name: row.name.clone(),
            under_shell: row.under_shell,
            machine: machine.clone(),
            figures: row.cells.iter().filter_map(|cell| cell.figure.clone().ok()).collect(),
        }));
    }
}

/// Whatever their names. On a hybrid CPU they must agree for each kind of core.
pub(crate) fn count_the_same(first: &NamedEvent, second: &NamedEvent) -> bool {
    first.encodings().map(Event::attr).eq(second.encodings().map(Event::attr))
        && first.probe() == second.probe()
}
