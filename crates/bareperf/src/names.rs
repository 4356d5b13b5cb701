//! Events by name.

use core::fmt;
use core::ops::{ControlFlow, Deref};
use core::str::FromStr;

use bareperf_core::names;
use bareperf_linux::MappedVec;

use crate::list::Request;
use crate::sealed::Sealed;
use crate::{AsEvent, Dynamic, Events, NameError, NameKind, NamedEvent, Sysfs, Tree, TreeError};

/// Resolves the names that `perf` gives events, with no heap.
///
/// ```
/// use bareperf::{Counter, Names, Target, ThreadCounters};
///
/// let faults = Counter::open(Names::new().event("page-faults:u")?, Target::calling_thread())?;
/// let counters = ThreadCounters::open(&Names::new().list("task-clock, minor-faults")?)?;
///
/// let typo = Names::new().event("cycels").unwrap_err();
/// assert_eq!(typo.to_string(), "unknown event `cycels`; did you mean `cycles`?");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// | Form | Example |
/// |---|---|
/// | Hardware, software, cache | `cycles`, `faults`, `L1-dcache-load-misses` |
/// | Raw; type and config | `r20d1`; `4:0x20d1` |
/// | A PMU's terms or events | `cpu/event=0xd1,umask=0x20/`, `power/energy-pkg/`, `mem-stores` |
/// | Tracepoint | `sched:sched_switch`, `syscalls:sys_enter_*` |
/// | Breakpoint | `mem:0x1000/8:w` |
/// | Probe | `kprobe:vfs_read`, `uretprobe:/bin/sh:0x4f20` |
/// | Modifiers; groups | `cycles:u`, `cpu/r1a8/k`; `{cycles,instructions}:u` |
///
/// Letter case makes no difference, except in modifiers.
#[derive(Clone, Copy)]
pub struct Names<'a> {
    tree: &'a dyn Tree,
}

static_assertions::assert_impl_all!(Names<'static>: Send, Sync);

impl<'a> Names<'a> {
    /// The names of this machine.
    #[must_use]
    pub const fn new() -> Self {
        const MACHINE: &Sysfs<'static> = &Sysfs::new();
        Self { tree: MACHINE }
    }

    /// The names in another tree of files: a copy of a machine's, or one with a vendor's table.
    #[must_use]
    pub const fn in_tree(tree: &'a dyn Tree) -> Self {
        Self { tree }
    }

    /// One event.
    ///
    /// # Errors
    /// If the text names no event, or several.
    pub fn event(&self, text: &str) -> Result<NamedEvent, NameError> {
        names::resolve_one(self.tree, text)
    }

    /// The events of a comma-separated list.
    ///
    /// # Errors
    /// At the first name that cannot be resolved, or past [`EventList::MAX_LEN`] events.
    pub fn list(&self, text: &str) -> Result<EventList, NameError> {
        let mut events = MappedVec::new();
        names::resolve(self.tree, text, &mut |event| {
            if events.len() < EventList::MAX_LEN && events.push(event).is_ok() {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        })?;
        Ok(EventList(events))
    }

    /// Calls `visit` with each name of one kind, aliases included.
    ///
    /// # Errors
    /// If the files that hold those names cannot be read.
    pub fn each_name(&self, kind: NameKind, mut visit: impl FnMut(&str)) -> Result<(), TreeError> {
        names::each_name(self.tree, kind, &mut visit)
    }
}

impl Default for Names<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Names<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Names").finish_non_exhaustive()
    }
}

/// Resolved events, in an anonymous mapping. Use it as a slice.
#[derive(Debug)]
pub struct EventList(MappedVec<NamedEvent>);

impl EventList {
    /// The most events in a list, with wildcards expanded.
    pub const MAX_LEN: usize = 4096;

    /// The events as their braces grouped them. One outside braces is a group by itself.
    pub fn groups(&self) -> impl Iterator<Item = &[NamedEvent]> {
        groups(self)
    }
}

/// Like `chunk_by`, which can reach a panic.
pub(crate) fn groups(mut events: &[NamedEvent]) -> impl Iterator<Item = &[NamedEvent]> {
    core::iter::from_fn(move || {
        let members = events.iter().skip(1).take_while(|event| event.joins_group()).count();
        let group;
        (group, events) = events.split_at_checked(1 + members)?;
        Some(group)
    })
}

impl Deref for EventList {
    type Target = [NamedEvent];

    fn deref(&self) -> &[NamedEvent] {
        &self.0
    }
}

impl<'a> IntoIterator for &'a EventList {
    type Item = &'a NamedEvent;
    type IntoIter = core::slice::Iter<'a, NamedEvent>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

/// [`Names::list`] on this machine.
impl FromStr for EventList {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        Names::new().list(text)
    }
}

impl Sealed for EventList {}
impl Events for EventList {
    type Shape = Dynamic;

    fn requests(&self) -> impl ExactSizeIterator<Item = Request<'_>> {
        self.iter().map(NamedEvent::request)
    }
}
