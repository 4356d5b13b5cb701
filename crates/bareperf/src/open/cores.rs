//! What opening needs to know of the machine's kinds of core.

use bareperf_core::sysfs::{CoreMix, CorePmus};
use bareperf_linux::{arch, file};

use crate::{Event, PmuType, Root, Sysfs, Tree};

/// The core PMUs, if they were needed and could be found.
#[derive(Clone, Debug)]
pub(crate) struct Cores {
    pmus: Option<CorePmus>,
    mix: Option<CoreMix>,
}

/// Whether the kernel counts this event itself, so that it never waits for a counter.
#[inline]
pub(super) fn is_software(event: &Event) -> bool {
    matches!(event.encoding().0, PmuType::SOFTWARE | PmuType::TRACEPOINT | PmuType::BREAKPOINT)
}

impl Cores {
    /// Reads sysfs, unless every event is a software one.
    pub(super) fn for_events<'a>(mut events: impl Iterator<Item = &'a Event>) -> Self {
        let needs_sysfs = !events.all(is_software);
        let pmus = if needs_sysfs { CorePmus::find(&Sysfs::new()).ok() } else { None };
        let mix = match &pmus {
            Some(pmus) if pmus.types().len() == 1 && !pmus.without_cpus().is_empty() => {
                Some(if every_cpu_is_online() { CoreMix::Uniform } else { pmus.mix() })
            }
            Some(pmus) if !pmus.types().is_empty() => Some(pmus.mix()),
            // A container may hide the PMUs, whose events still open. So only the CPU can tell.
            _ => (needs_sysfs && !arch::may_mix_cores()).then_some(CoreMix::Uniform),
        };
        Self { pmus, mix }
    }

    /// The PMU of each kind of core that is online, where a generic event must name one.
    pub(super) fn kinds(&self) -> &[PmuType] {
        match &self.pmus {
            Some(pmus) if pmus.mix() != CoreMix::Uniform => pmus.types(),
            _ => &[],
        }
    }

    /// The PMU of each kind of core that has no CPU online.
    pub(super) fn absent_kinds(&self) -> &[PmuType] {
        self.pmus.as_ref().map_or(&[], CorePmus::without_cpus)
    }

    /// How the cores differ that a thread could run on. `None` if nothing tells.
    pub(crate) fn mix(&self) -> Option<CoreMix> {
        self.mix
    }

    /// Every kernel has the software PMU, so a list without it is not the kernel's.
    pub(super) fn have_no_pmu(&self) -> bool {
        self.pmus.as_ref().is_some_and(|pmus| pmus.types().is_empty())
            && Sysfs::new().read(Root::Pmus, &["software", "type"], &mut [0; 16]).is_ok()
    }

    /// Whether a core's own PMU counts this event.
    pub(crate) fn count(&self, event: &Event) -> bool {
        match (event.pmu(), &self.pmus) {
            (None | Some(PmuType::RAW), _) => true,
            (Some(pmu), Some(pmus)) => {
                pmus.types().contains(&pmu) || pmus.without_cpus().contains(&pmu)
            }
            (Some(_), None) => false,
        }
    }
}

/// If so, no core of another kind can come online later.
#[cold]
fn every_cpu_is_online() -> bool {
    const CPUS: &str = "/sys/devices/system/cpu";
    let mut online = [0; 64];
    let online = file::read(CPUS, &["online"], &mut online);
    online.is_ok() && online == file::read(CPUS, &["present"], &mut [0; 64])
}
