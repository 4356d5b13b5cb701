//! Opening the events on what the options name, and reading them.

use anyhow::{Result, bail};
use bareperf::{Count, Error, ErrorKind, Event, EventList, Group, List, NamedEvent, Pid, Target};

use super::Options;

/// One event over one stretch of time.
#[derive(Clone, Debug)]
pub struct Measurement {
    pub name: String,
    pub event: Event,
    /// A count for each process or CPU, or why there is none.
    pub counts: Result<Vec<Count>, Failure>,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub kind: ErrorKind,
    pub reason: String,
}

/// One group of the list, open on every target.
struct Unit {
    events: Vec<NamedEvent>,
    /// Each with its counts when they were last taken.
    groups: Result<Vec<(Group, List<Count>)>, Error>,
}

pub struct Counters(Vec<Unit>);

impl Counters {
    pub fn start(options: &Options, events: &EventList) -> Result<Self> {
        let mut pids = options.pids.clone();
        pids.sort_unstable();
        pids.dedup();
        // The command inherits the events, stopped, and its `exec` starts them. Ours never start.
        let targets: Vec<Target> = match &pids[..] {
            [] => vec![Target::calling_thread().inherit().enable_on_exec()],
            pids => pids.iter().map(|pid| Target::process(Pid::new(*pid))).collect(),
        };
        let mut units = Vec::new();
        for events in events.groups() {
            let open = |target: &Target| {
                Group::open(events, *target)
                    .and_then(|group| group.read().map(|zero| (group, zero)))
            };
            match targets.iter().map(open).collect() {
                Err(error) if Error::kind(&error) == ErrorKind::NoSuchTarget => {
                    bail!("{}: {}", options.subject(), error.reason())
                }
                groups => units.push(Unit { events: events.to_vec(), groups }),
            }
        }
        if units
            .iter()
            .flat_map(|unit| unit.groups.iter().flatten())
            .any(|(group, _)| group.may_miss_threads())
        {
            eprintln!(
                "bareperf: threads kept starting while the events were opened, so some may be missing from the counts"
            );
        }
        for unit in units.iter_mut().filter(|_| !pids.is_empty()) {
            if let Err(error) =
                unit.groups.iter().flatten().try_for_each(|(group, _)| group.start())
            {
                unit.groups = Err(error);
            }
        }
        Ok(Self(units))
    }

    /// Each event's counts since the last call.
    pub fn take(&mut self) -> Vec<Measurement> {
        self.0.iter_mut().flat_map(Unit::take).collect()
    }
}

impl Unit {
    fn take(&mut self) -> Vec<Measurement> {
        let since_last = |(group, last): &mut (Group, List<Count>)| -> Result<Vec<Count>, Error> {
            let before = std::mem::replace(last, group.read()?);
            Ok(last.iter().zip(&before).map(|(now, before)| *now - *before).collect())
        };
        let by_target: Result<Vec<Vec<Count>>, Error> = self
            .groups
            .as_mut()
            .map_err(|error| *error)
            .and_then(|groups| groups.iter_mut().map(since_last).collect());
        let opened = self.groups.iter().flatten().next().map(|(group, _)| group.events());
        let measurement = |(index, named): (usize, &NamedEvent)| Measurement {
            name: named.name().to_owned(),
            event: opened.map_or(*named.event(), |events| events[index]),
            counts: match &by_target {
                Ok(by_target) => Ok(by_target.iter().map(|counts| counts[index]).collect()),
                Err(error) => Err(self.failure(index, error)),
            },
        };
        self.events.iter().enumerate().map(measurement).collect()
    }

    fn failure(&self, index: usize, error: &Error) -> Failure {
        match error.event_index().filter(|culprit| *culprit != index) {
            Some(culprit) => Failure {
                kind: ErrorKind::Other,
                reason: format!("its group failed at {}", self.events[culprit]),
            },
            None => Failure { kind: error.kind(), reason: error.reason().to_string() },
        }
    }
}
