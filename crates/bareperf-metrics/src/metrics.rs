//! Parsed metrics.

use core::fmt::{self, Display};
use core::ops::Range;
use core::str::FromStr;

use bareperf_core::names::{NameError, NamedEvent};
use bareperf_core::{PmuType, Status, Value};
use bareperf_linux::MappedVec;

use crate::built_in::{Counters, Obstacle};
use crate::definition::{is_same_name, without_tma};
use crate::figure::{Amount, Reason};
use crate::formula::{self, Flaw, Operand, Step};
use crate::{Figure, Machine, MetricError};

/// The wall-clock time. It is counted in nanoseconds, and is seconds in a formula, as in perf.
#[doc(hidden)]
pub const DURATION: &str = "duration_time";

/// Intel's metrics register holds each share in a byte.
const SLOTS_FOR_ANY_FIGURE: f64 = 255.0;
/// Below this, the kernel's rounding of each share to whole slots, and the system calls' own slots, show in the result.
const SLOTS_FOR_AN_EXACT_FIGURE: f64 = 10_000.0;

/// Some metrics, each parsed once. They live in anonymous mappings.
///
/// ```
/// use bareperf_metrics::Metrics;
///
/// let metrics: Metrics = "ipc, topdown, kernel_share [%] = 100 * cycles:k / cycles".parse()?;
/// assert_eq!(metrics.by_name("kernel_share").unwrap().unit(), "%");
/// # Ok::<(), bareperf_metrics::MetricError>(())
/// ```
///
/// The text is a list, with commas, semicolons or line ends between. Each item is the name of a metric, the name of a group such as
/// `topdown`, or `NAME = FORMULA`, with perhaps a `[UNIT]` after the name. Parsing chooses for this machine's CPU; a [`Machine`] adds
/// a vendor's metrics.
///
/// | In a formula | Example |
/// |---|---|
/// | Events, and other metrics | `page-faults`, `cycles:u`, `"cpu/event=0x3c/"`, `ipc` |
/// | The wall-clock seconds | `duration_time`. The clocks, such as `task-clock`, are in nanoseconds |
/// | Operators, the tightest first | `-a`; `* / %`; `+ -`; `< > <= >=`; `&`, which is "and"; `\|`, which is "or"; `a if condition else b` |
/// | Functions | `min(a, b)`, `max(a, b)`, and `estimate(a)`, which marks the result as scaled |
/// | Constants | `#smt_on`, `#num_cpus`, `#num_cores`, `#num_packages`, `#system_tsc_freq`, `#slots` |
///
/// A hyphen before a letter is part of a name, so put a space after a minus sign. A formula from perf's files, with
/// `cpu@NAME@` for `cpu/NAME/` and `d_ratio(a, b)` for `a / b`, works as it is.
#[derive(Debug, Default)]
pub struct Metrics {
    pub(crate) text: MappedVec<u8>,
    pub(crate) entries: MappedVec<Entry>,
    pub(crate) steps: MappedVec<Step>,
    pub(crate) inputs: MappedVec<Input>,
    /// For each entry in turn, the numbers of its inputs.
    pub(crate) needs: MappedVec<u16>,
}

/// A piece of the text.
pub(crate) type Span = Range<usize>;

#[derive(Clone, Debug, Default)]
pub(crate) struct Entry {
    pub(crate) name: Span,
    pub(crate) formula: Span,
    pub(crate) unit: Span,
    pub(crate) description: Span,
    pub(crate) parent: Option<Span>,
    pub(crate) core: Span,
    pub(crate) scale: f64,
    pub(crate) steps: Range<usize>,
    pub(crate) needs: Range<usize>,
    pub(crate) obstacle: Option<Obstacle>,
    /// Whether the user wrote its formula.
    pub(crate) is_own: bool,
}

/// An event as the metrics of one kind of core name it, or the name of a constant.
#[derive(Debug)]
pub(crate) struct Input {
    pub(crate) name: Span,
    pub(crate) core: Span,
    /// `None` if there is nothing to count.
    pub(crate) event: Option<Result<Resolved, Unresolved>>,
}

impl Input {
    fn is_a_share_of_the_first_level(&self) -> bool {
        matches!(&self.event, Some(Ok(known)) if known.role == Role::Share && known.event.event().attr().config < 0x8400)
    }
}

#[derive(Debug)]
pub(crate) struct Resolved {
    pub(crate) event: NamedEvent,
    pub(crate) home: Home,
    pub(crate) role: Role,
    pub(crate) counters: Counters,
}

/// Which events can share a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Home {
    /// It needs no counter of a core, so a group would only put it at risk.
    Alone,
    AllCores,
    OneKindOfCore(PmuType),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Plain,
    /// Intel's `slots`, which must lead.
    Slots,
    /// One of Intel's `topdown-` events, which opens only behind that.
    Share,
}

#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "there is no heap to box it on")]
pub(crate) enum Unresolved {
    Name(NameError),
    Obstacle(Obstacle),
    WholeCore,
}

/// One of some [`Metrics`].
#[derive(Clone, Copy)]
pub struct Metric<'a> {
    pub(crate) all: &'a Metrics,
    pub(crate) entry: &'a Entry,
    pub(crate) position: usize,
}

impl Metrics {
    /// The most bytes in a formula.
    #[doc(hidden)]
    pub const MAX_FORMULA_BYTES: usize = 256 << 10;
    /// How deep a formula's brackets may nest, and how deep metrics may name each other.
    #[doc(hidden)]
    pub const MAX_DEPTH: usize = 64;
    /// The most metrics, and the most events among them all.
    #[doc(hidden)]
    pub const MAX_LEN: usize = 1024;

    #[doc(hidden)]
    #[must_use]
    pub const fn new() -> Self {
        Self {
            text: MappedVec::new(),
            entries: MappedVec::new(),
            steps: MappedVec::new(),
            inputs: MappedVec::new(),
            needs: MappedVec::new(),
        }
    }

    /// In the order of the list. On a hybrid CPU, a top-down metric comes once for each kind of core.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Metric<'_>> + Clone {
        self.entries.iter().enumerate().map(|(position, entry)| Metric {
            all: self,
            entry,
            position,
        })
    }

    /// The first of this name. Letter case makes no difference, and nor does a hyphen for an underscore. For one kind of core, write
    /// `cpu_atom/retiring`.
    #[must_use]
    pub fn by_name(&self, name: &str) -> Option<Metric<'_>> {
        let (core, name) =
            name.split_once('/').map_or((None, name), |(core, name)| (Some(core), name));
        let mut ours = self.iter().filter(|metric| core.is_none() || metric.core() == core);
        ours.clone().find(|metric| is_same_name(metric.name(), name)).or_else(|| {
            ours.find(|metric| is_same_name(without_tma(metric.name()), without_tma(name)))
        })
    }

    #[doc(hidden)]
    #[must_use]
    pub fn get(&self, position: usize) -> Option<Metric<'_>> {
        Some(Metric { all: self, entry: self.entries.get(position)?, position })
    }

    #[doc(hidden)]
    #[must_use]
    pub fn depend_on_the_cpu(&self) -> bool {
        self.entries.iter().any(|entry| entry.parent.is_some())
    }

    /// For counting. An event that a user's own formula names, and the machine does not know, is a mistake.
    ///
    /// # Errors
    /// At the first such event.
    #[doc(hidden)]
    pub fn check_events(&self) -> Result<(), MetricError> {
        for metric in self.iter().filter(|metric| metric.entry.is_own) {
            for (_, input) in metric.inputs() {
                if let Some(Err(Unresolved::Name(why))) = &input.event {
                    return Err(MetricError::unknown_event(
                        metric.name(),
                        self.text(&input.name),
                        why,
                    ));
                }
            }
        }
        Ok(())
    }

    pub(crate) fn text(&self, span: &Span) -> &str {
        str::from_utf8(self.text.get(span.clone()).unwrap_or_default()).unwrap_or_default()
    }

    pub(crate) fn name_of(&self, input: u16) -> &str {
        self.inputs.get(usize::from(input)).map_or("", |input| self.text(&input.name))
    }
}

/// [`Machine::metrics`] on this machine.
impl FromStr for Metrics {
    type Err = MetricError;

    fn from_str(text: &str) -> Result<Self, MetricError> {
        Machine::this().metrics(text)
    }
}

impl<'a> Metric<'a> {
    /// Its name.
    #[must_use]
    pub fn name(&self) -> &'a str {
        self.all.text(&self.entry.name)
    }

    /// Its unit, such as `% of slots`. It is empty for a plain number.
    #[must_use]
    pub fn unit(&self) -> &'a str {
        self.all.text(&self.entry.unit)
    }

    /// Its formula.
    #[must_use]
    #[doc(hidden)]
    pub fn formula(&self) -> &'a str {
        self.all.text(&self.entry.formula)
    }

    /// On a hybrid CPU, the PMU of the kind of core that it is for, such as `cpu_atom`.
    #[must_use]
    pub fn core(&self) -> Option<&'a str> {
        Some(self.all.text(&self.entry.core)).filter(|core| !core.is_empty())
    }

    /// The events that it needs, each once, as its formula spells them.
    pub fn events(&self) -> impl Iterator<Item = &'a str> + Clone + use<'a> {
        let all = self.all;
        self.inputs().map(|(_, input)| all.text(&input.name))
    }

    /// Works it out from the count of each of its [`events`](Self::events). `duration_time` is to be given in nanoseconds.
    pub fn evaluate(&self, mut count: impl FnMut(&str) -> Value) -> Figure<'a> {
        self.evaluate_amounts(|name| Amount::of(count(name), 1.0))
    }

    #[doc(hidden)]
    pub fn evaluate_amounts(&self, mut amount: impl FnMut(&str) -> Amount<'a>) -> Figure<'a> {
        self.evaluate_inputs(1.0, &mut |input| Ok(amount(self.all.name_of(input))))
    }

    #[doc(hidden)]
    #[must_use]
    pub fn description(&self) -> &'a str {
        self.all.text(&self.entry.description)
    }

    #[doc(hidden)]
    #[must_use]
    pub fn needs_hardware(&self) -> bool {
        self.inputs().any(|(_, input)| matches!(&input.event, Some(Ok(known)) if known.event.event().is_counted_by_hardware()))
    }

    /// The factor for the formula's result.
    #[doc(hidden)]
    #[must_use]
    pub fn scale(&self) -> f64 {
        self.entry.scale
    }

    /// With its kind of core, as [`Metrics::by_name`] takes it.
    #[doc(hidden)]
    #[must_use]
    pub fn full_name(&self) -> impl Display + Copy + use<'a> {
        FullName(*self)
    }

    pub(crate) fn parent(&self) -> Option<&'a str> {
        self.entry.parent.as_ref().map(|parent| self.all.text(parent))
    }

    pub(crate) fn inputs(&self) -> impl Iterator<Item = (u16, &'a Input)> + Clone + use<'a> {
        let all = self.all;
        let numbers = all.needs.get(self.entry.needs.clone()).unwrap_or_default();
        numbers.iter().filter_map(|number| Some((*number, all.inputs.get(usize::from(*number))?)))
    }

    pub(crate) fn evaluate_inputs(
        &self,
        iterations: f64,
        amount: &mut dyn FnMut(u16) -> Result<Amount<'a>, &'a Unresolved>,
    ) -> Figure<'a> {
        let without_value = |reason: Reason<'a>, status: Status| Figure {
            metric: *self,
            value: Err(reason),
            status,
        };
        if let Some(obstacle) = self.entry.obstacle {
            return without_value(Reason::Obstacle(obstacle), Status::NotSupported);
        }
        let steps = self.all.steps.get(self.entry.steps.clone()).unwrap_or_default();
        let Operand { value, mut status } = formula::run(steps, &mut |input| {
            let Amount { number, status } =
                amount(input).unwrap_or(Amount::missing(Status::NotSupported, None));
            let per_unit =
                if self.all.name_of(input).eq_ignore_ascii_case(DURATION) { 1e9 } else { 1.0 };
            Operand {
                value: number.map(|number| number / per_unit).map_err(|_| Flaw::Missing(input)),
                status,
            }
        });
        let value = value
            .map(|value| value * self.entry.scale)
            .and_then(|value| if value.is_finite() { Ok(value) } else { Err(Flaw::Overflow) });
        // The four shares of the first level add up to the slots.
        let first_level = self.inputs().filter(|(_, input)| input.is_a_share_of_the_first_level());
        let slots = (first_level.clone().count() == 4)
            .then(|| {
                first_level
                    .map(|(number, _)| Some(amount(number).ok()?.number.ok()? * iterations))
                    .sum::<Option<f64>>()
            })
            .flatten();
        let reason = match value {
            Err(Flaw::Missing(input)) => match amount(input) {
                Ok(Amount { number, .. }) => {
                    Reason::Missing { event: self.all.name_of(input), why: number.err().flatten() }
                }
                Err(unresolved) => Reason::Unresolved(unresolved),
            },
            _ if slots.is_some_and(|slots| slots < SLOTS_FOR_ANY_FIGURE) => Reason::TooFewSlots,
            Err(Flaw::Unknown(name)) => Reason::Unknown(self.all.name_of(name)),
            Err(Flaw::DivisionByZero) => Reason::DivisionByZero,
            Err(Flaw::Overflow) => Reason::Overflow,
            Ok(value) => {
                if slots.is_some_and(|slots| slots < SLOTS_FOR_AN_EXACT_FIGURE) {
                    status = status.and(Status::Scaled);
                }
                return Figure { metric: *self, value: Ok(value), status };
            }
        };
        without_value(reason, status.and(Status::NotCounted))
    }
}

#[derive(Clone, Copy)]
struct FullName<'a>(Metric<'a>);

impl Display for FullName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.core() {
            Some(core) => write!(f, "{core}/{}", self.0.name()),
            None => f.write_str(self.0.name()),
        }
    }
}

impl fmt::Debug for Metric<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Metric({} = {})", self.full_name(), self.formula())
    }
}

impl Display for Unresolved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(why) => write!(f, "it needs an event that cannot be counted here: {why}"),
            Self::Obstacle(obstacle) => obstacle.fmt(f),
            Self::WholeCore => {
                f.write_str("it needs a count of the whole core, with both its threads")
            }
        }
    }
}
