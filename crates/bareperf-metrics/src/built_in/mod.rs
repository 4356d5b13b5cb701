//! The metrics that need no file.
//!
//! Top-down analysis splits a core's issue slots by what became of them. Every design of core has the same names for the parts, and
//! formulas of its own. To add a CPU, write its [`Design`], and name it in its vendor's `design_of`.

mod amd;
mod arm;
mod intel;
pub mod quotients;

use core::fmt;

use bareperf_core::Event;

use crate::definition::Definition;
use crate::machine::CpuModel;

/// Stands for the formula of a metric that the CPU cannot give.
pub(crate) const UNAVAILABLE: &str = "#unavailable";

/// One design of core.
#[derive(Debug)]
pub(crate) struct Design {
    /// Its slots in a cycle.
    pub(crate) width: u8,
    pub(crate) counters: Counters,
    /// An event that sysfs lists unless the feature is missing, as it is in many virtual machines.
    pub(crate) must_list: Option<&'static str>,
    /// The raw codes of the events that its formulas name.
    pub(crate) events: &'static [(&'static str, u64)],
    /// In percent of the slots. The first list that has a metric holds.
    formulas: &'static [&'static [(&'static str, &'static str)]],
}

/// How many events fit on a core at once.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Counters {
    general: usize,
    /// The raw codes that have a counter of their own. Cycles come first, and then instructions.
    fixed: &'static [u64],
    /// Whether many events can use only the first four counters.
    favours_four: bool,
}

/// Why there is no top-down figure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Obstacle {
    NoPmu,
    UnknownCpu,
    Withheld,
    NoSuchFigure,
}

/// Each part's name, the part that it belongs to, and what it is.
const PARTS: [(&str, &str, &str); 13] = [
    ("frontend_bound", "", "Slots for which no instruction had been fetched and decoded"),
    (
        "fetch_latency",
        "frontend_bound",
        "Slots in which fetching stood still, as after a miss in the instruction cache",
    ),
    ("fetch_bandwidth", "frontend_bound", "Slots in which fetching or decoding gave too little"),
    ("bad_speculation", "", "Slots that went to work which was thrown away"),
    ("branch_mispredicts", "bad_speculation", "Slots lost to mispredicted branches"),
    (
        "machine_clears",
        "bad_speculation",
        "Slots lost to flushes of the pipeline for other causes than branches",
    ),
    ("backend_bound", "", "Slots in which the core could take no more work"),
    ("memory_bound", "backend_bound", "Slots spent waiting for loads and stores"),
    (
        "core_bound",
        "backend_bound",
        "Slots spent waiting for execution units, or for earlier results",
    ),
    ("retiring", "", "Slots that did useful work"),
    ("light_operations", "retiring", "Slots of simple instructions"),
    (
        "heavy_operations",
        "retiring",
        "Slots of instructions that take several operations, or microcode",
    ),
    ("smt_contention", "", "Slots that went to the core's other thread"),
];

/// `pmu` tells a hybrid CPU's kinds of core apart.
pub(crate) fn design_of(model: CpuModel, pmu: &str) -> Option<&'static Design> {
    match model {
        CpuModel::Intel { model } => intel::design_of(model, pmu),
        _ if pmu == "cpu_atom" => None,
        CpuModel::Amd { family, model } => amd::design_of(family, model),
        CpuModel::Arm { implementer, part, revision } => {
            arm::design_of(implementer, part, revision)
        }
        CpuModel::Other => None,
    }
}

/// A part that the design cannot give has no formula.
pub(crate) fn top_down(
    design: Option<&'static Design>,
) -> impl Iterator<Item = Definition<'static>> {
    PARTS.into_iter().filter_map(move |(name, parent, description)| {
        let mut formulas = design.iter().flat_map(|design| design.formulas).copied().flatten();
        let formula = formulas.find(|(known, _)| *known == name).map_or("", |(_, formula)| formula);
        let groups = if parent.is_empty() { "topdown;TopdownL1" } else { "topdown;TopdownL2" };
        // Only AMD counts that apart.
        (name != "smt_contention" || !formula.is_empty()).then_some(Definition {
            unit: "% of slots",
            description,
            groups,
            parent: Some(parent),
            ..Definition::new(name, formula)
        })
    })
}

impl Counters {
    /// What every core has.
    pub(crate) const UNKNOWN: Self = Self { general: 4, fixed: &[], favours_four: false };

    /// `slots` and its shares are not among the events.
    pub(crate) fn have_room_for<'e>(&self, events: impl Iterator<Item = &'e Event>) -> bool {
        let mut fixed_in_use = 0u8;
        let mut general = 0;
        let mut on_the_first_four = 0;
        let mut with_a_register = 0;
        for event in events {
            let attr = event.attr();
            let position = match [Event::CYCLES, Event::INSTRUCTIONS]
                .iter()
                .position(|generic| generic.is_same_event(event))
            {
                Some(position) => Some(position).filter(|position| *position < self.fixed.len()),
                None => self.fixed.iter().position(|code| *code == attr.config),
            };
            match position.map(|position| 1 << position) {
                Some(bit) if fixed_in_use & bit == 0 => fixed_in_use |= bit,
                _ => {
                    general += 1;
                    let is_free = matches!(attr.config as u8, 0x2e | 0x3c | 0x90..=0xcf | 0xe0..);
                    on_the_first_four += usize::from(!is_free);
                    with_a_register += usize::from(attr.config1 != 0);
                }
            }
        }
        general <= self.general
            && (!self.favours_four || on_the_first_four <= 4)
            && with_a_register <= 1
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NEAREST: &str = "the nearest are the groups of metrics `stalls` and `misses`";
        match self {
            Self::NoPmu => f.write_str(
                "no PMU is exposed to this machine, as is usual in a virtual one; the nearest are a profile by `bareperf record`, \
                 and timing two versions of the code against each other with `compare`",
            ),
            Self::UnknownCpu => {
                write!(f, "this CPU counts no slots, or is newer than the built-in formulas; {NEAREST}, or its vendor's file of metrics")
            }
            Self::Withheld => write!(f, "the kernel does not offer this CPU's top-down events, as in most virtual machines; {NEAREST}"),
            Self::NoSuchFigure => {
                f.write_str("this CPU does not split that part further; the nearest are the groups of metrics `TopdownL1` and `misses`")
            }
        }
    }
}
