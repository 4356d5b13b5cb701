//! What a name resolves to.

use core::ffi::CStr;
use core::fmt::{self, Write};
use core::num::NonZeroU64;

use super::ShownName;
use crate::sysfs::CorePmus;
use crate::{CpuSet, Event};

pub(super) type Name = heapless::String<{ NamedEvent::MAX_NAME }>;

/// An event with its name, and whatever else its name implied. It opens wherever an [`Event`] does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NamedEvent {
    pub(super) name: Name,
    pub(super) event: Event,
    pub(super) other_cores: heapless::Vec<Event, { CorePmus::MAX - 1 }>,
    pub(super) cpumask: Option<CpuSet>,
    /// A function or a path, and a NUL.
    pub(super) probe: Name,
    pub(super) period: Option<NonZeroU64>,
    pub(super) joins_group: bool,
}

impl NamedEvent {
    /// The most bytes in the text of one event.
    pub const MAX_NAME: usize = 512;

    /// Gives an event a name. `None` if the name is too long.
    #[must_use]
    pub fn new(name: &str, event: Event) -> Option<Self> {
        Some(Self { name: name.try_into().ok()?, ..Self::unnamed(event) })
    }

    pub(super) fn unnamed(event: Event) -> Self {
        Self {
            name: Name::new(),
            event,
            other_cores: heapless::Vec::new(),
            cpumask: None,
            probe: Name::new(),
            period: None,
            joins_group: false,
        }
    }

    /// The name as it was written, or as its `name=` term gave it.
    #[must_use]
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The encoding; on a hybrid CPU, that for the first kind of core.
    pub fn event(&self) -> &Event {
        &self.event
    }

    /// On a hybrid CPU, the encodings for the other kinds of core.
    #[doc(hidden)]
    pub fn other_cores(&self) -> &[Event] {
        &self.other_cores
    }

    /// Every encoding: one, or on a hybrid CPU one for each kind of core.
    pub fn encodings(&self) -> impl Iterator<Item = &Event> {
        core::iter::once(&self.event).chain(&self.other_cores)
    }

    /// For an event that counts a whole package, the CPUs to open it on: one for each package.
    #[must_use]
    pub fn cpumask(&self) -> Option<&CpuSet> {
        self.cpumask.as_ref()
    }

    /// A kprobe's function or an uprobe's file. Its address goes into `config1` at open.
    #[must_use]
    pub fn probe(&self) -> Option<&CStr> {
        CStr::from_bytes_until_nul(self.probe.as_bytes()).ok()
    }

    /// The sampling period that a `period=` term asked for. Counting ignores it.
    #[must_use]
    pub fn period(&self) -> Option<NonZeroU64> {
        self.period
    }

    /// Whether it stood in `{braces}` with the event before it.
    #[must_use]
    pub fn joins_group(&self) -> bool {
        self.joins_group
    }

    /// The event in user space alone, with a name that shows it. One that names its levels, or would
    /// count nothing there, stays as it is.
    #[doc(hidden)]
    #[must_use]
    pub fn in_user_space(mut self) -> Self {
        for event in self.encodings_mut() {
            event.narrow(false);
        }
        let suffix = ShownName { name: &self.name, is_narrowed: self.event.is_narrowed() }.suffix();
        let _ = self.name.push_str(suffix);
        self
    }

    /// Another event of the same PMU, with the same modifiers. `base` takes the place of this one's own name.
    #[doc(hidden)]
    #[must_use]
    pub fn with_code(&self, base: &str, config: u64) -> Self {
        let (pmu, own) = self.name.split_once('/').unwrap_or(("", &self.name));
        let ending = own.find([':', '/']).and_then(|start| own.get(start..)).unwrap_or_default();
        let mut name = Name::new();
        let _ = write!(name, "{pmu}{}{base}{ending}", if pmu.is_empty() { "" } else { "/" });
        Self { name, ..Self::unnamed(self.event.with_config(config)) }
    }

    /// The same event, in the group of the one before it or not.
    #[doc(hidden)]
    #[must_use]
    pub fn joining(self, joins_group: bool) -> Self {
        Self { joins_group, ..self }
    }

    pub(super) fn encodings_mut(&mut self) -> impl Iterator<Item = &mut Event> {
        core::iter::once(&mut self.event).chain(&mut self.other_cores)
    }

    /// Adds the encoding for another kind of core, keeping them in the order of their PMUs.
    pub(super) fn add_core(&mut self, mut event: Event) -> Option<()> {
        for known in self.encodings_mut() {
            if known.pmu() > event.pmu() {
                core::mem::swap(known, &mut event);
            }
        }
        self.other_cores.push(event).ok()
    }
}

/// Names the event as perf would.
impl From<Event> for NamedEvent {
    fn from(event: Event) -> Self {
        let mut named = Self::unnamed(event);
        // The longest such name is a third of the room.
        let _ = write!(named.name, "{event}");
        named
    }
}

impl fmt::Display for NamedEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name)
    }
}
