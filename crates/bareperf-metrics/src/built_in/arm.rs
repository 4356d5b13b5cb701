//! Arm's Neoverse cores, by its own telemetry specification for each. N1 counts no slots.

use super::{Counters, Design};

const ARM: u32 = 0x41;
const MICROSOFT: u32 = 0x6d;

pub(super) fn design_of(implementer: u32, part: u32, revision: u32) -> Option<&'static Design> {
    match (implementer, part) {
        (ARM, 0xd40) => Some(&V1),
        (ARM, 0xd49) if revision >= 0x03 => Some(&N2),
        (ARM | MICROSOFT, 0xd49) => Some(&EARLY_N2),
        (ARM, 0xd4f) => Some(&V2),
        (ARM, 0xd8e) => Some(&N3),
        (ARM, 0xd84) => Some(&V3),
        _ => None,
    }
}

/// From the stalled slots of the front end and of both ends, and the shares of the cycles that flushes took at each end and in all.
macro_rules! first_level {
    ($front_end:literal, $stalled:literal, $front_flush:literal, $back_flush:literal, $flush:literal) => {
        &[
            (
                "frontend_bound",
                concat!("100 * (", $front_end, " / (#slots * cpu_cycles)", $front_flush, ")"),
            ),
            (
                "bad_speculation",
                concat!(
                    "100 * ((1 - op_retired / op_spec) * (1 - ",
                    $stalled,
                    " / (#slots * cpu_cycles)) + ",
                    $flush,
                    " / cpu_cycles)"
                ),
            ),
            (
                "backend_bound",
                concat!("100 * (stall_slot_backend / (#slots * cpu_cycles)", $back_flush, ")"),
            ),
            (
                "retiring",
                concat!(
                    "100 * op_retired / op_spec * (1 - ",
                    $stalled,
                    " / (#slots * cpu_cycles))"
                ),
            ),
        ]
    };
}

static V2: Design = Design {
    width: 8,
    counters: Counters { general: 6, fixed: &[0x11], favours_four: false },
    // A core counts 0 for an event that it lacks.
    must_list: Some("stall_slot"),
    events: &[
        ("cpu_cycles", 0x11),
        ("br_mis_pred", 0x10),
        ("op_retired", 0x3a),
        ("op_spec", 0x3b),
        ("stall_slot_backend", 0x3d),
        ("stall_slot_frontend", 0x3e),
        ("stall_slot", 0x3f),
        ("stall_backend", 0x24),
        ("stall_frontend_flush", 0x8162),
        ("stall_backend_membound", 0x8164),
        ("stall_backend_cpubound", 0x816a),
    ],
    formulas: &[first_level!(
        "stall_slot_frontend",
        "stall_slot",
        " - br_mis_pred / cpu_cycles",
        " - 3 * br_mis_pred / cpu_cycles",
        "4 * br_mis_pred"
    )],
};

static V1: Design = Design {
    formulas: &[first_level!(
        "stall_slot_frontend",
        "stall_slot",
        " - 4 * br_mis_pred / cpu_cycles",
        "",
        "4 * br_mis_pred"
    )],
    ..V2
};

static N2: Design = Design { width: 5, ..V2 };

/// Before r0p3, two of its events count one slot too many in each cycle.
static EARLY_N2: Design = Design {
    formulas: &[first_level!(
        "(stall_slot_frontend - cpu_cycles)",
        "(stall_slot - cpu_cycles)",
        " - br_mis_pred / cpu_cycles",
        " - 3 * br_mis_pred / cpu_cycles",
        "4 * br_mis_pred"
    )],
    ..N2
};

static V3: Design = Design {
    width: 10,
    formulas: &[
        first_level!(
            "stall_slot_frontend",
            "stall_slot",
            " - stall_frontend_flush / cpu_cycles",
            "",
            "stall_frontend_flush"
        ),
        // Arm gives these as shares of the stalled cycles, and here they are shares of the slots.
        &[
            ("memory_bound", "backend_bound * stall_backend_membound / stall_backend"),
            ("core_bound", "backend_bound * stall_backend_cpubound / stall_backend"),
        ],
    ],
    ..V2
};

static N3: Design = Design { width: 5, ..V3 };
