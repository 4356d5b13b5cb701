//! The metrics that divide one generic event by another, and so work on any CPU that has both.

#![allow(missing_docs, reason = "internal")]

use bareperf_core::abi::AttrFlags;
use bareperf_core::{Cache, CacheOp, CacheResult, Event, PmuType, Status, Value};

use crate::definition::Definition;
use crate::formula::{self, Flaw, Operand, Operator, Step};

#[derive(Debug)]
pub struct Quotient {
    pub name: &'static str,
    pub dividend: Event,
    /// `None` for the wall-clock time.
    pub divisor: Option<Event>,
    pub factor: f64,
    /// Where perf has one, its own.
    pub unit: &'static str,
    formula: &'static str,
    groups: &'static str,
    description: &'static str,
}

const fn loads(cache: Cache) -> Event {
    Event::cache(cache, CacheOp::Load, CacheResult::Access)
}

const fn misses(cache: Cache) -> Event {
    Event::cache(cache, CacheOp::Load, CacheResult::Miss)
}

const fn rate(
    name: &'static str,
    formula: &'static str,
    [dividend, divisor]: [Event; 2],
    unit: &'static str,
) -> Quotient {
    Quotient {
        name,
        dividend,
        divisor: Some(divisor),
        factor: 100.0,
        unit,
        formula,
        groups: "miss_rates",
        description: "Misses, in percent of all such accesses or branches",
    }
}

const fn mpki(name: &'static str, formula: &'static str, dividend: Event) -> Quotient {
    let description = "Misses for each thousand instructions";
    Quotient {
        factor: 1000.0,
        groups: "misses",
        description,
        ..rate(name, formula, [dividend, Event::INSTRUCTIONS], "per 1000 insn")
    }
}

const fn stalls(
    name: &'static str,
    formula: &'static str,
    dividend: Event,
    description: &'static str,
) -> Quotient {
    Quotient {
        groups: "stalls",
        description,
        ..rate(name, formula, [dividend, Event::CYCLES], "% of cycles")
    }
}

const fn basic(quotient: Quotient, description: &'static str) -> Quotient {
    Quotient { factor: 1.0, groups: "basic", description, ..quotient }
}

pub const IPC: Quotient = basic(
    rate("ipc", "instructions / cycles", [Event::INSTRUCTIONS, Event::CYCLES], "insn per cycle"),
    "Instructions per cycle",
);
pub const GHZ: Quotient = basic(
    rate("ghz", "cycles / task-clock", [Event::CYCLES, Event::TASK_CLOCK], "GHz"),
    "Cycles for each nanosecond on a CPU",
);
pub const CPUS_UTILIZED: Quotient = Quotient {
    divisor: None,
    ..basic(
        rate(
            "cpus_utilized",
            "task-clock / 1e9 / duration_time",
            [Event::TASK_CLOCK; 2],
            "CPUs utilized",
        ),
        "How many CPUs were busy, on average",
    )
};
pub const BRANCH_MISS_RATE: Quotient = rate(
    "branch_miss_rate",
    "100 * branch-misses / branches",
    [Event::BRANCH_MISSES, Event::BRANCHES],
    "% of all branches",
);
pub const CACHE_MISS_RATE: Quotient = rate(
    "cache_miss_rate",
    "100 * cache-misses / cache-references",
    [Event::CACHE_MISSES, Event::CACHE_REFERENCES],
    "% of all cache refs",
);

#[rustfmt::skip]
pub static ALL: [Quotient; 17] = [
    IPC,
    GHZ,
    CPUS_UTILIZED,
    BRANCH_MISS_RATE,
    CACHE_MISS_RATE,
    rate("l1d_miss_rate", "100 * L1-dcache-load-misses / L1-dcache-loads", [misses(Cache::L1Data), loads(Cache::L1Data)], "% of all L1-dcache accesses"),
    rate("llc_miss_rate", "100 * LLC-load-misses / LLC-loads", [misses(Cache::LastLevel), loads(Cache::LastLevel)], "% of all LL-cache accesses"),
    rate("dtlb_miss_rate", "100 * dTLB-load-misses / dTLB-loads", [misses(Cache::DataTlb), loads(Cache::DataTlb)], "% of all dTLB cache accesses"),
    mpki("branch_mpki", "1000 * branch-misses / instructions", Event::BRANCH_MISSES),
    mpki("cache_mpki", "1000 * cache-misses / instructions", Event::CACHE_MISSES),
    mpki("l1d_mpki", "1000 * L1-dcache-load-misses / instructions", misses(Cache::L1Data)),
    mpki("l1i_mpki", "1000 * L1-icache-load-misses / instructions", misses(Cache::L1Instruction)),
    mpki("llc_mpki", "1000 * LLC-load-misses / instructions", misses(Cache::LastLevel)),
    mpki("dtlb_mpki", "1000 * dTLB-load-misses / instructions", misses(Cache::DataTlb)),
    mpki("itlb_mpki", "1000 * iTLB-load-misses / instructions", misses(Cache::InstructionTlb)),
    stalls("frontend_stalls", "100 * stalled-cycles-frontend / cycles", Event::STALLED_CYCLES_FRONTEND, "Cycles in which no instruction arrived"),
    stalls("backend_stalls", "100 * stalled-cycles-backend / cycles", Event::STALLED_CYCLES_BACKEND, "Cycles in which the core could take no instruction"),
];

/// Where an event counts: its privilege levels and its kind of core.
#[must_use]
pub fn scope(event: &Event) -> (AttrFlags, Option<PmuType>) {
    let levels = AttrFlags::EXCLUDE_USER | AttrFlags::EXCLUDE_KERNEL | AttrFlags::EXCLUDE_HOST;
    (event.attr().flags & levels, event.pmu())
}

impl Quotient {
    pub(crate) fn definition(&self) -> Definition<'static> {
        Definition {
            unit: self.unit,
            description: self.description,
            groups: self.groups,
            ..Definition::new(self.name, self.formula)
        }
    }

    /// Whether `stat` puts it beside its dividend's count.
    #[must_use]
    pub fn is_shown_unasked(&self) -> bool {
        matches!(self.groups, "basic" | "miss_rates")
    }

    /// Whether these are its two events, counted at the same privilege levels on the same kind of core. A clock counts at all levels.
    #[must_use]
    pub fn divides(&self, above: &Event, below: &Event) -> bool {
        let is_a_clock = |event: &Event| {
            [Event::TASK_CLOCK, Event::CPU_CLOCK].iter().any(|clock| clock.is_same_event(event))
        };
        let is_the_divisor = |divisor: Event| match is_a_clock(&divisor) {
            true => is_a_clock(below),
            false => below.is_same_event(&divisor) && scope(above) == scope(below),
        };
        above.is_same_event(&self.dividend) && self.divisor.is_some_and(is_the_divisor)
    }

    /// For counts that are there anyway, with no parsing. It leaves out the factor.
    #[must_use]
    pub fn of(dividend: Value, divisor: Value) -> Option<(f64, Status)> {
        const STEPS: [Step; 3] = [Step::Input(0), Step::Input(1), Step::Binary(Operator::Divide)];
        let result = formula::run(&STEPS, &mut |input| {
            let count = if input == 0 { dividend } else { divisor };
            Operand {
                value: count.number().map(|number| number as f64).ok_or(Flaw::Missing(input)),
                status: count.status(),
            }
        });
        Some((result.value.ok()?, result.status))
    }
}

#[cfg(test)]
mod tests {
    use bareperf_core::names::resolve_one;

    use super::*;
    use crate::Metrics;

    #[test]
    fn each_formula_is_the_quotient_of_its_two_events() {
        for quotient in &ALL {
            let metrics: Metrics = quotient.name.parse().unwrap();
            let figure = metrics.iter().next().unwrap().evaluate(|name| {
                let event = resolve_one(&bareperf_linux::Sysfs::new(), name)
                    .ok()
                    .map(|named| *named.event());
                assert!(event == Some(quotient.dividend) || event == quotient.divisor, "{name}");
                Value::Exact(if event == Some(quotient.dividend) {
                    3_000_000_000
                } else {
                    4_000_000_000
                })
            });
            assert_eq!(figure.value(), Some(0.75 * quotient.factor), "{}", quotient.name);
        }
    }
}
