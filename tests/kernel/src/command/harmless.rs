//! The command must leave what it measures as it would have been.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use bareperf_rig::workload::GETPPID;
use bareperf_rig::{os, tests};

use super::*;
use crate::workloads::{self, with_workload};

fn probe_is_counted_in_every_task(probe: &str) {
    let mut stat = bareperf(&format!("stat -x; -e {probe}"));
    let (status, _, report) = outcome(with_workload(&mut stat, "call-23-times-in-three-tasks"));
    assert!(status == 0 && report.starts_with("23;"), "{status}: {report}");
    os::tracepoint_id("sched/sched_switch");
    for list in ["uprobe_events", "kprobe_events"] {
        let defined = fs::read_to_string(format!("/sys/kernel/tracing/{list}")).unwrap();
        assert!(!defined.contains("bareperf"), "{defined}");
    }
}

tests! {
    #[needs(Command)]
    fn ignored_signals_are_passed_on_as_they_were() {
        for subcommand in ["stat", "record"] {
            for is_ignored in [false, true] {
                let mut command = bareperf(&format!("{subcommand} -e faults:u -o /dev/null"));
                os::start_ignoring(&mut command, &[libc::SIGPIPE, libc::SIGCHLD], is_ignored);
                let (_, seen, errors) = outcome(with_workload(&mut command, "print-ignored-signals"));
                assert_eq!(seen, format!("{:?}\n", [is_ignored; 2]), "{subcommand}: {errors}");
            }
        }
    }

    #[needs(Command, Guest)]
    fn a_uprobe_follows_threads_and_children() {
        let program = std::env::current_exe().unwrap();
        let offset = os::file_offset(workloads::probed_function as fn() as usize);
        probe_is_counted_in_every_task(&format!("uprobe:{}:{offset:#x}", program.display()));
    }

    #[needs(Command, Guest)]
    fn a_kprobe_follows_threads_and_children() {
        probe_is_counted_in_every_task(&format!("kprobe:{GETPPID}"));
    }

    #[needs(Command)]
    fn a_target_that_ends_between_runs_is_bad_input() {
        let mut target = workloads::command("wait-for-a-line").stdin(Stdio::piped()).spawn().unwrap();
        let mut stat = bareperf(&format!("stat -e faults:u -r 3 -p {}", target.id()));
        with_workload(&mut stat, "print-a-line-then-outlive").arg(target.id().to_string());
        let mut stat = stat.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        BufReader::new(stat.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        target.stdin.take().unwrap().write_all(b"\n").unwrap();
        target.wait().unwrap();
        let (status, _, report) = text(stat.wait_with_output().unwrap());
        assert!(status == 2 && report.contains("run 2"), "{status}: {report}");
    }
}
