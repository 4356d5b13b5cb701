//! Opening the events on what the scope names, and reading them.

use std::fmt;

use anyhow::Result;
use bareperf::{
    Count, Cpu, CpuScope, Error, ErrorKind, Event, Group, NamedEvent, PerCpu, Pid, Status, Target,
    Tid,
};

use super::detached::COMMAND;
use super::{DefinedProbes, Loss, Scope};
use crate::bad_input;

const MISSED_THREADS: &str =
    "threads kept starting while the events were opened, so some may be missing";

/// A CPU or thread that has rows of its own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Part {
    Cpu(Cpu),
    Thread(Tid, String),
}

impl Part {
    fn thread(tid: Tid) -> Self {
        let name = std::fs::read(format!("/proc/{tid}/comm")).unwrap_or_default();
        Self::Thread(tid, String::from_utf8_lossy(&name).trim_end_matches('\n').into())
    }
}

/// As in perf.
impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu(cpu) => write!(f, "CPU{cpu}"),
            Self::Thread(tid, name) => write!(f, "{name}-{tid}"),
        }
    }
}

/// What a row is about.
#[derive(Clone, Debug)]
pub struct Label {
    /// Of its event in the list.
    pub position: usize,
    pub name: String,
    pub part: Option<Part>,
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

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)
    }
}

enum Handles {
    Targets(Vec<(Option<Part>, Group)>),
    Cpus(Box<PerCpu>),
}

impl Handles {
    fn open(
        scope: &Scope,
        targets: &[(Option<Part>, Target)],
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
        let mut groups = Vec::new();
        let mut vanished = None;
        for (part, target) in targets {
            match Group::open(&events, *target) {
                Ok(group) => groups.push((part.clone(), group)),
                Err(error)
                    if error.kind() == ErrorKind::NoSuchTarget && may_have_exited(scope, part) =>
                {
                    vanished = Some(error);
                }
                Err(error) => return Err(error),
            }
        }
        match vanished {
            Some(error) if groups.is_empty() => Err(error),
            _ => Ok(Self::Targets(groups)),
        }
    }

    fn groups(&self) -> Vec<(Option<Part>, &Group)> {
        match self {
            Self::Targets(groups) => {
                groups.iter().map(|(part, group)| (part.clone(), group)).collect()
            }
            Self::Cpus(cpus) => {
                cpus.groups().map(|(cpu, group)| (Some(Part::Cpu(cpu)), group)).collect()
            }
        }
    }
}

/// Whether it is a thread that was listed a moment ago, and not one that the user named.
fn may_have_exited(scope: &Scope, part: &Option<Part>) -> bool {
    let Some(Part::Thread(tid, name)) = part else { return false };
    let was_named = scope.tids.contains(tid) || scope.pids.contains(&Pid::new(tid.get()));
    // A process's first thread keeps its name while any other runs.
    !was_named || scope.tids.is_empty() && !name.is_empty()
}

/// `held` is the command's process, if it waits for its events to be opened.
fn targets(scope: &Scope, held: Option<Pid>) -> Vec<(Option<Part>, Target)> {
    if let Some(threads) = scope.threads() {
        let target = |tid: Tid| {
            if scope.no_inherit { Target::thread(tid) } else { Target::thread(tid).inherit() }
        };
        threads.into_iter().map(|tid| (Some(Part::thread(tid)), target(tid))).collect()
    } else if let Some(pid) = held {
        vec![(None, Target::thread(Tid::new(pid.get())).enable_on_exec())]
    } else if scope.pids.is_empty() {
        vec![(None, COMMAND)]
    } else {
        scope.pids.iter().map(|pid| (None, Target::process(*pid))).collect()
    }
}

/// One group of the list, open on every target.
struct OpenedGroup {
    /// Of its first event in the list.
    position: usize,
    events: Vec<NamedEvent>,
    cgroup: Option<String>,
    handles: Result<Handles, Error>,
    /// Each target's counts when they were last taken.
    last: Vec<Vec<Count>>,
}

pub struct Counters {
    opened: Vec<OpenedGroup>,
    by_part: bool,
    /// After the events, since it must be dropped after them.
    _probes: DefinedProbes,
}

impl Counters {
    /// `held` is the command's process, if it waits for this before its `exec`.
    pub fn start(scope: &Scope, events: &[NamedEvent], held: Option<Pid>) -> Result<Self> {
        let targets = targets(scope, held);
        let mut probes = DefinedProbes::default();
        let mut opened = Vec::new();
        let mut position = 0;
        for events in events.chunk_by(|_, next| next.joins_group()) {
            let cgroup = scope.cgroup(position);
            if (position..position + events.len()).any(|member| scope.cgroup(member) != cgroup) {
                return Err(bad_input("the events of a group must have the same cgroup"));
            }
            position += events.len();
            match Handles::open(scope, &targets, events, cgroup, &mut probes) {
                // An event of a package may just have none of the chosen CPUs.
                Err(error)
                    if error.kind() == ErrorKind::NoSuchTarget && events[0].cpumask().is_none() =>
                {
                    let subject =
                        cgroup.map(String::from).or(scope.name()).unwrap_or("the command".into());
                    return Err(bad_input(format!("{subject}: {}", error.reason())));
                }
                handles => opened.push(OpenedGroup {
                    position: position - events.len(),
                    events: events.to_vec(),
                    cgroup: cgroup.map(String::from),
                    handles,
                    last: Vec::new(),
                }),
            }
        }
        for group in &mut opened {
            // The command's own `exec` starts its events.
            if !scope.is_the_command()
                && let Err(error) = group.groups().iter().try_for_each(|(_, group)| group.start())
            {
                group.handles = Err(error);
            }
        }
        Ok(Self { opened, by_part: scope.no_aggr || scope.per_thread, _probes: probes })
    }

    /// Each event's counts since the last call.
    pub fn take(&mut self) -> Vec<Measurement> {
        self.opened.iter_mut().flat_map(|group| group.take(self.by_part)).collect()
    }
}

impl OpenedGroup {
    fn groups(&self) -> Vec<(Option<Part>, &Group)> {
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
        let before = std::mem::replace(&mut self.last, now);
        let mut differences = self.last.clone();
        for (count, before) in differences.iter_mut().flatten().zip(before.iter().flatten()) {
            *count = *count - *before;
        }
        Ok(differences)
    }

    fn take(&mut self, by_part: bool) -> Vec<Measurement> {
        let differences = self.differences();
        let groups = self.groups();
        // Each row adds up a range of the targets.
        let rows: Vec<(Option<Part>, std::ops::Range<usize>)> = match groups.len() {
            1.. if by_part => groups
                .iter()
                .enumerate()
                .map(|(target, (part, _))| (part.clone(), target..target + 1))
                .collect(),
            targets => vec![(None, 0..targets)],
        };
        let may_miss_threads = groups.iter().any(|(_, group)| group.may_miss_threads());
        let mut measurements = Vec::new();
        for (index, named) in self.events.iter().enumerate() {
            measurements.extend(rows.iter().cloned().map(|(part, targets)| Measurement {
                label: Label {
                    position: self.position + index,
                    name: named.name().to_owned(),
                    part,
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
