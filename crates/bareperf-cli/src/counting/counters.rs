//! Opening the events on what the scope names, and reading them.

use anyhow::Result;
use bareperf::{
    Count, Cpu, CpuScope, Error, ErrorKind, Event, Group, NamedEvent, PerCpu, Status, Target,
};

use super::detached::COMMAND;
use super::{DefinedProbes, Loss, Scope};
use crate::bad_input;

const MISSED_THREADS: &str =
    "threads kept starting while the events were opened, so some may be missing";

/// What a row is about.
#[derive(Clone, Debug)]
pub struct Label {
    /// Of its event in the list.
    pub position: usize,
    pub name: String,
    pub cpu: Option<Cpu>,
    pub cgroup: Option<String>,
}

/// One event over one stretch of time.
#[derive(Clone, Debug)]
pub struct Measurement {
    pub label: Label,
    pub event: Event,
    /// A count for each process or CPU, or why there is none.
    pub counts: Result<Vec<Count>, Failure>,
    /// Why the counts are too low, if they are known to be.
    pub shortfall: Option<String>,
}

impl Measurement {
    /// Withdraws the counts, or marks them as too low.
    pub fn suffer(&mut self, loss: &Loss) {
        match (loss.clone(), &self.counts) {
            (_, Err(_)) => {}
            (Loss::All(reason), _) => {
                self.counts = Err(Failure { status: Status::NotPermitted, reason })
            }
            (Loss::Part(reason), _) => self.shortfall = Some(reason),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub status: Status,
    pub reason: String,
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.reason)
    }
}

enum Handles {
    Targets(Vec<Group>),
    Cpus(Box<PerCpu>),
}

impl Handles {
    fn open(
        scope: &Scope,
        events: &[NamedEvent],
        cgroup: Option<&str>,
        probes: &mut DefinedProbes,
    ) -> Result<Self, Error> {
        if scope.is_system_wide() {
            let cpus =
                cgroup.filter(|name| !name.is_empty()).map_or(CpuScope::system(), CpuScope::cgroup);
            return PerCpu::open(
                events,
                scope.cpus.as_ref().map_or(cpus, |chosen| cpus.on_cpus(chosen)),
            )
            .map(Box::new)
            .map(Self::Cpus);
        }
        let events = probes.inheritable(events)?;
        let pids = &scope.pids;
        let targets =
            pids.iter().copied().map(Target::process).chain(pids.is_empty().then_some(COMMAND));
        targets
            .map(|target| Group::open(&events, target))
            .collect::<Result<_, _>>()
            .map(Self::Targets)
    }

    fn groups(&self) -> Vec<(Option<Cpu>, &Group)> {
        match self {
            Self::Targets(groups) => groups.iter().map(|group| (None, group)).collect(),
            Self::Cpus(cpus) => cpus.groups().map(|(cpu, group)| (Some(cpu), group)).collect(),
        }
    }
}

/// One group of the list, open on every target.
struct Unit {
    /// Of its first event in the list.
    position: usize,
    events: Vec<NamedEvent>,
    cgroup: Option<String>,
    handles: Result<Handles, Error>,
    /// Each target's counts when they were last taken.
    last: Vec<Vec<Count>>,
}

pub struct Counters {
    units: Vec<Unit>,
    by_cpu: bool,
    /// After the units, since it must be dropped after them.
    _probes: DefinedProbes,
}

impl Counters {
    pub fn start(scope: &Scope, events: &[NamedEvent]) -> Result<Self> {
        let mut probes = DefinedProbes::default();
        let (mut units, mut position) = (Vec::new(), 0);
        for events in events.chunk_by(|_, next| next.joins_group()) {
            let cgroup = scope.cgroup(position);
            if (position..position + events.len()).any(|member| scope.cgroup(member) != cgroup) {
                return Err(bad_input("the events of a group must have the same cgroup"));
            }
            position += events.len();
            match Handles::open(scope, events, cgroup, &mut probes) {
                // An event of a package may just have none of the chosen CPUs.
                Err(error)
                    if error.kind() == ErrorKind::NoSuchTarget && events[0].cpumask().is_none() =>
                {
                    let subject =
                        cgroup.map(String::from).or(scope.name()).unwrap_or("the command".into());
                    return Err(bad_input(format!("{subject}: {}", error.reason())));
                }
                handles => units.push(Unit {
                    position: position - events.len(),
                    events: events.to_vec(),
                    cgroup: cgroup.map(String::from),
                    handles,
                    last: Vec::new(),
                }),
            }
        }
        for unit in units.iter_mut().filter(|_| !scope.is_the_command()) {
            if let Err(error) = unit.groups().iter().try_for_each(|(_, group)| group.start()) {
                unit.handles = Err(error);
            }
        }
        Ok(Self { units, by_cpu: scope.no_aggr, _probes: probes })
    }

    /// Each event's counts since the last call.
    pub fn take(&mut self) -> Vec<Measurement> {
        self.units.iter_mut().flat_map(|unit| unit.take(self.by_cpu)).collect()
    }
}

impl Unit {
    fn groups(&self) -> Vec<(Option<Cpu>, &Group)> {
        self.handles.iter().flat_map(Handles::groups).collect()
    }

    /// For each target, each event's count since the last call.
    fn differences(&mut self) -> Result<Vec<Vec<Count>>, Error> {
        self.handles.as_ref().map_err(|error| *error)?;
        let now = self
            .groups()
            .iter()
            .map(|(_, group)| group.read().map(|counts| counts.to_vec()))
            .collect::<Result<_, _>>()?;
        let (before, mut differences) = (std::mem::replace(&mut self.last, now), self.last.clone());
        differences
            .iter_mut()
            .flatten()
            .zip(before.iter().flatten())
            .for_each(|(count, before)| *count = *count - *before);
        Ok(differences)
    }

    fn take(&mut self, by_cpu: bool) -> Vec<Measurement> {
        let (differences, groups) = (self.differences(), self.groups());
        // Each row adds up a range of the targets.
        let rows: Vec<(Option<Cpu>, std::ops::Range<usize>)> = match groups.len() {
            1.. if by_cpu => groups
                .iter()
                .enumerate()
                .map(|(target, (cpu, _))| (*cpu, target..target + 1))
                .collect(),
            targets => vec![(None, 0..targets)],
        };
        let may_miss_threads = groups.iter().any(|(_, group)| group.may_miss_threads());
        let mut measurements = Vec::new();
        for (index, named) in self.events.iter().enumerate() {
            measurements.extend(rows.iter().cloned().map(|(cpu, targets)| Measurement {
                label: Label {
                    position: self.position + index,
                    name: named.name().to_owned(),
                    cpu,
                    cgroup: self.cgroup.clone(),
                },
                event: groups.first().map_or(*named.event(), |(_, group)| group.events()[index]),
                counts: match &differences {
                    Ok(differences) => {
                        Ok(differences[targets].iter().map(|counts| counts[index]).collect())
                    }
                    Err(error) => Err(self.failure(index, error)),
                },
                shortfall: may_miss_threads.then(|| MISSED_THREADS.into()),
            }));
        }
        measurements
    }

    fn failure(&self, index: usize, error: &Error) -> Failure {
        match error.event_index().filter(|culprit| *culprit != index) {
            Some(culprit) => Failure {
                status: Status::Failed,
                reason: format!("its group failed at {}", self.events[culprit]),
            },
            None => Failure { status: error.kind().into(), reason: error.reason().to_string() },
        }
    }
}
