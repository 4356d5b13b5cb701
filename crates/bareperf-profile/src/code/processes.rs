//! The live processes: their threads' names, and what is mapped where.

use std::collections::{HashMap, HashSet, VecDeque};
use std::io;
use std::time::{Duration, SystemTime};

use bareperf::record::Thread;
use bareperf::{Pid, Tid};

use super::address_space::{AddressSpace, Span};
use super::{Identity, Mapping, ModuleId, Modules, RuntimeId, Runtimes, View, copies, runtimes};
use crate::elf::Root;
use crate::procfs::{self, ClockId, Region};

/// A thread is still sampled in the kernel for a moment after the record of its exit.
const REMEMBERED_EXITS: usize = 64;

/// Whether a process's mappings at some moment are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Knowledge {
    Known,
    /// Records were lost, and /proc has not been asked since.
    NotYetRead,
    Unknown,
}

#[derive(Debug, Default)]
pub(super) struct Process {
    pub(super) space: AddressSpace,
    /// From when `space` is right, once there has been a loss.
    known_from: Option<Duration>,
    threads: HashSet<Tid>,
    pub(super) root: Root,
    /// The first file that `exec` mapped, which cannot be unloaded.
    program: Option<ModuleId>,
    awaits_program: bool,
    pub(super) runtime: Option<RuntimeId>,
}

#[derive(Debug)]
pub(crate) struct Code {
    processes: HashMap<Pid, Process>,
    names: HashMap<Tid, String>,
    exited: VecDeque<(Tid, String)>,
    modules: Modules,
    runtimes: Runtimes,
    clock: ClockId,
    /// Until when records may be missing.
    last_loss: Option<Duration>,
}

impl Code {
    pub(crate) fn new(clock: ClockId) -> Self {
        Self {
            processes: HashMap::new(),
            names: HashMap::from([(Tid::new(0), "swapper".into())]),
            exited: VecDeque::new(),
            modules: Modules::default(),
            runtimes: Runtimes::default(),
            clock,
            last_loss: None,
        }
    }

    pub(crate) fn into_files(self) -> (Modules, Runtimes) {
        (self.modules, self.runtimes)
    }

    pub(crate) fn view(&mut self, pid: Pid, time: Duration) -> View<'_> {
        let is_known = self.knowledge_of(pid, time) == Knowledge::Known;
        View {
            pid,
            time,
            process: if is_known { self.processes.get_mut(&pid) } else { None },
            names: &self.names,
            modules: &mut self.modules,
            runtimes: &mut self.runtimes,
        }
    }

    pub(crate) fn knowledge_of(&self, pid: Pid, time: Duration) -> Knowledge {
        if self.last_loss.is_none() {
            return Knowledge::Known;
        }
        match self.processes.get(&pid).and_then(|process| process.known_from) {
            Some(from) if from <= time => Knowledge::Known,
            Some(_) => Knowledge::Unknown,
            None => Knowledge::NotYetRead,
        }
    }

    pub(crate) fn forget_all_mappings(&mut self) {
        self.last_loss = Some(procfs::sample_time(self.clock));
        for process in self.processes.values_mut() {
            process.known_from = None;
            process.program = None;
            process.awaits_program = false;
        }
    }

    /// Whether a record from then may have been undone by one that was lost.
    fn is_in_doubt(&self, time: Duration) -> bool {
        self.last_loss.is_some_and(|loss| time <= loss)
    }

    /// Takes a process's mappings from /proc, and returns them. Records from before now may still
    /// be applied on top, since they lead to the same end.
    pub(crate) fn read_mappings(&mut self, pid: Pid) -> io::Result<Vec<Mapping>> {
        let regions = procfs::regions(pid);
        let process = self.processes.entry(pid).or_default();
        process.space = AddressSpace::default();
        process.root.follow(pid);
        let has_any = regions.as_ref().is_ok_and(|regions| !regions.is_empty());
        process.known_from =
            Some(if has_any { procfs::sample_time(self.clock) } else { Duration::MAX });

        let regions = regions?;
        let mut mappings = Vec::new();
        for (position, region) in regions.iter().enumerate().filter(|(_, region)| region.is_code) {
            let mut mapping = Mapping::of_region(pid, region);
            let mut module = self.insert(&mapping, None);
            if let Some(before) = regions[..position].last()
                && self.modules.get(module).is_generated
                && let Some(original) = self.original_of(&mapping, before)
            {
                module = self.insert(&original, None);
                mapping = original;
            }
            if let Some(id) = self.modules.get(module).build_id() {
                mapping.identity = Identity::BuildId(id.into());
            }
            mappings.push(mapping);
        }
        Ok(mappings)
    }

    fn original_of(&mut self, copy: &Mapping, before: &Region) -> Option<Mapping> {
        let root = &self.processes.get(&copy.pid)?.root;
        copies::possible_originals(copy, before).into_iter().find(|original| {
            let span = span_of(original, self.modules.add(original, root, None));
            !self.modules.get(span.module).is_generated
                && copies::is_copy(copy.pid, &span, &mut self.modules) == Some(true)
        })
    }

    pub(crate) fn map(&mut self, mapping: &Mapping, time: Duration) {
        if self.is_in_doubt(time) {
            return;
        }
        self.processes.entry(mapping.pid).or_default().root.follow(mapping.pid);
        let age = procfs::sample_time(self.clock).saturating_sub(time);
        self.insert(mapping, SystemTime::now().checked_sub(age));
    }

    fn insert(&mut self, mapping: &Mapping, mapped_at: Option<SystemTime>) -> ModuleId {
        let pid = mapping.pid;
        let process = self.processes.entry(pid).or_default();
        let module = self.modules.add(mapping, &process.root, mapped_at);
        let is_generated = self.modules.get(module).is_generated;
        if process.awaits_program && !is_generated {
            process.awaits_program = false;
            process.program = Some(module);
        }
        for old in process.space.insert(span_of(mapping, module)) {
            if is_generated && !self.modules.get(old.module).is_generated {
                let is_the_program = process.program == Some(old.module);
                if copies::is_copy(pid, &old, &mut self.modules).unwrap_or(is_the_program) {
                    process.space.insert(old);
                }
            }
        }
        if runtimes::is_dump(&mapping.path) {
            let runtime = process.runtime(pid, &self.names, &mut self.runtimes);
            self.runtimes.note_dump(runtime, mapping, &process.root);
        }
        module
    }

    pub(crate) fn name(&mut self, thread: Thread, name: &[u8]) {
        self.processes.entry(thread.pid).or_default().threads.insert(thread.tid);
        self.names.insert(thread.tid, String::from_utf8_lossy(name).into_owned());
    }

    pub(crate) fn name_of(&self, tid: Tid) -> &str {
        let of_exited = || self.exited.iter().rfind(|(id, _)| *id == tid).map(|(_, name)| name);
        self.names.get(&tid).or_else(of_exited).map_or("", String::as_str)
    }

    pub(crate) fn exec(&mut self, pid: Pid, time: Duration) {
        let is_in_doubt = self.is_in_doubt(time);
        let process = self.processes.entry(pid).or_default();
        if let Some(runtime) = process.runtime.take() {
            self.runtimes.note_exec(runtime);
        }
        process.threads.clear();
        if !is_in_doubt {
            process.space = AddressSpace::default();
            process.known_from = Some(time);
            process.awaits_program = true;
        }
    }

    pub(crate) fn fork(&mut self, parent: Thread, child: Thread, time: Duration) {
        if parent.pid != child.pid {
            let mut process = Process::default();
            if let Some(original) = self.processes.get(&parent.pid) {
                process.root = original.root.clone();
                if self.knowledge_of(parent.pid, time) == Knowledge::Known {
                    process.space = original.space.clone();
                    process.program = original.program;
                    process.known_from = Some(time);
                }
            }
            self.processes.insert(child.pid, process);
        }
        let name = self.name_of(parent.tid).to_owned();
        self.name(child, name.as_bytes());
    }

    pub(crate) fn exit(&mut self, thread: Thread) {
        self.exited.extend(self.names.remove_entry(&thread.tid));
        if self.exited.len() > REMEMBERED_EXITS {
            self.exited.pop_front();
        }
        let was_last = |process: &mut Process| {
            process.threads.remove(&thread.tid) && process.threads.is_empty()
        };
        if self.processes.get_mut(&thread.pid).is_some_and(was_last)
            && let Some(Process { runtime: Some(runtime), .. }) = self.processes.remove(&thread.pid)
        {
            self.runtimes.note_exit(runtime);
        }
    }
}

impl Process {
    pub(super) fn runtime(
        &mut self,
        pid: Pid,
        names: &HashMap<Tid, String>,
        runtimes: &mut Runtimes,
    ) -> RuntimeId {
        let program = names.get(&Tid::new(pid.get())).map_or("", String::as_str);
        *self.runtime.get_or_insert_with(|| runtimes.add(pid, program, &self.root))
    }
}

fn span_of(mapping: &Mapping, module: ModuleId) -> Span {
    Span { addresses: mapping.addresses.clone(), file_offset: mapping.file_offset, module }
}

#[cfg(test)]
mod tests {
    use bareperf_linux::process::CLOCK_MONOTONIC;

    use super::*;

    fn thread(pid: u32, tid: u32) -> Thread {
        Thread { pid: Pid::new(pid), tid: Tid::new(tid) }
    }

    #[test]
    fn a_process_is_forgotten_with_its_last_thread() {
        let mut code = Code::new(ClockId(CLOCK_MONOTONIC));
        code.name(thread(1, 1), b"first");
        code.fork(thread(1, 1), thread(1, 2), Duration::ZERO);
        code.exit(thread(1, 1));
        assert_eq!((code.processes.len(), code.name_of(Tid::new(2))), (1, "first"));
        code.exit(thread(1, 2));
        assert!(code.processes.is_empty() && code.names.len() == 1);
    }

    #[test]
    fn after_a_loss_only_a_later_exec_is_believed() {
        let mut code = Code::new(ClockId(CLOCK_MONOTONIC));
        code.forget_all_mappings();
        let (loss, moment) = (code.last_loss.unwrap(), Duration::from_nanos(1));
        code.exec(Pid::new(1), loss - moment);
        code.exec(Pid::new(2), loss + moment);
        code.fork(thread(1, 1), thread(3, 3), loss + moment);
        code.fork(thread(2, 2), thread(4, 4), loss + moment);
        assert_eq!(
            [1, 2, 3, 4].map(|pid| code.knowledge_of(Pid::new(pid), loss + moment)),
            [Knowledge::NotYetRead, Knowledge::Known, Knowledge::NotYetRead, Knowledge::Known]
        );
    }
}
