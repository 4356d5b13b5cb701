//! One process at the moment of a sample.

use std::collections::HashMap;
use std::time::Duration;

use bareperf::{Pid, Tid};

use super::address_space::Span;
use super::processes::Process;
use super::{Location, Mapping, Module, ModuleId, Modules, Runtimes};

pub(crate) struct View<'a> {
    pub(super) pid: Pid,
    pub(super) time: Duration,
    /// `None` if its mappings are not known.
    pub(super) process: Option<&'a mut Process>,
    pub(super) names: &'a HashMap<Tid, String>,
    pub(super) modules: &'a mut Modules,
    pub(super) runtimes: &'a mut Runtimes,
}

impl View<'_> {
    /// `None` if there is no code at that address.
    pub(crate) fn locate(&mut self, address: u64) -> Option<Location> {
        let pid = self.pid;
        let process = self.process.as_mut()?;
        let span = process.space.find(address)?;
        if self.modules.get(span.module).is_generated {
            let runtime = process.runtime(pid, self.names, self.runtimes);
            self.runtimes.note_sample(runtime, address, self.time);
            return Some(Location::Generated(runtime, address));
        }
        let Span { addresses, file_offset, module } = span.clone();
        self.modules.need(module, |path, identity| Mapping {
            pid,
            addresses,
            file_offset,
            path,
            identity,
        });
        Some(Location::User(module, span.offset_of(address)))
    }

    pub(crate) fn module(&self, id: ModuleId) -> &Module {
        self.modules.get(id)
    }
}
