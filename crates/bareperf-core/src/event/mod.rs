//! What to count.

pub(crate) mod breakpoint;
pub(crate) mod cache;
mod display;
pub(crate) mod generic;
mod modifiers;
mod unit;

pub use breakpoint::{Access, WatchLen};
pub use cache::{Cache, CacheOp, CacheResult};
pub(crate) use modifiers::Modifiers;
pub use modifiers::Precision;
pub use unit::Unit;

use crate::abi::Attr;
use crate::{PmuType, TracepointId};

/// One event: its encoding, its modifiers, and the scale and unit of its counts.
///
/// Every constructor is `const`.
///
/// ```
/// use bareperf_core::{Cache, CacheOp, CacheResult, Event};
///
/// const MISSES: Event = Event::cache(Cache::L1Data, CacheOp::Load, CacheResult::Miss).user();
/// assert_eq!(MISSES.to_string(), "L1-dcache-load-misses:u");
/// assert_eq!(Event::raw(0x20d1).to_string(), "r20d1");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Event {
    pmu: PmuType,
    modifiers: Modifiers,
    precision: Precision,
    bp_type: u8,
    config: [u64; 4],
    /// The bits of an `f64`, so that events compare and hash.
    scale: u64,
    unit: Unit,
}

/// Generic events name one kind of core in the upper half of `config`.
const CORE_PMU_SHIFT: u32 = 32;

impl Event {
    /// The event `config` of any PMU.
    pub const fn new(pmu: PmuType, config: u64) -> Self {
        let event = Self {
            pmu,
            modifiers: Modifiers::empty(),
            precision: Precision::Any,
            bp_type: 0,
            config: [config, 0, 0, 0],
            scale: 1f64.to_bits(),
            unit: Unit::NONE,
        };
        if event.is_clock() { event.with_unit(Unit::NANOSECONDS) } else { event }
    }

    /// An event by its number in the CPU's manual, like `rNNN` in perf.
    pub const fn raw(config: u64) -> Self {
        Self::new(PmuType::RAW, config)
    }

    /// Each hit of a tracepoint.
    pub const fn tracepoint(id: TracepointId) -> Self {
        Self::new(PmuType::TRACEPOINT, id.get())
    }

    /// Sets the second word of the encoding.
    pub const fn with_config1(mut self, config1: u64) -> Self {
        self.config[1] = config1;
        self
    }

    /// Sets the third word of the encoding.
    pub const fn with_config2(mut self, config2: u64) -> Self {
        self.config[2] = config2;
        self
    }

    /// Sets the fourth word of the encoding. Needs Linux 6.3.
    pub const fn with_config3(mut self, config3: u64) -> Self {
        self.config[3] = config3;
        self
    }

    /// Sets the factor that turns a count into a quantity.
    pub const fn with_scale(mut self, scale: f64) -> Self {
        self.scale = scale.to_bits();
        self
    }

    /// Sets the unit of that quantity.
    pub const fn with_unit(mut self, unit: Unit) -> Self {
        self.unit = unit;
        self
    }

    /// Confines a generic hardware or cache event to one kind of core of a hybrid CPU. Other events
    /// name their PMU already, and are returned as they are.
    pub const fn on_core_pmu(mut self, core: PmuType) -> Self {
        if self.is_generic() {
            self.config[0] = self.generic_id() | (core.get() as u64) << CORE_PMU_SHIFT;
        }
        self
    }

    /// The PMU that counts this event. `None` for a generic event that any core may count.
    #[must_use]
    pub const fn pmu(&self) -> Option<PmuType> {
        if !self.is_generic() {
            return Some(self.pmu);
        }
        match (self.config[0] >> CORE_PMU_SHIFT) as u32 {
            0 => None,
            core => Some(PmuType::new(core)),
        }
    }

    /// False for what the kernel counts by itself, which is never multiplexed. The PMUs of kprobes and uprobes have no fixed
    /// numbers, and so pass for hardware.
    #[doc(hidden)]
    #[must_use]
    pub const fn is_counted_by_hardware(&self) -> bool {
        !matches!(self.pmu, PmuType::SOFTWARE | PmuType::TRACEPOINT | PmuType::BREAKPOINT)
    }

    pub(crate) const fn with_config(mut self, config: u64) -> Self {
        self.config[0] = config;
        self
    }

    /// The factor that turns a count into a quantity.
    #[inline]
    #[must_use]
    pub const fn scale(&self) -> f64 {
        f64::from_bits(self.scale)
    }

    /// The unit of that quantity.
    #[inline]
    #[must_use]
    pub const fn unit(&self) -> Unit {
        self.unit
    }

    /// The encoding and modifiers, as `perf_event_open` takes them.
    #[must_use]
    #[inline]
    pub const fn attr(&self) -> Attr {
        // All zeros need no copy in the program's data.
        let mut attr = const {
            let mut zeros = Attr::EMPTY;
            zeros.size = 0;
            zeros
        };
        attr.size = Attr::EMPTY.size;
        attr.type_ = self.pmu.get();
        attr.config = self.config[0];
        attr.config1 = self.config[1];
        attr.config2 = self.config[2];
        attr.config3 = self.config[3];
        attr.bp_type = self.bp_type as u32;
        attr.flags = self.modifiers.attr_flags().union(self.precision.attr_flags());
        attr
    }

    /// Whether both are the same event of the same PMU, whatever their modifiers. A generic event is
    /// the same on every kind of core.
    #[must_use]
    pub fn is_same_event(&self, other: &Self) -> bool {
        let identity =
            |event: &Self| (event.pmu, event.bp_type, event.on_core_pmu(PmuType::HARDWARE).config);
        identity(self) == identity(other)
    }

    /// Its type and its `config` on any kind of core, or a breakpoint's address.
    #[doc(hidden)]
    #[inline]
    #[must_use]
    pub const fn encoding(&self) -> (PmuType, u64) {
        let config = self.on_core_pmu(PmuType::HARDWARE).config;
        (self.pmu, if self.is_from(PmuType::BREAKPOINT) { config[1] } else { config[0] })
    }

    pub(crate) const fn words(&self) -> [u64; 4] {
        self.config
    }

    pub(crate) const fn with_words(mut self, words: [u64; 4]) -> Self {
        let was_clock = self.is_clock();
        self.config = words;
        match (was_clock, self.is_clock()) {
            (false, true) => self.with_unit(Unit::NANOSECONDS),
            (true, false) => self.with_unit(Unit::NONE),
            _ => self,
        }
    }

    const fn is_from(&self, pmu: PmuType) -> bool {
        self.pmu.get() == pmu.get()
    }

    const fn is_generic(&self) -> bool {
        self.is_from(PmuType::HARDWARE) || self.is_from(PmuType::CACHE)
    }

    const fn generic_id(&self) -> u64 {
        self.config[0] as u32 as u64
    }

    /// Whether this is `cpu-clock` or `task-clock`.
    #[doc(hidden)]
    #[must_use]
    pub const fn is_clock(&self) -> bool {
        self.is_from(PmuType::SOFTWARE) && self.config[0] <= 1
    }
}
