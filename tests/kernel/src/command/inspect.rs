//! `explain`, `list` and `doctor`.

use bareperf_rig::{Need, os, tests};
use serde_json::Value;

use super::*;

fn doctor_line<'a>(report: &'a str, check: &str) -> &'a str {
    report.lines().find(|line| line.get(7..).is_some_and(|rest| rest.starts_with(check))).unwrap()
}

tests! {
    #[needs(Command)]
    fn explain_prints_the_attr_and_the_rust_and_opens_nothing() {
        os::refuse_syscall(libc::SYS_perf_event_open, libc::ENOSYS);
        let (status, out, _) = outcome(&mut bareperf("explain LLC-load-misses:u"));
        assert!(status == 0 && out.contains("type=3") && out.contains("CacheResult::Miss).user()"), "{out}");
        let json: Value = outcome(bareperf("explain --json").arg("{faults/name='\"é'/,mem:0x10:w}:u")).1.parse().unwrap();
        assert!(json[0]["name"] == "\"é" && json[0]["config"] == 2 && json[0]["exclude_kernel"] == 1, "{json}");
        assert!(json[1]["bp_type"] == 2 && json[1]["joins_group"] == true, "{json}");
        assert!(outcome(&mut bareperf("explain cs:P")).1.contains("precise_max=1"));
    }

    #[needs(Command)]
    fn bad_input_exits_with_2_and_points_at_it() {
        let (status, out, error) = outcome(&mut bareperf("explain cs,cycels"));
        assert_eq!((status, out.as_str()), (2, ""));
        assert!(error.ends_with("did you mean `cycles`?\n  cs,cycels\n     ^^^^^^\n"), "{error}");
        for bad in ["explain", "explain --pmus /none cs", "explain --event-table /none cs", "stat", "stat -e x true", "stat -r 2 -I 5 true"] {
            assert_eq!(outcome(&mut bareperf(bad)).0, 2, "{bad}");
        }
    }

    #[needs(Command)]
    fn list_filters_and_marks_what_is_missing() {
        let (_, out, _) = outcome(&mut bareperf("list M*R-FAULT"));
        assert_eq!(out, "Software events\n  minor-faults\n  major-faults\n");
        let hardware = outcome(&mut bareperf("list hw")).1;
        let cycles = hardware.lines().nth(1).unwrap();
        assert_eq!(cycles.contains("not supported"), !Need::Pmu.is_met(), "{hardware}");
        assert_eq!(outcome(&mut bareperf("list nonesuch")).0, 1);
    }

    #[needs(Command)]
    fn doctor_agrees_with_what_the_machine_offers() {
        let (status, report, _) = outcome(&mut bareperf("doctor"));
        assert!(status == 0 && report.contains("perf_event_paranoid") && report.contains("open files"), "{report}");
        for (check, need) in [
            ("software events", Need::PerfEvents),
            ("hardware events", Need::Pmu),
            ("  self-test", Need::Instructions),
            ("user-space reads", Need::UserReads),
            ("counting in the kernel", Need::KernelCounts),
            ("breakpoints", Need::Breakpoints),
        ] {
            assert_eq!(doctor_line(&report, check).starts_with("  yes"), need.is_met(), "{check}\n{report}");
        }
        assert_eq!(doctor_line(&report, "user-space reads").contains(" ns from user space"), Need::UserReads.is_met());
        if Need::NoUserReads.is_met() {
            assert!(report.contains("fix: sudo sysctl kernel.perf_user_access=1") || report.contains("/rdpmc"), "{report}");
        }
    }

    #[needs(Command, Guest)]
    fn the_doctors_fixes_work() {
        let as_nobody = || os::captured(|| (os::become_nobody(), print!("{}", outcome(&mut bareperf("doctor")).1)).0).1;
        let _closed = os::Setting::kernel("perf_event_paranoid", 3);
        let before = as_nobody();
        for (check, level) in [("software events", 2), ("counting in the kernel", 1), ("counting whole CPUs", 0)] {
            let refusal = doctor_line(&before, check);
            let fix = before.split_once(refusal).unwrap().1.lines().nth(1).unwrap();
            assert!(refusal.starts_with("  NO") && fix.ends_with(&format!("kernel.perf_event_paranoid={level}")), "{before}");
            let _fixed = os::Setting::kernel("perf_event_paranoid", level);
            assert!(doctor_line(&as_nobody(), check).starts_with("  yes"));
        }
    }
}
