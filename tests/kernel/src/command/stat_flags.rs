//! `bareperf stat` with the flags that people type for perf.

use std::fs;

use bareperf_rig::tests;

use super::*;
use crate::servant::Servant;
use crate::workloads::with_workload;

fn stat(options: &str, workload: &str) -> (i32, String, String) {
    outcome(with_workload(&mut bareperf(&format!("stat {options}")), workload))
}

/// The number in this column of each row.
fn column(csv: &str, position: usize) -> Vec<u64> {
    csv.lines().map(|row| row.split(',').nth(position).unwrap().parse().expect(csv)).collect()
}

tests! {
    #[needs(Command)]
    fn children_can_be_left_out() {
        let faults = |flag| column(&stat(&format!("-x, -e faults:u {flag}"), "child-faults-500-then-exit-7").2, 0)[0];
        assert!((500..700).contains(&(faults("") - faults("-i"))) && faults("-i") > 0);
        let (status, _, message) = outcome(&mut bareperf("stat -i /no/such/command"));
        assert!(status == 127 && message.contains("cannot run"), "{message}");
    }

    #[needs(Command)]
    fn threads_are_counted_alone_or_apart() {
        let servant = Servant::start();
        let count = |flags: String| outcome(servant.with_one_round(&mut bareperf(&format!("stat -e faults:u {flags}")))).2;
        assert_eq!(column(&count(format!("-x, -t {}", servant.second_thread)), 0), [300]);
        let apart = count(format!("-x, --per-thread -p {}", servant.id()));
        assert!(column(&apart, 1) == [100, 300] && apart.contains(&format!("-{},300,", servant.second_thread)), "{apart}");
        assert!(count(format!("-j --per-thread -t {}", servant.id())).contains(&format!("-{}\"}}", servant.id())));
        assert!(count("-t 4194305".into()).contains("thread 4194305: "));
    }

    #[needs(Command, RealCpu)]
    fn counting_can_start_late_and_end_early() {
        let late = stat("-x, -D 500 -e faults:u,duration_time", "fault-2000-then-500-a-second-later").2;
        assert!((500..550).contains(&column(&late, 0)[0]), "{late}");
        for (flags, rows) in [("--timeout 100", 1), ("-I 30 --interval-count 3", 3)] {
            let (status, _, report) = stat(&format!("-x, -e faults:u {flags}"), "stop");
            assert_eq!((status, report.lines().count()), (0, rows), "{report}");
        }
    }

    #[needs(Command, RealCpu)]
    fn the_times_are_events_too_and_end_the_table() {
        let report = stat("-x, -e user_time,task-clock,SYSTEM_TIME -e duration_time", "spin-100ms").2;
        let rows = Vec::from_iter(report.lines().map(|row| Vec::from_iter(row.split(','))));
        assert_eq!(Vec::from_iter(rows.iter().map(|row| row[2].trim_end_matches(":u"))), ["user_time", "task-clock", "system_time", "duration_time"]);
        let [user, counted_ms, system, elapsed] = [0, 1, 2, 3].map(|row| rows[row][0].parse::<f64>().unwrap());
        assert!(user + system >= 100e6 && user + system < 2e6 * counted_ms && elapsed >= 0.9e6 * counted_ms, "{report}");

        let table = stat("--no-big-num -e faults:u", "fault-2000-then-500-a-second-later").2;
        assert!(!table.contains(',') && ["elapsed", "user", "sys"].iter().all(|time| table.contains(&format!(" seconds {time}\n"))), "{table}");
    }

    #[needs(Command, RealCpu)]
    fn user_time_that_is_not_of_what_was_counted_is_withheld() {
        let report = stat("-x, -i -e user_time", "child-spins-300ms").2;
        assert!(report.starts_with("<not counted>,ns,user_time,") && report.lines().count() == 1, "{report}");
        assert!(stat("-x, -i -e user_time", "spin-100ms").2.starts_with(char::is_numeric));
    }

    #[needs(Command, RealCpu)]
    fn the_report_goes_where_it_is_sent() {
        let directory = tempfile::tempdir().unwrap();
        std::env::set_current_dir(&directory).unwrap();
        let rows = || fs::read_to_string("report").unwrap().lines().count();
        for (flag, expected) in [("", 1), ("--append", 2), ("", 1)] {
            stat(&format!("-x, -e faults:u -o report {flag}"), "fault-500");
            assert_eq!(rows(), expected);
        }
        for (earlier, flags) in (1..).zip(["-o -", "-o /dev/stdout", "--log-fd 1"]) {
            let mut command = bareperf(&format!("stat -x, -e faults:u {flags}"));
            command.stdout(fs::File::options().append(true).open("report").unwrap());
            assert_eq!((outcome(with_workload(&mut command, "fault-500")).2, rows()), (String::new(), earlier + 1));
        }
        assert!(!fs::exists("-").unwrap() && stat("--log-fd 99", "fault-500").2.contains("descriptor 99: "));
    }

    #[needs(Command)]
    fn what_only_perf_has_is_called_that() {
        for words in ["stat --per-core x", "stat --pre=y x", "record -b x", "report"] {
            let (status, _, message) = outcome(&mut bareperf(words));
            assert!(status == 2 && message.contains("of perf's that bareperf does not have; "), "{message}");
        }
        assert!(!outcome(&mut bareperf("stat --nonsense x")).2.contains("perf's"));
    }
}
