//! The live processes: their threads' names, and what is mapped where.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use bareperf::record::{CpuMode, FileId, Mmap, Sample, Thread};
use bareperf::{Pid, Tid};

use crate::module::{Identity, ModuleId, Modules};
use crate::stacks::Location;

/// A stretch of code in a process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Mapping {
    pub(crate) pid: Pid,
    pub(crate) address: u64,
    pub(crate) len: u64,
    pub(crate) file_offset: u64,
    pub(crate) path: PathBuf,
    pub(crate) identity: Identity,
}

impl From<&Mmap<'_>> for Mapping {
    fn from(mapping: &Mmap<'_>) -> Self {
        Self {
            pid: mapping.thread.pid,
            address: mapping.address,
            len: mapping.len,
            file_offset: mapping.file_offset,
            path: OsString::from_vec(mapping.path.iter().collect()).into(),
            identity: match mapping.file_id {
                Some(FileId::BuildId(id)) => Identity::BuildId(id.iter().collect()),
                Some(FileId::Inode { inode, .. }) => Identity::Inode(inode),
                _ => Identity::Inode(0),
            },
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Span {
    end: u64,
    file_offset: u64,
    module: ModuleId,
}

/// Spans by their starts. They never overlap.
#[derive(Clone, Debug, Default)]
struct AddressSpace(BTreeMap<u64, Span>);

impl AddressSpace {
    /// The kernel tells of no unmapping, so a new span cuts into whatever was there.
    fn insert(&mut self, start: u64, span: Span) {
        let covered: Vec<(u64, Span)> = self
            .0
            .range(..span.end)
            .rev()
            .take_while(|(_, old)| old.end > start)
            .map(|(old_start, old)| (*old_start, *old))
            .collect();
        for (old_start, old) in covered {
            self.0.remove(&old_start);
            if old_start < start {
                self.0.insert(old_start, Span { end: start, ..old });
            }
            if old.end > span.end {
                let file_offset = old.file_offset.wrapping_add(span.end - old_start);
                self.0.insert(span.end, Span { file_offset, ..old });
            }
        }
        self.0.insert(start, span);
    }

    fn find(&self, address: u64) -> Option<(ModuleId, u64)> {
        let (start, span) = self.0.range(..=address).next_back()?;
        (address < span.end).then(|| (span.module, span.file_offset.wrapping_add(address - start)))
    }
}

#[derive(Debug, Default)]
struct Process {
    space: AddressSpace,
    threads: HashSet<Tid>,
}

#[derive(Debug, Default)]
pub(crate) struct Processes {
    processes: HashMap<Pid, Process>,
    names: HashMap<Tid, String>,
}

impl Processes {
    pub(crate) fn map(&mut self, mapping: Mapping, modules: &mut Modules) {
        let Mapping { pid, address, len, file_offset, path, identity } = mapping;
        let span = Span {
            end: address.saturating_add(len),
            file_offset,
            module: modules.id(path, identity),
        };
        self.processes.entry(pid).or_default().space.insert(address, span);
    }

    pub(crate) fn name(&mut self, thread: Thread, name: &[u8]) {
        self.processes.entry(thread.pid).or_default().threads.insert(thread.tid);
        self.names.insert(thread.tid, String::from_utf8_lossy(name).into_owned());
    }

    pub(crate) fn name_of(&self, tid: Tid) -> &str {
        self.names.get(&tid).map_or("", String::as_str)
    }

    pub(crate) fn exec(&mut self, pid: Pid) {
        self.processes.remove(&pid);
    }

    pub(crate) fn fork(&mut self, parent: Thread, child: Thread) {
        if parent.pid != child.pid {
            let space = self.processes.get(&parent.pid).map(|parent| parent.space.clone());
            let process = Process { space: space.unwrap_or_default(), threads: HashSet::new() };
            self.processes.insert(child.pid, process);
        }
        let name = self.name_of(parent.tid).to_owned();
        self.name(child, name.as_bytes());
    }

    pub(crate) fn exit(&mut self, thread: Thread) {
        self.names.remove(&thread.tid);
        let was_last = |process: &mut Process| {
            process.threads.remove(&thread.tid) && process.threads.is_empty()
        };
        if self.processes.get_mut(&thread.pid).is_some_and(was_last) {
            self.processes.remove(&thread.pid);
        }
    }

    /// A sample's stack, innermost first.
    pub(crate) fn locate(
        &self,
        pid: Pid,
        sample: &Sample<'_>,
        mode: CpuMode,
        modules: &mut Modules,
    ) -> Vec<Location> {
        let chain = sample.callchain().into_iter().flat_map(|chain| chain.frames());
        let mut frames = chain.map(|frame| (frame.address, frame.mode)).peekable();
        // Only the IP is precise. The chain starts where the interrupt came, which may be later.
        let innermost = sample.ip().map(|ip| (ip, mode));
        frames.next_if(|(_, first_mode)| *first_mode == mode && innermost.is_some());
        let space = self.processes.get(&pid).map(|process| &process.space);
        let (mut stack, mut last_mode) = (Vec::new(), None);
        for (address, mode) in innermost.into_iter().chain(frames) {
            // A return address may lie in the next function; the byte before it is in the call.
            let is_caller = last_mode.replace(mode) == Some(mode);
            let address = address.wrapping_sub(is_caller.into());
            stack.push(match (mode, space.and_then(|space| space.find(address))) {
                (CpuMode::Kernel, _) => Location::Kernel(address),
                (CpuMode::User, Some((module, file_offset))) => {
                    modules.note_hit(module, pid);
                    Location::User(module, file_offset)
                }
                // It is no code, so the walk has left the chain of frame pointers.
                (CpuMode::User, None) if is_caller => break,
                _ => Location::Unknown,
            });
        }
        stack
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_mapping_cuts_into_old_ones() {
        let mut modules = Modules::default();
        let [a, b, c] = ["a", "b", "c"].map(|name| modules.id(name.into(), Identity::Inode(0)));
        let mut space = AddressSpace::default();
        for (start, end, module) in [(100, 200, a), (120, 130, b), (125, 150, c)] {
            space.insert(start, Span { end, file_offset: 1000, module });
        }
        assert_eq!(
            [99, 119, 124, 125, 150, 200].map(|address| space.find(address)),
            [None, Some((a, 1019)), Some((b, 1004)), Some((c, 1000)), Some((a, 1050)), None]
        );
    }

    #[test]
    fn a_process_is_forgotten_with_its_last_thread() {
        let thread = |pid, tid| Thread { pid: Pid::new(pid), tid: Tid::new(tid) };
        let mut processes = Processes::default();
        processes.name(thread(1, 1), b"first");
        processes.fork(thread(1, 1), thread(1, 2));
        processes.exit(thread(1, 1));
        assert_eq!((processes.processes.len(), processes.name_of(Tid::new(2))), (1, "first"));
        processes.exit(thread(1, 2));
        assert!(processes.processes.is_empty() && processes.names.is_empty());
    }
}
