//! Intel's cores, by the top-down method of its `perfmon` data.

use super::{Counters, Design};

type Formulas = &'static [(&'static str, &'static str)];

const FIXED: &[u64] = &[0x003c, 0x00c0, 0x0300];

pub(super) fn design_of(model: u32, pmu: &str) -> Option<&'static Design> {
    let is_small = matches!(pmu, "cpu_atom" | "cpu_lowpower");
    Some(match (model, is_small) {
        (0x4e | 0x5e | 0x55 | 0x8e | 0x9e | 0xa5 | 0xa6, false) => &SKYLAKE,
        (0x6a | 0x6c | 0x7d | 0x7e | 0x8c | 0x8d | 0xa7, false) => &ICE_LAKE,
        (0x8f | 0xcf | 0xad | 0xae, false) => &GOLDEN_COVE,
        (0x97 | 0x9a | 0xb7 | 0xba | 0xbf | 0xaa | 0xac | 0xb5, false) => &GOLDEN_COVE,
        (0xbd | 0xc5 | 0xc6, false) => &LION_COVE,
        (0x97 | 0x9a | 0xb7 | 0xba | 0xbf, true) | (0xbe, false) => &GRACEMONT,
        (0xaa | 0xac | 0xb5, true) | (0xaf | 0xb6, false) => &CRESTMONT,
        (0xc5, true) if pmu == "cpu_lowpower" => &CRESTMONT,
        (0xbd | 0xc5 | 0xc6, true) => &SKYMONT,
        _ => return None,
    })
}

/// The parts that are what is left of their parents.
const REMAINDERS: Formulas = &[
    ("fetch_bandwidth", "max(0, frontend_bound - fetch_latency)"),
    ("machine_clears", "max(0, bad_speculation - branch_mispredicts)"),
    ("core_bound", "max(0, backend_bound - memory_bound)"),
];

/// Before Golden Cove, the second level comes from ordinary events.
const FROM_STALLS: Formulas = &[
    (
        "branch_mispredicts",
        "bad_speculation * br_misp_retired.all_branches / (br_misp_retired.all_branches + machine_clears.count)",
    ),
    (
        "memory_bound",
        "backend_bound * (cycle_activity.stalls_mem_any + exe_activity.bound_on_stores) / (cycle_activity.stalls_total \
         + exe_activity.1_ports_util + retiring / 100 * exe_activity.2_ports_util + exe_activity.bound_on_stores)",
    ),
];

/// With two threads on a core, one thread's share of the cycles can only be estimated.
macro_rules! skylake_slots {
    () => {
        "(4 * (estimate(cpu_clk_unhalted.thread / 2 * (1 + cpu_clk_unhalted.one_thread_active / cpu_clk_unhalted.ref_xclk)) \
         if #smt_on else cpu_clk_unhalted.thread))"
    };
}

static SKYLAKE: Design = Design {
    width: 4,
    counters: Counters { general: 4, fixed: FIXED, favours_four: false },
    must_list: None,
    events: &[
        ("cpu_clk_unhalted.thread", 0x003c),
        ("cpu_clk_unhalted.one_thread_active", 0x023c),
        ("cpu_clk_unhalted.ref_xclk", 0x013c),
        ("idq_uops_not_delivered.core", 0x019c),
        ("idq_uops_not_delivered.cycles_0_uops_deliv.core", 0x0400_019c),
        ("uops_issued.any", 0x010e),
        ("uops_retired.retire_slots", 0x02c2),
        ("int_misc.recovery_cycles", 0x010d),
        ("br_misp_retired.all_branches", 0x00c5),
        ("machine_clears.count", 0x0104_01c3),
        ("cycle_activity.stalls_mem_any", 0x1400_14a3),
        ("cycle_activity.stalls_total", 0x0400_04a3),
        ("exe_activity.bound_on_stores", 0x40a6),
        ("exe_activity.1_ports_util", 0x02a6),
        ("exe_activity.2_ports_util", 0x04a6),
    ],
    formulas: &[
        &[
            ("frontend_bound", concat!("100 * idq_uops_not_delivered.core / ", skylake_slots!())),
            (
                "bad_speculation",
                concat!(
                    "100 * (uops_issued.any - uops_retired.retire_slots + 4 * int_misc.recovery_cycles) / ",
                    skylake_slots!()
                ),
            ),
            ("backend_bound", "100 - frontend_bound - bad_speculation - retiring"),
            ("retiring", concat!("100 * uops_retired.retire_slots / ", skylake_slots!())),
            (
                "fetch_latency",
                concat!(
                    "400 * idq_uops_not_delivered.cycles_0_uops_deliv.core / ",
                    skylake_slots!()
                ),
            ),
        ],
        FROM_STALLS,
        REMAINDERS,
    ],
};

/// A byte of the metrics register, in percent. The first four add up to all slots, but for rounding.
macro_rules! share {
    ($name:literal $(, $correction:literal)?) => {
        concat!("100 * (topdown-", $name, " / (topdown-fe-bound + topdown-bad-spec + topdown-retiring + topdown-be-bound)", $($correction,)? ")")
    };
}

/// Slots whose operations were dropped count as the front end's in the register, and belong to bad speculation.
const LESS_DROPPED: Formulas = &[
    ("frontend_bound", share!("fe-bound", " - int_misc.uop_dropping / slots")),
    ("bad_speculation", "max(0, 100 - (frontend_bound + backend_bound + retiring))"),
    ("fetch_latency", share!("fetch-lat", " - int_misc.uop_dropping / slots")),
];

const FROM_THE_REGISTER: Formulas = &[
    ("frontend_bound", share!("fe-bound")),
    ("bad_speculation", share!("bad-spec")),
    ("backend_bound", share!("be-bound")),
    ("retiring", share!("retiring")),
    ("fetch_latency", share!("fetch-lat")),
    ("branch_mispredicts", share!("br-mispredict")),
    ("memory_bound", share!("mem-bound")),
    ("heavy_operations", share!("heavy-ops")),
    ("light_operations", "max(0, retiring - heavy_operations)"),
];

const BIG: Counters = Counters { general: 8, fixed: FIXED, favours_four: true };

static ICE_LAKE: Design = Design {
    width: 5,
    counters: BIG,
    must_list: Some("topdown-retiring"),
    events: &[
        ("int_misc.uop_dropping", 0x100d),
        ("int_misc.clears_count", 0x0104_010d),
        ("idq_uops_not_delivered.cycles_0_uops_deliv.core", 0x0500_019c),
        ("br_misp_retired.all_branches", 0x00c5),
        ("machine_clears.count", 0x0104_01c3),
        ("cycle_activity.stalls_mem_any", 0x1400_14a3),
        ("cycle_activity.stalls_total", 0x0400_04a3),
        ("exe_activity.bound_on_stores", 0x0200_40a6),
        ("exe_activity.1_ports_util", 0x02a6),
        ("exe_activity.2_ports_util", 0x04a6),
    ],
    formulas: &[
        &[
            ("backend_bound", share!("be-bound", " + 5 * int_misc.clears_count / slots")),
            (
                "fetch_latency",
                "100 * (5 * idq_uops_not_delivered.cycles_0_uops_deliv.core - int_misc.uop_dropping) / slots",
            ),
            ("retiring", share!("retiring")),
        ],
        LESS_DROPPED,
        FROM_STALLS,
        REMAINDERS,
    ],
};

static GOLDEN_COVE: Design = Design {
    width: 6,
    counters: BIG,
    must_list: Some("topdown-retiring"),
    events: &[("int_misc.uop_dropping", 0x10ad)],
    formulas: &[LESS_DROPPED, FROM_THE_REGISTER, REMAINDERS],
};

static LION_COVE: Design =
    Design { width: 8, events: &[], formulas: &[FROM_THE_REGISTER, REMAINDERS], ..GOLDEN_COVE };

/// A small core's event, in percent of its slots.
macro_rules! of_slots {
    ($event:literal) => {
        concat!("100 * ", $event, " / (#slots * cpu_clk_unhalted.core)")
    };
}

const OF_SMALL_CORES: Formulas = &[
    ("frontend_bound", of_slots!("topdown_fe_bound.all")),
    ("bad_speculation", of_slots!("topdown_bad_speculation.all")),
    ("backend_bound", of_slots!("topdown_be_bound.all")),
    ("retiring", of_slots!("topdown_retiring.all")),
    ("fetch_latency", of_slots!("topdown_fe_bound.frontend_latency")),
    ("fetch_bandwidth", of_slots!("topdown_fe_bound.frontend_bandwidth")),
    ("branch_mispredicts", of_slots!("topdown_bad_speculation.mispredict")),
    ("machine_clears", of_slots!("topdown_bad_speculation.machine_clears")),
    ("core_bound", of_slots!("topdown_be_bound.alloc_restrictions")),
    // Intel calls this resource bound, since the core cannot tell whether memory is the cause.
    ("memory_bound", "estimate(backend_bound - core_bound)"),
];

macro_rules! small_events {
    ($front_end:literal, $back_end:literal, $retiring:literal) => {
        &[
            ("cpu_clk_unhalted.core", 0x003c),
            ("topdown_fe_bound.all", $front_end),
            ("topdown_be_bound.all", $back_end),
            ("topdown_retiring.all", $retiring),
            ("topdown_bad_speculation.all", 0x0073),
            ("topdown_fe_bound.frontend_latency", 0x7271),
            ("topdown_fe_bound.frontend_bandwidth", 0x8d71),
            ("topdown_bad_speculation.mispredict", 0x0473),
            ("topdown_bad_speculation.machine_clears", 0x0373),
            ("topdown_be_bound.alloc_restrictions", 0x0174),
        ]
    };
}

static GRACEMONT: Design = Design {
    width: 5,
    counters: Counters { general: 6, fixed: FIXED, favours_four: false },
    must_list: None,
    events: small_events!(0x0071, 0x0074, 0x00c2),
    formulas: &[
        &[("bad_speculation", "100 - (frontend_bound + backend_bound + retiring)")],
        OF_SMALL_CORES,
    ],
};

static CRESTMONT: Design = Design {
    width: 6,
    counters: Counters { general: 8, fixed: FIXED, favours_four: false },
    must_list: None,
    events: small_events!(0x0071, 0x0074, 0x0072),
    formulas: &[OF_SMALL_CORES],
};

static SKYMONT: Design =
    Design { width: 8, events: small_events!(0x019c, 0x02a4, 0x02c2), ..CRESTMONT };
