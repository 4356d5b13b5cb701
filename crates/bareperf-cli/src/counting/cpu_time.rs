//! User and system time, which the scheduler keeps apart from any event.

use std::iter::Sum;
use std::ops::{Add, Sub};
use std::process::Child;
use std::time::Duration;

use bareperf::{CpuSet, Pid};

use super::Scope;
use crate::sys::{children_cpu_time, clock_tick};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CpuTime {
    pub user: Duration,
    pub system: Duration,
}

impl CpuTime {
    pub fn total(self) -> Duration {
        self.user + self.system
    }

    /// Of all the children that have been waited for.
    pub fn of_children() -> Self {
        let [user, system] = children_cpu_time();
        Self { user, system }
    }

    /// Of all its threads, and none of its children.
    pub fn of_process(pid: Pid) -> Option<Self> {
        Self::of_task(&format!("/proc/{pid}/stat"), false)
    }

    fn of_task(path: &str, with_children: bool) -> Option<Self> {
        let stat = std::fs::read(path).ok()?;
        // The name may hold any character. The four times start at the 12th field after it.
        let stat = String::from_utf8_lossy(&stat);
        let ticks = numbers(stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(4))?;
        let [user, system, of_children @ ..] = <[u64; 4]>::try_from(ticks).ok()?;
        let [more_user, more_system] = if with_children { of_children } else { [0; 2] };
        Some(Self::of_ticks(user + more_user, system + more_system))
    }

    fn of_cpus(chosen: Option<&CpuSet>) -> Option<Self> {
        let is_chosen = |name: &str| match chosen {
            Some(cpus) => cpus.iter().any(|cpu| name == format!("cpu{cpu}")),
            None => name == "cpu",
        };
        let mut total = Self::default();
        for line in std::fs::read_to_string("/proc/stat").ok()?.lines() {
            let mut words = line.split_whitespace();
            if words.next().is_some_and(is_chosen)
                && let [user, nice, system, _, _, interrupts, soft_interrupts, ..] =
                    numbers(words)?[..]
            {
                total = total + Self::of_ticks(user + nice, system + interrupts + soft_interrupts);
            }
        }
        Some(total)
    }

    fn of_ticks(user: u64, system: u64) -> Self {
        let [user, system] = [user, system].map(|ticks| clock_tick().mul_f64(ticks as f64));
        Self { user, system }
    }
}

fn numbers<'a>(words: impl Iterator<Item = &'a str>) -> Option<Vec<u64>> {
    words.map(|word| word.parse().ok()).collect()
}

impl Add for CpuTime {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { user: self.user + other.user, system: self.system + other.system }
    }
}

/// A time from /proc is rounded down, so a later one can seem to be the smaller.
impl Sub for CpuTime {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        let user = self.user.saturating_sub(earlier.user);
        Self { user, system: self.system.saturating_sub(earlier.system) }
    }
}

impl Sum for CpuTime {
    fn sum<I: Iterator<Item = Self>>(times: I) -> Self {
        times.fold(Self::default(), Add::add)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoCpuTime {
    NotKept,
    /// It is not that of what was counted.
    Disagrees,
}

/// The CPU time of what a scope counts.
pub struct CpuClock<'a> {
    scope: &'a Scope,
    /// Each running process or thread as it was last seen, since it cannot be asked once it has gone.
    tasks: Vec<Task>,
    last_taken: Option<CpuTime>,
}

struct Task {
    stat_path: String,
    is_a_process: bool,
    time: CpuTime,
}

impl<'a> CpuClock<'a> {
    pub fn start(scope: &'a Scope) -> Self {
        let task = |stat_path: String, is_a_process: bool| Task {
            stat_path,
            is_a_process,
            time: CpuTime::default(),
        };
        let processes = scope.pids.iter().map(|pid| task(format!("/proc/{pid}/stat"), true));
        let threads =
            scope.tids.iter().map(|tid| task(format!("/proc/{tid}/task/{tid}/stat"), false));
        let tasks = processes.chain(threads).collect();
        let mut clock = Self { scope, tasks, last_taken: None };
        let _ = clock.take(None, None);
        clock
    }

    /// To be called every so often while other processes are counted.
    pub fn look(&mut self) {
        for task in &mut self.tasks {
            let with_children = task.is_a_process && !self.scope.no_inherit;
            task.time = CpuTime::of_task(&task.stat_path, with_children).unwrap_or(task.time);
        }
    }

    /// The time since the last call. `running` is the command, until it has been waited for.
    ///
    /// The scheduler adds a child's whole time to its parent's only when the child is waited for, and
    /// keeps none for a thread with all that it started. So the sum must agree with what `task-clock` has `counted`.
    pub fn take(
        &mut self,
        running: Option<&Child>,
        counted: Option<Duration>,
    ) -> Result<CpuTime, NoCpuTime> {
        self.look();
        let now = if !self.scope.cgroups.is_empty() {
            None
        } else if self.scope.is_system_wide() {
            CpuTime::of_cpus(self.scope.cpus.as_ref())
        } else if self.scope.is_the_command() {
            let path = running.map(|child| format!("/proc/{}/stat", child.id()));
            let so_far = path.and_then(|path| CpuTime::of_task(&path, true));
            Some(CpuTime::of_children() + so_far.unwrap_or_default())
        } else {
            Some(self.tasks.iter().map(|task| task.time).sum())
        };
        let before = std::mem::replace(&mut self.last_taken, now);
        let (now, before) = now.zip(before).ok_or(NoCpuTime::NotKept)?;
        let time = now - before;
        // Each of a task's two times is rounded down to a tick, and a start or an exit is not all counted.
        let rounding = clock_tick() * 2 * (self.tasks.len() as u32).max(1);
        match counted {
            Some(counted) if counted.abs_diff(time.total()) > rounding + counted / 10 => {
                Err(NoCpuTime::Disagrees)
            }
            _ => Ok(time),
        }
    }
}
