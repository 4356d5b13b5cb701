//! The files of Arm's `telemetry-solution`, each of which has one core's events and metrics.

use bareperf_metrics::__private::CpuModel;

use crate::CpuId;
use crate::definition::{Entry, parse_number, text};
use crate::json::Outline;

const NEOVERSE_N2: u32 = 0xd49;
/// From this revision on, its events for stalled slots count otherwise.
const MENDED_N2: u32 = 3;

/// The core that a file is for.
#[derive(Debug)]
pub(crate) struct Product {
    pub(crate) name: String,
    implementer: u32,
    part: u32,
    revision: u32,
}

impl Product {
    /// `None` for a file in another format.
    pub(crate) fn of(file: &Outline<'_>) -> Option<Self> {
        let about: Entry = serde_json::from_str(file.field("product_configuration")?.get()).ok()?;
        let number = |field: &str| {
            u32::try_from(
                about.get(field)?.as_u64().or_else(|| parse_number(text(&about, field)?))?,
            )
            .ok()
        };
        Some(Self {
            name: text(&about, "product_name").unwrap_or_default().into(),
            implementer: number("implementer")?,
            part: number("part_num")?,
            revision: number("major_revision").unwrap_or(0).wrapping_shl(4)
                | number("minor_revision").unwrap_or(0),
        })
    }

    pub(crate) fn short_id(&self) -> String {
        format!("{:#x}{:03x}", self.implementer, self.part)
    }

    pub(crate) fn has_the_events_of(&self, cpu: &CpuId) -> bool {
        cpu.matches(&self.short_id()) == Ok(true)
    }

    pub(crate) fn has_the_formulas_of(&self, cpu: &CpuId) -> bool {
        let is_other_n2 = matches!(
            cpu.model(),
            Some(CpuModel::Arm { part: NEOVERSE_N2, revision, .. }) if (revision >= MENDED_N2) != (self.revision >= MENDED_N2)
        );
        self.has_the_events_of(cpu) && !is_other_n2
    }
}
