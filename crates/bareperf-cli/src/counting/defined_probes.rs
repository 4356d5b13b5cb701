//! Making kprobes and uprobes fit to be inherited.
//!
//! The kernel cannot copy a probe that was given by name or path to a new thread or child, and fails
//! the fork instead. A probe that is defined in tracefs is an ordinary tracepoint, which it can copy.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::SystemTime;

use bareperf::{Error, Event, Group, NamedEvent, Names, Target, TracepointId};

use crate::sys::private_tracefs;

/// Probes in tracefs, which drop removes. Their events must be closed by then.
#[derive(Default)]
pub struct DefinedProbes(Vec<Definition>);

struct Definition {
    tracefs: OwnedFd,
    /// `kprobe_events` or `uprobe_events`.
    list: &'static str,
    name: String,
}

impl DefinedProbes {
    /// The group with a tracepoint for each probe. A probe that cannot be defined stays, and its
    /// refusal then says why.
    pub fn inheritable(&mut self, group: &[NamedEvent]) -> Result<Vec<NamedEvent>, Error> {
        if group.iter().any(|event| event.probe().is_some()) {
            // This gives the right error for a bad probe, and shows that its text is a real place.
            drop(Group::open(group, Target::calling_thread())?);
        }
        let mut as_tracepoint = |event: &NamedEvent| {
            let place = OsStr::from_bytes(event.probe()?.to_bytes());
            NamedEvent::new(event.name(), self.define(event.event(), place).ok()?)
        };
        Ok(group
            .iter()
            .map(|event| as_tracepoint(event).unwrap_or_else(|| event.clone()))
            .collect())
    }

    fn define(&mut self, probe: &Event, place: &OsStr) -> io::Result<Event> {
        let any_uprobe = Names::new().event("uprobe:/:0");
        let is_uprobe = any_uprobe.is_ok_and(|uprobe| uprobe.event().pmu() == probe.pmu());
        let attr = probe.attr();
        // A path may hold spaces, which the list cannot.
        let file = is_uprobe.then(|| File::open(place)).transpose()?;
        let (list, place) = match &file {
            Some(file) => {
                ("uprobe_events", format!("/proc/self/fd/{}:{:#x}", file.as_raw_fd(), attr.config2))
            }
            None => ("kprobe_events", format!("{}+{}", place.display(), attr.config2)),
        };
        // The only bit of a probe's config says that it fires on return.
        let kind = if attr.config == 0 { 'p' } else { 'r' };
        // A second definition under one name would add to the first, and a pid is not unique.
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let name = format!("bareperf_{}/probe_{now}_{}", std::process::id(), self.0.len());

        let definition = Definition { tracefs: private_tracefs()?, list, name };
        definition.tell(&format!("{kind}:{} {place}\n", definition.name))?;
        let id = fs::read_to_string(definition.path(&format!("events/{}/id", definition.name)))?;
        let id = id.trim().parse().map_err(io::Error::other)?;
        self.0.push(definition);
        Ok(Event::tracepoint(TracepointId::new(id)))
    }
}

impl Definition {
    fn path(&self, name: &str) -> PathBuf {
        format!("/proc/self/fd/{}/{name}", self.tracefs.as_raw_fd()).into()
    }

    /// Truncating the list would remove everyone's probes.
    fn tell(&self, line: &str) -> io::Result<()> {
        File::options().append(true).open(self.path(self.list))?.write_all(line.as_bytes())
    }
}

impl Drop for Definition {
    fn drop(&mut self) {
        let _ = self.tell(&format!("-:{}\n", self.name));
    }
}
