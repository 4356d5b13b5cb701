use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use bareperf_rig::workload::*;
use bareperf_rig::{os, tests};
use serde_json::Value;

use super::*;
use crate::support::Gate;
use crate::workloads::{self, with_workload};

fn stat(options: &str, workload: &str) -> (i32, String, String) {
    outcome(with_workload(&mut bareperf(&format!("stat {options}")), workload))
}

fn rows(csv: &str) -> Vec<Vec<&str>> {
    csv.lines().map(|line| line.split(',').collect()).collect()
}

fn assert_agrees_with_perf(event: &str, workload: &str, about: f64) {
    os::pin_to_cpu(os::current_cpu());
    let count = |program| {
        let report = outcome(with_workload(
            Command::new(program).args(["stat", "-x,", "-e", event]),
            workload,
        ))
        .2;
        let row =
            rows(&report).into_iter().find(|row| row[0].parse::<f64>().is_ok()).expect(&report);
        (row[0].parse::<f64>().unwrap(), row[2].to_owned(), row.len())
    };
    let (ours, perfs) = (count("bareperf"), count("perf"));
    println!("{ours:?} against {perfs:?}");
    assert!((ours.0 / perfs.0 - 1.0).abs() < 0.01 && (about..about * 1.05).contains(&ours.0));
    // On a hybrid CPU perf has a row for each kind of core, such as `cpu_core/instructions:u/`.
    assert_eq!((&*ours.1, ours.2), (perfs.1.split('/').nth(1).unwrap_or(&perfs.1), perfs.2));
}

/// Starts `stat` on a workload that waits, and returns once that is running.
fn waiting(options: &str) -> std::process::Child {
    let mut command = bareperf(&format!("stat {options}"));
    let mut child = with_workload(&mut command, "wait")
        .process_group(0)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    child
}

tests! {
    #[needs(Command, Perf)]
    fn page_faults_of_threads_agree_with_perf() {
        assert_agrees_with_perf("page-faults", "threads-fault-50000", 50_000.0);
    }

    #[needs(Command, Perf, ExactCounts)]
    fn instructions_agree_with_perf() {
        assert_agrees_with_perf("instructions:u", "run-20m-instructions", 20e6);
    }

    #[needs(Command)]
    fn counts_children_and_passes_on_output_and_status() {
        let (status, out, report) = stat("-x, -e faults:u -e task-clock", "child-faults-500-then-exit-7");
        assert_eq!((status, out.as_str()), (7, "hello\n"));
        let [faults, clock] = &rows(&report)[..] else { panic!("{report}") };
        assert!((500..1500).contains(&faults[0].parse().unwrap()), "{report}");
        assert_eq!((faults.len(), faults[2], faults[4], clock[1], clock[6]), (7, "faults:u", "100.00", "msec", "CPUs utilized"));
        assert_eq!(outcome(&mut bareperf("stat -- /none")).0, 127);
        assert_eq!(outcome(&mut bareperf("stat /proc")).0, 126);
    }

    #[needs(Command, NoPmu)]
    fn what_cannot_be_counted_is_marked_and_never_0() {
        if os::is_root() {
            os::become_nobody();
        }
        let report = stat("--json", "fault-500").2;
        let events: Vec<Value> = report.lines().map(|line| line.parse().unwrap()).collect();
        assert!(events[4]["counter-value"] == "<not supported>" && events[4]["quantity"].is_null(), "{report}");
        let table = stat("", "fault-500").2;
        assert!(table.contains("cycles, instructions, branches, branch-misses: no PMU"), "{table}");
        if events[3]["narrowed"] == true {
            assert!(events[3]["event"] == "page-faults:u" && events[1]["status"] == "not-permitted", "{report}");
            assert!(table.contains("<not permitted>        context-switches") && table.contains("page-faults:u: user space only"), "{table}");
        }
    }

    #[needs(Command, Pmu)]
    fn multiplexed_events_are_marked() {
        let table = stat(&format!("-e {}", ["cycles:u"; 16].join(",")), "spin-100ms").2;
        assert!(table.contains("(scaled from "), "{table}");
    }

    #[needs(Command)]
    fn repeats_give_the_mean_and_spread() {
        let (_, out, report) = stat("-r 3 -x, -e faults", "child-faults-500-then-exit-7");
        let row = &rows(&report)[0];
        assert!(out == "hello\n".repeat(3) && row.len() == 8 && row[3].ends_with('%'), "{report}");
        assert!((500..1500).contains(&row[0].parse().unwrap()), "{report}");
        let json: Value = stat("-r 2 -j -e faults", "child-faults-500-then-exit-7").2.parse().unwrap();
        assert!(json["runs"] == 2 && json["failed-runs"] == 2 && json["elapsed"].as_f64() > Some(0.0), "{json}");
        let manual = include_str!("../../../../docs/command.md");
        assert!(json.as_object().unwrap().keys().all(|key| manual.contains(&format!("`{key}`"))), "{json}");
    }

    #[needs(Command)]
    fn runs_that_finished_are_reported_when_the_next_cannot_start() {
        let folder = os::temporary_files(&[]);
        let link = folder.path().join("once");
        std::os::unix::fs::symlink(std::env::current_exe().unwrap(), &link).unwrap();
        let (status, _, report) = outcome(bareperf("stat -r 3 -e faults --").arg(link).arg("--workload=remove-own-name-then-exit-5"));
        assert!(status == 5 && report.contains("cannot run") && report.contains("mean of 1 runs"), "{report}");
    }

    #[needs(Command)]
    fn intervals_add_up_to_the_whole() {
        let report = stat("-I 20 -x, -e faults", "fault-500-five-times-slowly").2;
        let rows = rows(&report);
        let total: u64 = rows.iter().filter_map(|row| row[1].parse::<u64>().ok()).sum();
        assert!(rows.len() >= 3 && (2500..3000).contains(&total), "{report}");
        assert!(rows.iter().map(|row| row[0].parse::<f64>().unwrap()).is_sorted());
    }

    #[needs(Command)]
    fn a_pid_includes_the_threads_that_it_already_has() {
        let (ready, go) = (Gate::new(), Gate::new());
        let target = os::Child::fork(|| std::thread::scope(|scope| {
            (0..4).for_each(|_| _ = scope.spawn(|| (go.wait(), touch_pages(1000))));
            ready.open();
        }));
        ready.wait();
        // Each thread's id stands for the one process.
        let threads = std::fs::read_dir(format!("/proc/{}/task", target.pid())).unwrap();
        let ids: Vec<_> = threads.map(|thread| thread.unwrap().file_name().into_string().unwrap()).collect();
        let mut command = bareperf(&format!("stat -x, -I 10 -e faults -p {}", ids.join(",")));
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        lines.next().unwrap();
        (0..4).for_each(|_| go.open());
        let total: u64 = lines.filter_map(|line| line.split(',').nth(1)?.parse::<u64>().ok()).sum();
        assert!((4000..4300).contains(&total) && child.wait().unwrap().success(), "{total}");
        target.succeeds();
        let (status, _, error) = outcome(&mut bareperf("stat -p 2147483000"));
        assert!(status == 2 && error.contains("does not exist"), "{error}");
    }

    #[needs(Command, Guest)]
    fn the_whole_machine_cpu_by_cpu() {
        let cpus = os::allowed_cpus().len();
        let faults = |row: &Vec<&str>, column: usize| row[column].parse::<u64>().unwrap();
        assert!(faults(&rows(&stat("-a -x, -e faults", "fault-500").2)[0], 0) > 500);
        let each = stat("-a -A -x, -e faults", "fault-500").2;
        assert!(rows(&each).iter().map(|row| row[0].to_owned()).eq((0..cpus).map(|cpu| format!("CPU{cpu}"))), "{each}");
        assert!(rows(&each).iter().map(|row| faults(row, 1)).sum::<u64>() > 500);
        let one: Value = stat("-C 0 -A --json -e cpu-clock", "spin-100ms").2.parse().unwrap();
        assert!(one["cpu"] == "0" && one["quantity"].as_f64() > Some(99.0), "{one}");
        assert_eq!((stat("-C 77", "fault-500").0, stat("-A", "fault-500").0, stat("-C x", "fault-500").0), (2, 2, 2));
    }

    #[needs(Command, Guest)]
    fn cgroups_go_with_the_events_in_order() {
        let (busy, _idle) = (os::Cgroup::new("busy"), os::Cgroup::new("idle"));
        busy.join();
        let report = stat("-a -x, -e faults,faults,faults -G busy,idle,", "fault-500").2;
        let [busy, idle, all] = &rows(&report)[..] else { panic!("{report}") };
        assert_eq!((busy[3], idle[0], idle[3], all[3]), ("busy", "<not counted>", "idle", ""));
        assert!([busy, all].iter().all(|row| row[0].parse::<u64>().unwrap() > 500), "{report}");
        assert_eq!(stat("-a -G nonesuch", "fault-500").0, 2);
    }

    #[needs(Command, Root)]
    fn a_program_that_the_kernel_detaches_from_is_not_0() {
        use std::os::unix::fs::PermissionsExt;
        let folder = os::temporary_files(&[]);
        let secret = folder.path().join("secret");
        std::fs::copy(std::env::current_exe().unwrap(), &secret).unwrap();
        [folder.path(), &secret].iter().for_each(|path| std::fs::set_permissions(path, PermissionsExt::from_mode(0o711)).unwrap());
        let report = outcome(bareperf("stat -e faults --").arg(&secret).arg("--workload=fault-500").uid(65534).gid(65534)).2;
        assert!(report.contains("<not permitted>") && report.contains("set-user-id"), "{report}");

        // These count for a while, and then become that program.
        let late = |options: &str| {
            let mut command = bareperf(options);
            command.arg(std::env::current_exe().unwrap()).arg("--workload=exec").arg(&secret).arg("--workload=spin-until-lost");
            outcome(command.uid(65534).gid(65534)).2
        };
        let json: Value = late("stat -j -e faults --").parse().unwrap();
        assert!(json["status"] == "partial" && json["quantity"].as_f64() > Some(0.0), "{json}");
        assert!(late("stat -x, -I 20 -e faults --").ends_with(",partial\n"));
        assert!(late("record -o /dev/null --").contains("warning: only "));

        let mut target = workloads::command("exec-on-a-line");
        let mut target = target.arg(&secret).arg("--workload=spin-until-lost").stdin(Stdio::piped()).uid(65534).gid(65534).spawn().unwrap();
        let mut child = bareperf(&format!("stat -x, -I 20 -e faults -p {}", target.id())).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        assert!(!lines.next().unwrap().ends_with(",partial"));
        drop(target.stdin.take());
        assert!(lines.last().unwrap().ends_with(",partial") && child.wait().unwrap().success() && target.wait().unwrap().success());
    }

    #[needs(Command)]
    fn still_reports_after_an_interrupt() {
        os::heed_interrupts();
        for (whole_group, options) in [(true, "-x, -e faults"), (false, "-x, -e faults -r 5")] {
            let child = waiting(options);
            os::interrupt(child.id(), whole_group);
            let (status, out, report) = text(child.wait_with_output().unwrap());
            assert!(status == 130 && out.is_empty() && rows(&report)[0][0].parse::<u64>().unwrap() > 0, "{status} {report}");
        }
    }

    #[needs(Command)]
    fn a_reader_that_leaves_does_not_hide_the_commands_status() {
        for options in ["stat -e faults", "stat -e faults -I 1", "record -o /dev/null -e faults:u -c 5 --folded /proc/self/fd/2"] {
            let (reader, writer) = std::io::pipe().unwrap();
            drop(reader);
            let (status, out, _) = outcome(with_workload(&mut bareperf(options), "child-faults-500-then-exit-7").stderr(writer));
            assert_eq!((status, out.as_str()), (7, "hello\n"), "{options}");
        }
    }

    #[needs(Command)]
    fn a_report_file_is_replaced_only_by_a_report() {
        let file = std::env::temp_dir().join(format!("bareperf-report-{}", std::process::id()));
        std::fs::write(&file, "earlier and rather long, as reports go".repeat(9)).unwrap();
        let options = format!("-x ; -o {} -e faults/name='=a;\"b'/u", file.display());
        assert_eq!(outcome(&mut bareperf(&format!("stat {options} /none"))).0, 127);
        assert!(std::fs::read_to_string(&file).unwrap().starts_with("earlier"));
        assert_eq!(stat(&options, "fault-500"), (0, String::new(), String::new()));
        let report = std::fs::read_to_string(&file).unwrap();
        std::fs::remove_file(file).unwrap();
        assert!(report.contains(";;\"'=a;\"\"b\";") && !report.contains("earlier"), "{report}");
    }
}
