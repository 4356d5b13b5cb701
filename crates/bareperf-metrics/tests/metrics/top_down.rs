use bareperf_metrics::__private::report;
use bareperf_metrics::Status;

use super::*;

const GOLDEN_COVE: [(&str, u64); 10] = [
    ("slots", 1_000_000),
    ("topdown-fe-bound", 110_000),
    ("topdown-bad-spec", 40_000),
    ("topdown-be-bound", 650_000),
    ("topdown-retiring", 200_000),
    ("topdown-fetch-lat", 70_000),
    ("topdown-br-mispredict", 30_000),
    ("topdown-mem-bound", 600_000),
    ("topdown-heavy-ops", 20_000),
    ("int_misc.uop_dropping", 10_000),
];

/// In the order of the tree, to a tenth of a percent.
fn shares(cpu: &str, core: Option<&str>, counts: &[(&str, u64)]) -> Vec<f64> {
    let metrics = machine(cpu).with_constants(&[("smt_on", 0.0)]).metrics("topdown").unwrap();
    let ours = metrics.iter().filter(|metric| metric.core() == core);
    let figures = ours.map(|metric| figure(&metrics, &metric.full_name().to_string(), counts));
    figures
        .map(|figure| (10.0 * figure.value().unwrap_or_else(|| panic!("{figure}"))).round() / 10.0)
        .collect()
}

#[test]
fn intels_big_cores() {
    let expected = [10.0, 6.0, 4.0, 5.0, 3.0, 2.0, 65.0, 60.0, 5.0, 20.0, 18.0, 2.0];
    assert_eq!(shares("GenuineIntel-6-8F", None, &GOLDEN_COVE), expected);
    assert_eq!(shares("GenuineIntel-6-97", Some("cpu_core"), &GOLDEN_COVE), expected);
    assert_eq!(
        shares("GenuineIntel-6-BD", Some("cpu_core"), &GOLDEN_COVE)[..4],
        [11.0, 7.0, 4.0, 4.0]
    );

    let stalls = [
        ("br_misp_retired.all_branches", 3),
        ("machine_clears.count", 1),
        ("cycle_activity.stalls_mem_any", 40),
        ("exe_activity.bound_on_stores", 10),
        ("cycle_activity.stalls_total", 70),
        ("exe_activity.1_ports_util", 10),
        ("exe_activity.2_ports_util", 50),
        ("idq_uops_not_delivered.cycles_0_uops_deliv.core", 10_000),
    ];
    let ice_lake = [&GOLDEN_COVE[..], &stalls, &[("int_misc.clears_count", 2000)]].concat();
    assert_eq!(
        shares("GenuineIntel-6-7E", None, &ice_lake),
        [10.0, 4.0, 6.0, 4.0, 3.0, 1.0, 66.0, 33.0, 33.0, 20.0]
    );
    let own = [
        ("cpu_clk_unhalted.thread", 250_000),
        ("idq_uops_not_delivered.core", 100_000),
        ("uops_issued.any", 240_000),
        ("uops_retired.retire_slots", 200_000),
        ("int_misc.recovery_cycles", 10_000),
    ];
    assert_eq!(
        shares("GenuineIntel-6-55", None, &[&stalls[..], &own].concat()),
        [10.0, 4.0, 6.0, 8.0, 6.0, 2.0, 62.0, 31.0, 31.0, 20.0]
    );
}

#[test]
fn intels_small_cores() {
    let counts = [
        ("cpu_clk_unhalted.core", 240),
        ("topdown_fe_bound.all", 240),
        ("topdown_fe_bound.frontend_latency", 144),
        ("topdown_fe_bound.frontend_bandwidth", 96),
        ("topdown_bad_speculation.all", 96),
        ("topdown_bad_speculation.mispredict", 72),
        ("topdown_bad_speculation.machine_clears", 24),
        ("topdown_be_bound.all", 480),
        ("topdown_be_bound.alloc_restrictions", 120),
        ("topdown_retiring.all", 360),
    ];
    assert_eq!(
        shares("GenuineIntel-6-97", Some("cpu_atom"), &counts),
        [20.0, 12.0, 8.0, 10.0, 6.0, 2.0, 40.0, 30.0, 10.0, 30.0]
    );
    assert_eq!(shares("GenuineIntel-6-AF", None, &counts)[..4], [16.7, 10.0, 6.7, 6.7]);
    assert_eq!(shares("GenuineIntel-6-BD", Some("cpu_atom"), &counts)[..4], [12.5, 7.5, 5.0, 5.0]);
}

#[test]
fn amds_cores() {
    let counts = [
        ("ls_not_halted_cyc", 1000),
        ("de_no_dispatch_per_slot.no_ops_from_frontend", 1200),
        ("de_no_dispatch_per_slot.no_ops_from_frontend:c6", 150),
        ("de_no_dispatch_per_slot.no_ops_from_frontend:c8", 100),
        ("de_no_dispatch_per_slot.backend_stalls", 2400),
        ("de_no_dispatch_per_slot.smt_contention", 600),
        ("de_src_op_disp.all", 1800),
        ("ex_ret_ops", 1200),
        ("ex_ret_ucode_ops", 120),
        ("ex_ret_brn_misp", 4),
        ("resyncs_or_nc_redirects", 1),
        ("bp_redirects.resync", 2),
        ("ex_no_retire.not_complete", 400),
        ("ex_no_retire.load_not_complete", 300),
    ];
    assert_eq!(
        shares("AuthenticAMD-25-11", None, &counts),
        [20.0, 15.0, 5.0, 10.0, 8.0, 2.0, 40.0, 30.0, 10.0, 20.0, 18.0, 2.0, 10.0]
    );
    assert_eq!(
        shares("AuthenticAMD-26-2", None, &counts),
        [15.0, 10.0, 5.0, 7.5, 5.0, 2.5, 30.0, 22.5, 7.5, 15.0, 13.5, 1.5, 7.5]
    );
}

#[test]
fn arms_cores_and_the_revisions_of_n2() {
    let counts = [
        ("cpu_cycles", 1000),
        ("stall_slot_frontend", 2000),
        ("stall_slot_backend", 2000),
        ("stall_slot", 4000),
        ("op_retired", 90),
        ("op_spec", 100),
        ("br_mis_pred", 10),
        ("stall_frontend_flush", 20),
        ("stall_backend", 100),
        ("stall_backend_membound", 75),
        ("stall_backend_cpubound", 25),
    ];
    assert_eq!(shares("0x410fd492", None, &counts), [19.0, 8.0, 37.0, 36.0]);
    assert_eq!(shares("0x410fd493", None, &counts), [39.0, 6.0, 37.0, 18.0]);
    assert_eq!(shares("0x410fd400", None, &counts), [21.0, 9.0, 25.0, 45.0]);
    assert_eq!(shares("0x41d4f", None, &counts), [24.0, 9.0, 22.0, 45.0]);
    assert_eq!(shares("0x410fd840", None, &counts), [18.0, 8.0, 20.0, 15.0, 5.0, 54.0]);
}

#[test]
fn a_cpu_that_cannot_tell_says_what_is_nearest() {
    for (cpu, name, why) in [
        ("AuthenticAMD-25-1", "retiring", "counts no slots"),
        ("0x410fd0c0", "retiring", "counts no slots"),
        ("0x41d4f", "memory_bound", "does not split"),
    ] {
        let metrics = machine(cpu).metrics(name).unwrap();
        let figure = figure(&metrics, name, &[]);
        assert!(
            figure.status() == Status::NotSupported
                && figure.to_string().contains(why)
                && figure.to_string().contains("nearest"),
            "{figure}"
        );
    }
}

#[test]
fn few_slots_make_an_estimate_and_fewer_no_figure() {
    let metrics = machine("GenuineIntel-6-8F").metrics("memory_bound").unwrap();
    let [many, few, too_few] = [1, 200, 5000].map(|part| {
        figure(&metrics, "memory_bound", &GOLDEN_COVE.map(|(name, count)| (name, count / part)))
    });
    assert_eq!(
        [many, few].map(|figure| (figure.value(), figure.status())),
        [(Some(60.0), Status::Exact), (Some(60.0), Status::Scaled)]
    );
    assert!(too_few.to_string().contains("under 255 slots"), "{too_few}");
}

#[test]
fn the_tree_marks_the_bottleneck_and_says_what_to_look_at() {
    let metrics = machine("GenuineIntel-6-8F")
        .metrics("TopdownL1, memory_bound, core_bound, ipc, ghz")
        .unwrap();
    let figures = metrics.iter().map(|metric| {
        figure(
            &metrics,
            metric.name(),
            &[&GOLDEN_COVE[..], &[("instructions", 3), ("cycles", 2)]].concat(),
        )
    });
    let expected = "\
Top-down, in percent of the core's slots:
  frontend_bound       10.0  ███······················
  bad_speculation       5.0  █························
  backend_bound        65.0  ████████████████·········
    memory_bound       60.0  ███████████████··········  <- bottleneck
    core_bound          5.0  █························
  retiring             20.0  █████····················

The core waits for memory, so find the loads that miss with `bareperf record -e cache-misses`, and make their data smaller or closer together.

ipc         1.500 insn per cycle

No ghz: there is no count of task-clock.
";
    assert_eq!(report(figures).to_string(), expected);
}

#[test]
fn shares_that_do_not_add_up_give_no_verdict() {
    let counts = [
        ("ls_not_halted_cyc", 1000),
        ("de_no_dispatch_per_slot.no_ops_from_frontend", 1200),
        ("de_no_dispatch_per_slot.backend_stalls", 2400),
        ("de_no_dispatch_per_slot.smt_contention", 600),
        ("de_src_op_disp.all", 1800),
        ("ex_ret_ops", 1200),
    ];
    for (cpu, is_right) in [("AuthenticAMD-25-11", true), ("AuthenticAMD-26-2", false)] {
        let metrics = machine(cpu).metrics("TopdownL1").unwrap();
        let figures = metrics.iter().map(|metric| figure(&metrics, metric.name(), &counts));
        let text = report(figures).to_string();
        assert_eq!(
            [text.contains("<- bottleneck"), !text.contains("do not make up")],
            [is_right; 2],
            "{text}"
        );
    }
}
