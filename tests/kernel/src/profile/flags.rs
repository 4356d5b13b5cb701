//! `bareperf record` with perf's flags, and where the machine makes its work hard.

use std::fs;

use bareperf_rig::{os, tests};

use super::*;
use crate::servant::Servant;

fn samples_of(report: &str, event: &str) -> u64 {
    let line =
        report.lines().find(|line| line.contains(&format!(" samples of {event};"))).expect(report);
    line.split(' ').next().unwrap().replace(',', "").parse().unwrap()
}

tests! {
    #[needs(Command, RealCpu)]
    fn stacks_go_to_standard_output_without_the_commands_own() {
        let _directory = in_empty_directory();
        let (status, stacks, report) = record("-q -F max -e faults/period=5/u -o /dev/null --folded -", "child-faults-500-then-exit-7");
        assert_eq!((status, &*report, fs::read_dir(".").unwrap().count()), (7, "hello\n", 0));
        assert!((480..=530).contains(&events_under(&stacks, &["kernel::main;", "::touch_pages"])), "{stacks}");
    }

    #[needs(Command, Perf)]
    fn several_events_are_sampled_apart() {
        let _directory = in_empty_directory();
        let (status, _, report) = record("-e faults/period=10/u -e minor-faults/period=2/u,major-faults:u -m 16 -k raw", "fault-500");
        let samples = ["faults/period=10/u", "minor-faults/period=2/u"].map(|event| samples_of(&report, event));
        assert!(status == 0 && samples[0] >= 50 && samples[1].abs_diff(5 * samples[0]) < 20, "{report}");
        let script = perf("script -F event,ip,sym");
        let by_perf = [" faults/", "minor-faults/"].map(|event| script.lines().filter(|line| format!(" {line}").contains(event)).count() as u64);
        assert!(by_perf == samples && script.contains("touch_pages"), "{script}");
    }

    #[needs(Command, Tracepoints)]
    fn every_hit_of_a_tracepoint_is_a_sample() {
        let _directory = in_empty_directory();
        os::tracepoint_id("syscalls/sys_enter_getppid");
        let report = record("-e syscalls:sys_enter_getppid", "call-23-times-in-three-tasks").2;
        assert_eq!(samples_of(&report, "syscalls:sys_enter_getppid"), 23);
    }

    #[needs(Command, RealCpu)]
    fn one_thread_is_sampled_alone() {
        let _directory = in_empty_directory();
        let servant = Servant::start();
        let mut recorder = bareperf(&format!("record -e faults:u -c 1 -t {}", servant.second_thread));
        let report = outcome(servant.with_one_round(&mut recorder)).2;
        assert!(report.lines().any(|line| line.contains(" 300 ") && line.contains("::touch_pages")), "{report}");
    }

    #[needs(Thorough, Command, Guest, TwoCpus)]
    fn the_machine_or_some_of_its_cpus_are_sampled() {
        let _directory = in_empty_directory();
        os::pin_to_cpu(1);
        let servant = Servant::start();
        for (flag, is_seen) in [("-C 0", false), ("-a", true), ("-C 1", true)] {
            let mut recorder = bareperf(&format!("record -e faults:u -c 1 --overwrite {flag}"));
            let report = outcome(servant.with_one_round(&mut recorder)).2;
            assert_eq!(report.lines().any(|line| line.contains(" 400 ") && line.contains("::touch_pages")), is_seen, "{report}");
        }
    }

    #[needs(Command, Perf, Guest)]
    fn perf_reads_a_recording_of_the_machine() {
        let _directory = in_empty_directory();
        os::pin_to_cpu(0);
        let servant = Servant::start();
        assert_eq!(outcome(servant.with_one_round(&mut bareperf("record -e faults:u -c 1 -C 0"))).0, 0);
        let script = perf("script -F cpu,ip,sym");
        assert!(script.lines().all(|line| line.starts_with("[000]")) && script.contains("touch_pages"), "{script}");
    }

    #[needs(Command, RealCpu)]
    fn after_lost_mappings_no_sample_gets_the_name_of_what_was_there_before() {
        let _directory = in_empty_directory();
        let report = record("-e faults:u -c 1 --call-graph fp --folded stacks", "swap-code-unseen").2;
        let stacks = fs::read_to_string("stacks").unwrap();
        let innermost = |name: &str| events_under(&stacks.replace(' ', "$ "), &[&format!("{name}$")]);
        assert!(report.contains("records of which code was mapped were lost"), "{report}");
        assert_eq!(["[old.so]", "[anon]"].map(innermost), [0, 100], "{stacks}");
        assert!(innermost("[unknown]") >= 100, "{stacks}");
    }

    #[needs(Command, Root, RealCpu)]
    fn a_runtime_in_a_container_has_its_own_id_and_its_own_tmp() {
        let _directory = in_empty_directory();
        let (_, stacks, report) = record("-e faults:u -c 1 --call-graph fp --folded -", "generate-in-a-container");
        assert_eq!(events_under(&stacks, &["inside the container"]), 100, "{stacks}{report}");
    }
}
