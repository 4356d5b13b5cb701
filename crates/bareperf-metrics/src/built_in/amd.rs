//! AMD's cores. Those before Zen 4 count no slots.

use super::{Counters, Design};

pub(super) fn design_of(family: u32, model: u32) -> Option<&'static Design> {
    match (family, model) {
        (0x19, 0x10..=0x1f | 0x60..=0x7f | 0xa0..=0xaf) => Some(&ZEN_4),
        (0x1a, 0x00..=0x2f | 0x40..=0x4f | 0x60..=0x7f) => Some(&ZEN_5),
        _ => None,
    }
}

/// In percent of the slots.
macro_rules! of_slots {
    ($slots:expr) => {
        concat!("100 * ", $slots, " / (#slots * ls_not_halted_cyc)")
    };
}

/// The two differ in their width, and in the event for restarts of the pipeline.
macro_rules! zen {
    ($width:literal, $restarts:literal, $code:literal) => {
        Design {
            width: $width,
            counters: Counters { general: 6, fixed: &[], favours_four: false },
            must_list: None,
            events: &[
                ("ls_not_halted_cyc", 0x76),
                ("de_no_dispatch_per_slot.no_ops_from_frontend", 0x1_0000_01a0),
                ("de_no_dispatch_per_slot.backend_stalls", 0x1_0000_1ea0),
                ("de_no_dispatch_per_slot.smt_contention", 0x1_0000_60a0),
                ("de_src_op_disp.all", 0x07aa),
                ("ex_ret_ops", 0xc1),
                ("ex_ret_ucode_ops", 0x1_0000_00c2),
                ("ex_ret_brn_misp", 0xc3),
                ("ex_no_retire.not_complete", 0x02d6),
                ("ex_no_retire.load_not_complete", 0xa2d6),
                ($restarts, $code),
            ],
            formulas: &[&[
                ("frontend_bound", of_slots!("de_no_dispatch_per_slot.no_ops_from_frontend")),
                ("bad_speculation", of_slots!("(de_src_op_disp.all - ex_ret_ops)")),
                ("backend_bound", of_slots!("de_no_dispatch_per_slot.backend_stalls")),
                ("retiring", of_slots!("ex_ret_ops")),
                ("smt_contention", of_slots!("de_no_dispatch_per_slot.smt_contention")),
                // The cycles in which every slot stayed empty.
                (
                    "fetch_latency",
                    concat!(
                        "100 * de_no_dispatch_per_slot.no_ops_from_frontend:c",
                        $width,
                        " / ls_not_halted_cyc"
                    ),
                ),
                ("fetch_bandwidth", "frontend_bound - fetch_latency"),
                (
                    "branch_mispredicts",
                    concat!(
                        "bad_speculation * ex_ret_brn_misp / (ex_ret_brn_misp + ",
                        $restarts,
                        ")"
                    ),
                ),
                ("machine_clears", "bad_speculation - branch_mispredicts"),
                (
                    "memory_bound",
                    "backend_bound * ex_no_retire.load_not_complete / ex_no_retire.not_complete",
                ),
                ("core_bound", "backend_bound - memory_bound"),
                ("heavy_operations", of_slots!("ex_ret_ucode_ops")),
                ("light_operations", "retiring - heavy_operations"),
            ]],
        }
    };
}

static ZEN_4: Design = zen!(6, "resyncs_or_nc_redirects", 0x96);
static ZEN_5: Design = zen!(8, "bp_redirects.resync", 0x019f);
