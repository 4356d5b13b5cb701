//! The machine that metrics are chosen for.

mod constants;
mod cpu_model;
mod events;

use core::fmt;

use bareperf_core::PmuType;
use bareperf_core::sysfs::{CorePmus, Root, Tree, TreeError};
use bareperf_linux::Sysfs;
pub use cpu_model::CpuModel;

use crate::built_in::{self, Design, Obstacle};
use crate::definition::{Definition, Origin};
use crate::{Definitions, MetricError, Metrics};

/// What metrics are chosen from, and for which CPU. It is needed only for a vendor's metrics, or to set a constant; otherwise
/// [parse](Metrics) a list.
///
/// ```
/// use bareperf_metrics::{Machine, Value};
///
/// let metrics = Machine::this().with_constants(&[("rows", 1000.0)]).metrics("per_row = instructions / #rows")?;
/// let figure = metrics.by_name("per_row").unwrap().evaluate(|_| Value::Exact(5000));
/// assert_eq!(figure.value(), Some(5.0));
/// # Ok::<(), bareperf_metrics::MetricError>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Machine<'a> {
    pmus: &'a dyn Tree,
    /// The same, with perhaps a vendor's events.
    names: &'a dyn Tree,
    table: Option<&'a dyn Definitions>,
    constants: &'a [(&'a str, f64)],
    /// Empty only until they are found.
    cores: heapless::Vec<Core, { CorePmus::MAX }>,
    purpose: Purpose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Purpose {
    CountingHere,
    /// This machine's constants hold, but it need have no PMU.
    ExplainingHere,
    Elsewhere,
}

/// The files of a machine whose PMUs are not known.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct NoPmus;

impl Tree for NoPmus {
    fn read<'b>(&self, _: Root, _: &[&str], _: &'b mut [u8]) -> Result<&'b [u8], TreeError> {
        Err(TreeError::NotFound)
    }

    fn list(&self, _: Root, path: &[&str], _: &mut dyn FnMut(&str)) -> Result<(), TreeError> {
        if path.is_empty() { Ok(()) } else { Err(TreeError::NotFound) }
    }
}

/// One kind of core.
#[derive(Clone, Debug)]
pub(crate) struct Core {
    pmu: heapless::String<32>,
    /// `None` if the machine shows no such PMU.
    pmu_type: Option<PmuType>,
    is_one_of_several: bool,
    pub(crate) model: Option<CpuModel>,
    design: Option<&'static Design>,
}

static UNKNOWN_CORE: Core = Core {
    pmu: heapless::String::new(),
    pmu_type: None,
    is_one_of_several: false,
    model: None,
    design: None,
};

impl Core {
    /// As in [`Definition::core`].
    pub(crate) fn label(&self) -> &str {
        if self.is_one_of_several { &self.pmu } else { "" }
    }
}

impl<'a> Machine<'a> {
    /// The one that this runs on.
    pub fn this() -> Self {
        const SYSFS: &Sysfs<'static> = &Sysfs::new();
        Self::new(SYSFS, None, Purpose::CountingHere)
    }

    /// One that is not counted on. With no model it has this machine's CPU, and with `is_this` also its constants.
    #[doc(hidden)]
    pub fn described(pmus: &'a dyn Tree, model: Option<CpuModel>, is_this: bool) -> Self {
        Self::new(pmus, model, if is_this { Purpose::ExplainingHere } else { Purpose::Elsewhere })
    }

    fn new(pmus: &'a dyn Tree, model: Option<CpuModel>, purpose: Purpose) -> Self {
        let mut this = Self {
            pmus,
            names: pmus,
            table: None,
            constants: &[],
            cores: heapless::Vec::new(),
            purpose,
        };
        let model_of = |first_cpu: Option<u32>| {
            model.or_else(|| CpuModel::of_this_machine(first_cpu.unwrap_or(0)))
        };
        let mut add = |name: &str, pmu_type: Option<PmuType>, model: Option<CpuModel>| {
            let design = model.and_then(|model| built_in::design_of(model, name));
            let pmu = name.try_into().unwrap_or_default();
            let _ =
                this.cores.push(Core { pmu, pmu_type, is_one_of_several: false, model, design });
        };
        let mut has_pmu = false;
        let _ = CorePmus::each_name(pmus, &mut |name| {
            let pmu_type = first_number(pmus, &[name, "type"]).map(PmuType::new);
            add(name, pmu_type, model_of(first_number(pmus, &[name, "cpus"])));
            has_pmu = true;
        });
        if !has_pmu {
            let model = model_of(None);
            let is_hybrid =
                model.is_some_and(|model| built_in::design_of(model, "cpu_atom").is_some());
            for name in if is_hybrid && purpose != Purpose::CountingHere {
                &["cpu_core", "cpu_atom"][..]
            } else {
                &["cpu"]
            } {
                add(name, None, model);
            }
        }
        let has_several = this.cores.len() > 1;
        for core in &mut this.cores {
            core.is_one_of_several = has_several;
        }
        // The big cores come first.
        if let Some(big) = this.cores.iter().position(|core| core.pmu == "cpu_core")
            && let Ok([first, big]) = this.cores.get_disjoint_mut([0, big])
        {
            core::mem::swap(first, big);
        }
        this
    }

    /// Also offers a vendor's metrics, which come before built-in ones of the same name. `events` has the events that they name.
    pub fn with_table(self, table: &'a dyn Definitions, events: &'a dyn Tree) -> Self {
        Self { table: Some(table), names: events, ..self }
    }

    /// For a vendor's events with no metrics of its own.
    #[doc(hidden)]
    pub fn with_names(self, events: &'a dyn Tree) -> Self {
        Self { names: events, ..self }
    }

    /// Gives values to constants, each named without its `#`. They come before the machine's own.
    pub fn with_constants(self, constants: &'a [(&'a str, f64)]) -> Self {
        Self { constants, ..self }
    }

    /// Parses a [list](Metrics) of metrics, groups and formulas.
    ///
    /// # Errors
    /// If a name is unknown, a formula is malformed, or a limit of [`Metrics`] is exceeded. A metric that this CPU cannot give is no
    /// error here; its figures have the reason.
    pub fn metrics(&self, list: &str) -> Result<Metrics, MetricError> {
        crate::choose::choose(self, list)
    }

    /// All that can be chosen.
    #[doc(hidden)]
    pub fn all_definitions(&self) -> impl Iterator<Item = Definition<'_>> {
        self.definitions(Origin::BuiltIn).chain(self.definitions(Origin::Vendor))
    }

    pub(crate) fn definitions(&self, origin: Origin) -> impl Iterator<Item = Definition<'_>> {
        let table = if origin == Origin::Vendor { self.table } else { None };
        let vendors = (0..).map_while(move |position| table?.definition(position));
        let cores = self.cores.iter().filter(move |_| origin == Origin::BuiltIn);
        let top_down = cores.flat_map(|core| {
            built_in::top_down(core.design).map(|known| Definition { core: core.label(), ..known })
        });
        let quotients = built_in::quotients::ALL
            .iter()
            .filter(move |_| origin == Origin::BuiltIn)
            .map(|quotient| quotient.definition());
        quotients.chain(top_down).chain(vendors.filter_map(|known| self.on_its_core(known)))
    }

    /// A CPU of a hybrid model may have just one kind of core.
    fn on_its_core<'d>(&self, definition: Definition<'d>) -> Option<Definition<'d>> {
        match &self.cores[..] {
            _ if definition.core.is_empty() => Some(definition),
            [only] if only.pmu_type.is_none() => Some(definition),
            [only] => {
                let suits = only.pmu == definition.core
                    || only.pmu == "cpu" && definition.core == "cpu_core";
                suits.then_some(Definition { core: "", ..definition })
            }
            several => several.iter().any(|core| core.pmu == definition.core).then_some(definition),
        }
    }

    pub(crate) fn cores(&self) -> &[Core] {
        &self.cores
    }

    pub(crate) fn is_hybrid(&self) -> bool {
        self.cores.len() > 1
    }

    /// The one with this label, or else the first.
    pub(crate) fn core(&self, label: &str) -> &Core {
        self.cores
            .iter()
            .find(|core| core.label() == label)
            .or(self.cores.first())
            .unwrap_or(&UNKNOWN_CORE)
    }

    pub(crate) fn obstacle_on(&self, core: &Core) -> Option<Obstacle> {
        let lacks = |event: &str| core.pmu_type.is_some() && !self.lists(core, event);
        match core.design {
            _ if core.pmu_type.is_none() && self.purpose == Purpose::CountingHere => {
                Some(Obstacle::NoPmu)
            }
            None => Some(Obstacle::UnknownCpu),
            Some(design) => {
                design.must_list.filter(|event| lacks(event)).map(|_| Obstacle::Withheld)
            }
        }
    }

    /// Whether the kernel has found this event on the core.
    fn lists(&self, core: &Core, event: &str) -> bool {
        let mut is_listed = false;
        let _ = self.pmus.list(Root::Pmus, &[&core.pmu, "events"], &mut |name| {
            is_listed |= name.eq_ignore_ascii_case(event)
        });
        is_listed
    }
}

/// The number that a file begins with.
fn first_number(tree: &dyn Tree, path: &[&str]) -> Option<u32> {
    let mut buffer = [0; 256];
    let text = str::from_utf8(tree.read(Root::Pmus, path, &mut buffer).ok()?).ok()?.trim_start();
    let word = text.split(|letter: char| !letter.is_ascii_alphanumeric()).next()?;
    word.strip_prefix("0x")
        .map_or_else(|| word.parse().ok(), |hex| u32::from_str_radix(hex, 16).ok())
}

impl fmt::Debug for Machine<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Machine")
            .field("cores", &self.cores)
            .field("constants", &self.constants)
            .finish_non_exhaustive()
    }
}
