//! `bareperf record`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use bareperf_rig::workload::nap;
use bareperf_rig::{os, tests};

use super::*;
use crate::command::{bareperf, outcome, text};
use crate::workloads::{self, with_workload};

fn files() -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(".")
        .unwrap()
        .map(|file| file.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

/// The header is written last.
fn wait_for_the_file() {
    while !fs::read("perf.data").is_ok_and(|bytes| bytes.starts_with(b"PERFILE2")) {
        nap();
    }
}

tests! {
    #[needs(Thorough, Command, Perf)]
    fn every_output_agrees_on_two_functions() {
        let _directory = in_empty_directory();
        let (status, _, report) = record("--call-graph fp --folded out.folded --flamegraph out.svg", "two-functions");
        assert_eq!(status, 0, "{report}");
        let rows = report.lines().filter(|line| line.starts_with(' ')).filter_map(|line| line.split_once('%'));
        assert_75_and_25(rows.map(|(share, name)| (name.to_owned(), share.trim().parse().unwrap())));
        assert_75_and_25(folded_leaves(&fs::read_to_string("out.folded").unwrap()));
        assert_perf_finds_75_and_25();
        assert!(fs::read_to_string("out.svg").unwrap().contains("three_quarters"));
    }

    #[needs(Command)]
    fn children_are_followed_and_the_status_is_passed_on() {
        let _directory = in_empty_directory();
        let (status, output, report) = record("-e faults:u -c 5", "child-faults-500-then-exit-7");
        assert_eq!((status, &*output), (7, "hello\n"));
        let hottest = report.lines().find(|line| line.contains('%')).unwrap();
        let samples: u64 = hottest.split_whitespace().nth(1).unwrap().parse().unwrap();
        assert!(hottest.contains("::touch_pages") && (98..=102).contains(&samples), "{report}");
        assert!(report.contains(&format!("\n{} samples of faults:u; 0 lost", parse("perf.data").samples)));
    }

    #[needs(Command)]
    fn earlier_files_are_kept_unless_asked() {
        let _directory = in_empty_directory();
        fs::write("perf.data", "first").unwrap();
        let is_untouched = || files() == ["perf.data"] && fs::read("perf.data").unwrap() == b"first";
        for (arguments, status, words) in [
            ("--folded f -- /no/such/command", 127, "cannot run"),
            ("--folded no/such/folder -- x", 2, "no/such/folder"),
            ("--folded ./perf.data -- x", 2, "two outputs"),
            ("-o - -- x", 2, "cannot go to a stream"),
            ("--folded - --flamegraph - -- x", 2, "two outputs"),
            ("--call-graph dwarf,65529 -- x", 2, "from 1 to 65528"),
            ("-m 3T -- x", 2, "512K or 16M"),
            ("--switch-output -- x", 2, "a flag of perf's that bareperf does not have"),
            ("-e cpu-clock -c 1 -- x", 2, "at least 10000"),
            ("--overwrite -p 4194305", 2, "does not exist"),
        ] {
            let (found, _, message) = outcome(&mut bareperf(&format!("record {arguments}")));
            assert!(found == status && message.contains(words) && is_untouched(), "{arguments}: {message}");
        }
        for arguments in ["", "", "--overwrite", "-o /dev/null"] {
            assert_eq!(record(arguments, "fault-500").0, 0);
        }
        assert_eq!(files(), ["perf.data", "perf.data.old", "perf.data.old.2"]);
        assert_eq!(fs::read("perf.data.old").unwrap(), b"first");
        assert_eq!(record("--overwrite --folded perf.data.old.3", "fault-500").0, 0);
        assert!(fs::exists("perf.data.old.3").unwrap() && files().len() == 4);
        fs::write("out.svg", "first").unwrap();
        let report = record("-o /dev/null -e faults:u -c 1000000 --flamegraph out.svg", "fault-500").2;
        assert!(report.contains("Did not write out.svg") && fs::read("out.svg").unwrap() == b"first", "{report}");
    }

    #[needs(Command)]
    fn a_running_process_is_recorded_until_an_interrupt() {
        let _directory = in_empty_directory();
        os::heed_interrupts();
        let mut target = workloads::command("fault-100-on-each-line").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut answers = BufReader::new(target.stdout.take().unwrap()).lines();
        let pid = target.id();
        let mut fault = || (std::io::Write::write_all(target.stdin.as_mut().unwrap(), b"\n").unwrap(), answers.next());
        fault();
        let arguments = format!("record -e faults:u -c 1 -p {pid}");
        let recorder = bareperf(&arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        wait_for_the_file();
        fault();
        os::interrupt(recorder.id(), false);
        let (status, _, report) = text(recorder.wait_with_output().unwrap());
        assert!(status == 130 && report.lines().any(|line| line.contains(" 100 ") && line.contains("::touch_pages")), "{report}");
        assert!(target.wait().unwrap().success());
    }

    #[needs(Command, Perf)]
    fn a_recorder_that_is_killed_leaves_a_readable_file() {
        let _directory = in_empty_directory();
        let mut recorder = bareperf("record -e faults:u -c 1");
        let mut recorder = with_workload(&mut recorder, "fault-100-on-each-line").stdin(Stdio::piped()).spawn().unwrap();
        std::io::Write::write_all(recorder.stdin.as_mut().unwrap(), b"\n\n").unwrap();
        wait_for_the_file();
        while parse("perf.data").samples < 150 {
            nap();
        }
        recorder.kill().unwrap();
        recorder.wait().unwrap();
        assert!(perf("report --stdio").contains("touch_pages"));
    }

    #[needs(Command)]
    fn only_its_owner_can_read_a_recording() {
        let _directory = in_empty_directory();
        for _ in 0..2 {
            assert_eq!(record("-e faults:u", "fault-500").0, 0);
            assert_eq!(fs::metadata("perf.data").unwrap().permissions().mode() & 0o777, 0o600);
            fs::set_permissions("perf.data", fs::Permissions::from_mode(0o644)).unwrap();
        }
    }

    #[needs(Command, Root)]
    fn a_full_disk_leaves_the_earlier_recording_alone() {
        let directory = tempfile::tempdir().unwrap();
        os::mount_small_disk(directory.path().to_str().unwrap(), 256 << 10);
        std::env::set_current_dir(&directory).unwrap();
        assert_eq!(record("-e faults:u -c 50", "fault-500").0, 0);
        let earlier = fs::read("perf.data").unwrap();
        fs::write("filler", vec![0; 1 << 20]).unwrap_err();
        for flag in ["", "--overwrite"] {
            let (status, _, errors) = record(&format!("-e faults:u {flag}"), "fault-500");
            assert!(status != 0 && errors.contains("No space"), "{errors}");
            assert_eq!((files(), fs::read("perf.data").unwrap() == earlier), (vec!["filler".into(), "perf.data".into()], true));
        }
    }
}
