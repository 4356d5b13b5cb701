//! From an event's name in a formula to its encoding.

use core::fmt::{self, Display};

use bareperf_core::names::{NamedEvent, resolve_one};
use bareperf_core::{Event, PmuType};

use super::{Core, Machine, Purpose};
use crate::built_in::{Counters, Obstacle};
use crate::metrics::{Home, Resolved, Role, Unresolved};
use crate::spelling::Spelling;

fn text_of(name: impl Display) -> heapless::String<{ NamedEvent::MAX_NAME }> {
    let mut text = heapless::String::new();
    // One that is cut short does not resolve.
    let _ = fmt::write(&mut text, format_args!("{name}"));
    text
}

impl Machine<'_> {
    /// `label` is that of the core that the metric is for.
    pub(crate) fn resolve(&self, name: &str, label: &str) -> Result<Resolved, Unresolved> {
        let spelling = Spelling::of(name);
        let core = self.core(
            spelling.and_then(|spelling| spelling.pmu).filter(|pmu| *pmu != "cpu").unwrap_or(label),
        );
        let event = match spelling {
            Some(spelling) if spelling.is_per_core() => return Err(Unresolved::WholeCore),
            Some(spelling) => self.resolve_spelling(spelling, core, !label.is_empty())?,
            None => resolve_one(self.names, name).map_err(Unresolved::Name)?,
        };
        let role = match (
            spelling.and_then(|spelling| spelling.top_down_code()),
            event.event().attr().config,
        ) {
            (Some(_), 0x0400) => Role::Slots,
            (Some(_), 0x8000..=0x8700) => Role::Share,
            _ => Role::Plain,
        };
        let counters = core.design.map_or(Counters::UNKNOWN, |design| design.counters);
        Ok(Resolved { home: self.home_of(&event, core), role, counters, event })
    }

    /// Where the PMUs are not known, neither is this.
    pub(crate) fn has_event(&self, name: &str, label: &str) -> Option<bool> {
        let is_known = self.purpose != Purpose::Elsewhere || self.core(label).pmu_type.is_some();
        is_known.then(|| self.resolve(name, label).is_ok())
    }

    fn resolve_spelling(
        &self,
        spelling: Spelling<'_>,
        core: &Core,
        is_for_one_kind: bool,
    ) -> Result<NamedEvent, Unresolved> {
        let by_name = |spelling: Spelling<'_>| {
            resolve_one(self.names, &text_of(spelling)).map_err(Unresolved::Name)
        };
        if spelling.pmu.is_some_and(|pmu| !pmu.starts_with("cpu") && pmu != core.pmu) {
            return by_name(spelling);
        }
        let plain = by_name(Spelling { pmu: None, ..spelling });
        let needs_a_pmu =
            spelling.has_terms() || self.is_hybrid() && (is_for_one_kind || spelling.pmu.is_some());
        // A machine with no PMU gets a stand-in of that name from a vendor's table.
        let pmu = if core.pmu_type.is_some() { &core.pmu } else { "cpu" };
        let resolved = match plain {
            Ok(event) if self.home_of(&event, core) == Home::Alone && spelling.pmu.is_none() => {
                return Ok(event);
            }
            plain if !needs_a_pmu => plain,
            _ => by_name(Spelling { pmu: Some(pmu), ..spelling }),
        };
        resolved.or_else(|why| self.built_in_event(spelling, core, needs_a_pmu)?.ok_or(why))
    }

    /// One that the top-down formulas need, and no table has to name.
    fn built_in_event(
        &self,
        spelling: Spelling<'_>,
        core: &Core,
        shows_pmu: bool,
    ) -> Result<Option<NamedEvent>, Unresolved> {
        let mut known = core.design.iter().flat_map(|design| design.events);
        let code = match spelling.top_down_code() {
            // Without the register, its codes would count other things.
            Some(_) if core.pmu_type.is_some() => {
                return Err(Unresolved::Obstacle(Obstacle::Withheld));
            }
            Some(code) => Some(code),
            None => known
                .find(|(name, _)| name.eq_ignore_ascii_case(spelling.base))
                .map(|(_, code)| *code),
        };
        let encode = || {
            let event =
                Event::new(core.pmu_type.unwrap_or(PmuType::RAW), code? | spelling.added_bits()?);
            let event = match spelling.modifiers {
                "" => event,
                "u" => event.user(),
                "k" => event.kernel(),
                _ => return None,
            };
            NamedEvent::new(
                &text_of(Spelling { pmu: shows_pmu.then_some(&core.pmu), ..spelling }),
                event,
            )
        };
        Ok(encode())
    }

    fn home_of(&self, event: &NamedEvent, core: &Core) -> Home {
        let is_of_a_core = |pmu: PmuType| {
            pmu == PmuType::RAW || self.cores.iter().any(|core| core.pmu_type == Some(pmu))
        };
        match event.event().pmu() {
            Some(pmu) if !is_of_a_core(pmu) => Home::Alone,
            None => Home::AllCores,
            Some(_) if !self.is_hybrid() || event.encodings().count() > 1 => Home::AllCores,
            // With no PMUs to ask, all are raw, and the kinds are told apart by their places.
            Some(_) if core.pmu_type.is_none() => Home::OneKindOfCore(PmuType::new(
                self.cores.iter().position(|known| known.pmu == core.pmu).unwrap_or(0) as u32,
            )),
            Some(pmu) => Home::OneKindOfCore(pmu),
        }
    }
}
