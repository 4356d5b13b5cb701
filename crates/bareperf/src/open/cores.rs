//! What opening needs to know of the machine's kinds of core.

use bareperf_core::sysfs::{CoreMix, CorePmus};
use bareperf_linux::arch;

use crate::Sysfs;
use crate::{Event, PmuType};

/// The core PMUs, if they were needed and could be found.
#[derive(Clone, Debug)]
pub(crate) struct Cores(Option<CorePmus>);

/// Whether the kernel counts this event itself, so that it never waits for a counter.
pub(super) fn is_software(event: &Event) -> bool {
    matches!(event.pmu(), Some(PmuType::SOFTWARE | PmuType::TRACEPOINT | PmuType::BREAKPOINT))
}

impl Cores {
    /// Reads sysfs, unless every event is a software one.
    pub(super) fn for_events<'a>(mut events: impl Iterator<Item = &'a Event>) -> Self {
        Self(if events.all(is_software) { None } else { CorePmus::find(&Sysfs::new()).ok() })
    }

    /// The PMU of each kind of core, where there are several kinds.
    pub(super) fn kinds(&self) -> &[PmuType] {
        match &self.0 {
            Some(pmus) if pmus.mix() != CoreMix::Uniform => pmus.types(),
            _ => &[],
        }
    }

    /// How the cores differ. `None` if nothing tells.
    pub(crate) fn mix(&self) -> Option<CoreMix> {
        match &self.0 {
            Some(pmus) => Some(pmus.mix()),
            None => (!arch::may_mix_cores()).then_some(CoreMix::Uniform),
        }
    }

    pub(super) fn have_no_pmu(&self) -> bool {
        self.0.as_ref().is_some_and(|pmus| pmus.types().is_empty())
    }

    /// Whether a core's own PMU counts this event.
    pub(crate) fn count(&self, event: &Event) -> bool {
        match event.pmu() {
            None | Some(PmuType::RAW) => true,
            Some(pmu) => self.0.as_ref().is_some_and(|pmus| pmus.types().contains(&pmu)),
        }
    }
}
