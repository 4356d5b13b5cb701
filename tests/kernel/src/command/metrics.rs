//! `stat -M`, `derive`, and the metrics of `list` and `explain`.

use bareperf_rig::{os, tests};
use serde_json::{Value, json};

use super::*;
use crate::workloads::with_workload;

const PER_MS: &str = "faults_per_ms = page-faults / (task-clock / 1e6)";

fn objects(text: &str) -> Vec<Value> {
    text.lines().filter(|line| line.starts_with('{')).map(|line| line.parse().unwrap()).collect()
}

/// The objects that it prints.
#[track_caller]
fn derived(flags: &str, metrics: &str, saved: &str) -> Vec<Value> {
    let directory = os::temporary_files(&[("saved", saved)]);
    let (status, out, errors) = outcome(
        bareperf(&format!("derive -j {flags} saved -M")).arg(metrics).current_dir(&directory),
    );
    assert_eq!(status, 0, "{errors}");
    objects(&out)
}

#[track_caller]
fn values(flags: &str, metrics: &str, saved: &str) -> Value {
    derived(flags, metrics, saved).iter().map(|object| object["value"].clone()).collect()
}

tests! {
    #[needs(Command)]
    fn stat_works_a_formula_out_and_derive_gets_the_same_from_what_it_saved() {
        let list = format!("{PER_MS}, cpus_utilized");
        let stat = |format: &str| outcome(with_workload(bareperf(&format!("stat {format} -M")).arg(&list), "fault-500")).2;
        let saved = stat("-j");
        let all = objects(&saved);
        let quantity = |event: &str| all.iter().find(|row| row["event"].as_str().is_some_and(|name| name.starts_with(event))).unwrap()["quantity"].as_f64().unwrap();
        let figures = Vec::from_iter(all.iter().filter(|row| row["metric"].is_string()).map(|row| row["value"].as_f64().unwrap()));
        assert!((figures[0] * quantity("task-clock") / quantity("page-faults") - 1.0).abs() < 1e-9, "{saved}");
        for (ours, theirs) in figures.iter().zip(derived("", &list, &saved)) {
            assert!((theirs["value"].as_f64().unwrap() / ours - 1.0).abs() < 1e-4, "{theirs} {saved}");
        }
        let saved = stat("-x;");
        let column: f64 = saved.lines().find(|line| line.ends_with(";faults_per_ms")).unwrap().split(';').nth(5).unwrap().parse().unwrap();
        assert!((values("-x;", PER_MS, &saved)[0].as_f64().unwrap() / column - 1.0).abs() < 0.02, "{saved}");
        assert!(outcome(with_workload(&mut bareperf("stat -x, -M tiny=faults/1e12"), "fault-500")).2.contains("e-"));
        assert!(stat("").contains("\n faults_per_ms "));
    }

    #[needs(Command, NoPmu)]
    fn with_no_pmu_top_down_says_why_and_the_command_still_runs() {
        let (status, _, report) = outcome(with_workload(&mut bareperf("stat --topdown -dd"), "child-faults-500-then-exit-7"));
        assert!(status == 7 && report.contains("No top-down analysis: ") && report.contains("the nearest are") && report.contains("iTLB-loads"), "{report}");
    }

    #[needs(Command, Perf, ExactCounts)]
    fn stat_agrees_with_perf() {
        const SHARE: &str = "user_share = instructions:u / cycles";
        // perf counts each kind of core apart, so only one may have figures.
        os::pin_to_cpu(0);
        let ours = objects(&outcome(with_workload(bareperf("stat -j -M ipc -M").arg(SHARE), "run-20m-instructions")).2);
        let mut perf = Command::new("perf");
        let saved = outcome(with_workload(perf.args(["stat", "-x,", "-e", "instructions,cycles,instructions:u"]), "run-20m-instructions")).2;
        let mut theirs = derived("", &format!("ipc, {SHARE}"), &saved);
        theirs.retain(|figure| !figure["value"].is_null());
        assert_eq!(theirs.len(), 2, "{saved}");
        for (ours, theirs) in ours.iter().filter(|row| row["metric"].is_string()).zip(&theirs) {
            assert!((ours["value"].as_f64().unwrap() - theirs["value"].as_f64().unwrap()).abs() < 0.02, "{ours} {theirs} {saved}");
        }
        // perf 6.1 shows no ratio of its own beside a hybrid CPU's events.
        if bareperf_rig::Need::IntelHybrid.is_met() {
            return;
        }
        let perfs_own = saved.lines().find(|line| line.ends_with("insn per cycle")).unwrap().rsplit(',').nth(1).unwrap();
        assert_eq!(format!("{:.2}", theirs[0]["value"].as_f64().unwrap()), perfs_own, "{saved}");
    }

    #[needs(Thorough, Command, X86Model, TopDown)]
    fn stat_prints_the_tree() {
        os::pin_to_cpu(0);
        let report = outcome(with_workload(&mut bareperf("stat --topdown"), "run-20m-instructions")).2;
        let line = report.lines().find(|line| line.trim_start().starts_with("retiring")).unwrap_or_else(|| panic!("{report}"));
        assert!(line.contains("25.") && line.contains("██████·") && report.contains("<- bottleneck"), "{report}");
    }

    #[needs(Command)]
    fn a_file_as_it_is_really_saved_gives_the_same() {
        let clean = "# started on Tue\n\n3000,,instructions:u,10,100.00,1.5,insn per cycle\n,,,,,0.2,stalled\n2000,,cycles:u,10,100.00,,\n";
        let expected = json!({"metric": "ipc", "value": 1.5, "unit": "insn per cycle", "status": "exact", "reason": null});
        for (flags, text) in [
            ("", clean.into()),
            ("", format!("\u{feff}{}", clean.replace('\n', "\r\n"))),
            ("", clean.replace('\n', "\r").replace("cycles", "CPU-Cycles")),
            ("", clean.replace("instructions:u", "\"INST_RETIRED.ANY:u\"") + "hello from the program\n"),
            ("-x;", clean.replace(',', ";").replace("100.00", "100,00")),
            (r"-x\t", clean.replace(',', "\t")),
            ("", "[\n {\n  \"counter-value\": \"3000.0\",\n  \"event\": \"instructions\"\n },\n {\"counter-value\": 2000, \"event\": \"cycles\"}\n]".into()),
        ] {
            assert_eq!(json!(derived(flags, "IPC", &text)), json!([expected]), "{text}");
        }
    }

    #[needs(Command)]
    fn intervals_cpus_and_kinds_of_core_are_worked_out_apart() {
        let saved = "     1.5,CPU0,30,,page-faults,1,100.00\n     1.5,CPU1,60,,page-faults,1,50.00\n     2.0,CPU0,<not counted>,,page-faults,0,0.00\n     2.0,CPU1,5,,page-faults,1,100.00\n";
        let told = derived("", "rate = faults / duration_time", saved).iter().map(|row| json!([row["interval"], row["cpu"], row["value"], row["status"]])).collect::<Value>();
        assert_eq!(told, json!([[1.5, "0", 20.0, "exact"], [1.5, "1", 40.0, "scaled"], [2.0, "0", null, "not-counted"], [2.0, "1", 10.0, "exact"]]));
        let hybrid = "8,,cpu_core/instructions/\n2,,cpu_core/cycles/\n1,,cpu_atom/instructions/\n2,,cpu_atom/cycles/\n";
        let told = derived("", "ipc", hybrid).iter().map(|row| json!([row["core"], row["value"]])).collect::<Value>();
        assert_eq!(told, json!([["cpu_atom", 0.5], ["cpu_core", 4.0]]));
    }

    #[needs(Command)]
    fn runs_that_share_a_file_are_worked_out_apart() {
        const RATE: &str = "rate = faults / duration_time";
        let saved = "10,,faults,1,100.00\n1000000000,ns,duration_time,1,100.00\n60,,faults,1,100.00\n2000000000,ns,duration_time,1,100.00\n";
        assert_eq!(derived("", RATE, saved).iter().map(|row| json!([row["run"], row["value"]])).collect::<Value>(), json!([[1, 10.0], [2, 30.0]]));
        assert_eq!(values("", RATE, "1.0,10,,faults\n2.0,20,,faults\n0.5,20,,faults\n"), json!([10.0, 20.0, 40.0]));
        assert_eq!(derived("", "ipc", "S0-D1,4,8,,instructions [cpu_core]\nS0-D1,4,2,,cycles [cpu_core]\n").iter().map(|row| json!([row["die"], row["core"], row["value"]])).collect::<Value>(), json!([["S0-D1", "cpu_core", 4.0]]));
    }

    #[needs(Command)]
    fn a_damaged_line_is_passed_over_and_what_is_lacking_is_named() {
        let saved = "1.000000001,7,,faults,1,100.00\n1.000000001,n/a,msec,task-clock,1,100.00\n1.000000001,3,fortnights,cpu-clock,1,100.00\n";
        let directory = os::temporary_files(&[("saved", saved)]);
        let (_, out, errors) = outcome(bareperf("derive -j -M x=faults/task-clock/cpu-clock saved").current_dir(&directory));
        assert_eq!(objects(&out).iter().map(|row| row["value"].clone()).collect::<Value>(), json!([null]));
        assert!(errors.contains("line 2 has no count") && errors.contains("(2 such") && errors.contains("lacks cpu-clock,task-clock"), "{errors}");
    }

    #[needs(Command)]
    fn counts_that_do_not_belong_together_are_not_divided() {
        assert_eq!(values("", "ipc", "30,,instructions:u\n10,,cycles\n"), json!([null]));
        assert_eq!(values("", "ipc", "99,,cycles,7,50.00\n30,,instructions,5,50.00\n10,,cycles,5,50.00\n"), json!([3.0]));
        assert_eq!(values("", "x = a:c1 / a", "2,,cpu/a,cmask=1/,1,100.00\n8,,a,1,100.00\n"), json!([0.25]));
        assert_eq!([values("", "x = a * #smt_on", "2,,a\n"), values("--constant SMT_on=3", "x = a * #smt_on", "2,,a\n")], [json!([null]), json!([6.0])]);
        for (saved, message) in [("0,45,msec,task-clock,1,100,00\n", "LC_ALL=C"), ("1;;cycles\n", "needs -x"), ("5,,cycles\n9,,instructions\n7,,cycles\n", "two different counts of cycles"), ("\n", "is empty"), ("{\"counter-value\": \n", "not valid JSON")] {
            let directory = os::temporary_files(&[("saved", saved)]);
            let (status, _, errors) = outcome(bareperf("derive -M ipc saved").current_dir(&directory));
            assert!(status == 2 && errors.contains(message), "{errors}");
        }
    }

    #[needs(Command)]
    fn top_down_is_derived_for_the_cpu_that_is_named() {
        let saved = "50000,,TOPDOWN.SLOTS\n10000,,topdown-retiring\n5000,,PERF_METRICS.BAD_SPECULATION\n15000,,cpu/topdown-fe-bound/\n20000,,topdown-be-bound\n0,,INT_MISC.UOP_DROPPING\n";
        for cpu in ["GenuineIntel-6-8F", "GenuineIntel-6-97"] {
            assert_eq!(values(&format!("--cpu-id {cpu}"), "TopdownL1", saved), json!([30.0, 10.0, 40.0, 20.0]));
        }
    }

    #[needs(Command)]
    fn list_and_explain_show_metrics_and_their_groups() {
        let listed = outcome(&mut bareperf("list metric --cpu-id 0x41d4f")).1;
        assert!(listed.contains("  ipc ") && listed.contains("[not on this CPU]") && listed.contains("  TopdownL1 ") && !listed.contains("page-faults"), "{listed}");
        let explained = outcome(&mut bareperf("explain -M memory_bound --cpu-id GenuineIntel-6-8F")).1;
        assert!(explained.contains("formula   100 * (topdown-mem-bound / ") && explained.contains("group 1\n  slots "), "{explained}");
        for bad in ["explain -M icp", "stat -M x=cycels true", "stat -M x=( true"] {
            assert_eq!(outcome(&mut bareperf(bad)).0, 2, "{bad}");
        }
    }
}
