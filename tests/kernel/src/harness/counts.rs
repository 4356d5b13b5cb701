//! The figures themselves.

use bareperf_rig::{Need, os, tests};

use super::*;

const INSTRUCTIONS: &str = "instructions:u";

tests! {
    #[needs(Optimised)]
    fn stepping_counts_a_loop_exactly_and_a_string_instruction_once() {
        let project = Project::new();
        let stepped = |suite| project.figures(suite, "--single-step -e instructions");
        let [small, large] = ["nothing loop:100 copy:2", "loop:300 copy:1000000"].map(stepped);
        assert_eq!(value(&small, "nothing", INSTRUCTIONS), 0.0);
        assert!((100.0..105.0).contains(&value(&small, "loop", INSTRUCTIONS)), "{small:#}");
        assert_eq!(value(&large, "loop", INSTRUCTIONS) - value(&small, "loop", INSTRUCTIONS), 200.0);
        assert_eq!(value(&large, "copy", INSTRUCTIONS), value(&small, "copy", INSTRUCTIONS));
    }

    #[needs(ExactCounts)]
    fn stepping_and_the_pmu_agree() {
        const SUITE: &str = "nothing loop:500 allocate:3 system-call:2";
        let project = Project::new();
        let [counted, stepped] = ["", "--single-step"].map(|how| project.figures(SUITE, &format!("-e instructions {how}")));
        assert!(project.passes("nothing", "-e instructions --single-step").contains("by single-stepping"));
        // QEMU's Arm PMU gives the instruction of a system call to the kernel.
        let of_the_kernel = if cfg!(target_arch = "aarch64") { 2.0 } else { 0.0 };
        for (benchmark, missing) in [("nothing", 0.0), ("loop", 0.0), ("allocate", 0.0), ("system-call", of_the_kernel)] {
            assert_eq!(value(&counted, benchmark, INSTRUCTIONS) + missing, value(&stepped, benchmark, INSTRUCTIONS), "{benchmark}");
        }
        let report = project.passes("nothing", "");
        assert!(report.contains("self-test: counts are right") && !report.contains("single-stepping"), "{report}");
        assert!(report.contains("cycles:u") && report.contains("page-faults:u"), "{report}");
    }

    #[needs(NoPmu)]
    fn with_no_pmu_it_steps_and_says_so() {
        let report = Project::new().passes("loop:100", "");
        assert!(report.contains("by single-stepping") && report.contains("note: no cycles:u, branch-misses:u"), "{report}");
        let heading = Vec::from_iter(report.lines().next().unwrap().split_whitespace());
        assert_eq!(heading, ["kernel", "time", INSTRUCTIONS, "page-faults:u", "throughput"]);
        assert!(report.lines().nth(1).unwrap().ends_with(" elements/s"), "{report}");
    }

    fn a_metric_is_a_column_and_can_have_a_limit() {
        Project::new().ends_with(3, "set-up:7", "-e minor-faults -M kib=4*page-faults --limit kib=20", "set-up: kib is 28, past the limit of 20");
    }

    fn set_up_is_left_out() {
        let figures = Project::new().figures("set-up:7", "-e page-faults");
        assert!((value(&figures, "set-up", "page-faults:u") - 7.0).abs() < 0.5, "{figures:#}");
    }

    #[needs(Optimised)]
    fn addresses_and_flags_change_no_count() {
        let project = Project::new();
        let counted = |flags: &str, path: &str| {
            let mut command = project.command("addresses", &format!("--bench --format bencher {flags}"));
            let figures: Value = outcome(command.env("PATH", path).env(path.replace('/', "X"), "1")).1.parse().unwrap();
            figures["kernel::addresses"][INSTRUCTIONS].clone()
        };
        let first = counted("-e instructions", "/bin");
        assert!(first["value"].as_f64() > Some(0.0), "{first}");
        assert!(first["lower_value"] == first["upper_value"] || Need::RealCpu.is_met() && Need::Pmu.is_met(), "{first}");
        assert_eq!(counted("-e page-faults,instructions --save-baseline file", &"/long".repeat(99))["value"], first["value"]);
    }

    fn the_environment_is_cleared_but_for_what_is_named() {
        let project = Project::new();
        for (suite, flags) in [("variable:0", ""), ("variable:1", "--env SECRET")] {
            let (status, out, errors) = outcome(project.command(suite, flags).args(["--bench", "-e", "page-faults"]).env("SECRET", "1"));
            assert_eq!(status, 0, "{out}{errors}");
        }
        let (status, _, errors) = outcome(project.command("sized", "--bench -e faults").env("SECRET", "1"));
        assert!(status == 1 && errors.contains("its size differs"), "{errors}");
    }

    fn what_is_too_long_to_step_is_refused_with_the_alternatives() {
        let project = Project::new();
        let flags = "--single-step -e instructions --step-limit 400 --limit instructions=1e9";
        project.ends_with(3, "loop:402", flags, "400 instructions that are single-stepped; use a smaller input, a higher --step-limit");
        project.ends_with(3, "loop:3000000", flags, "too long for the 400 instructions");
    }

    fn where_ptrace_or_personality_is_denied_it_says_so() {
        os::refuse_syscall(libc::SYS_ptrace, libc::EPERM);
        os::refuse_syscall(libc::SYS_personality, libc::EPERM);
        let report = Project::new().passes("loop:100", "--single-step -e instructions");
        assert!(report.contains("no instructions:u: single-stepping needs ptrace") && report.contains("randomisation stays on"), "{report}");
    }

    fn work_in_other_threads_is_not_passed_off_as_cheap() {
        Project::new().ends_with(3, "threads", "-e page-faults --limit page-faults=1000", "other threads used");
    }

    #[needs(Instructions)]
    fn more_events_than_counters_are_counted_in_turn() {
        let events = Vec::from_iter((0..12).map(|n| format!("cycles/name=c{n}/u")));
        let figures = Project::new().figures("loop:20000", &format!("-e {}", events.join(",")));
        assert!((0..12).all(|n| value(&figures, "loop", &format!("c{n}")) > 2000.0), "{figures:#}");
    }
}
