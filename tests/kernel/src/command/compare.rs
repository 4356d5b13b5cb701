//! `compare`.

use bareperf_rig::{os, tests};
use serde_json::Value;

use super::*;

fn workload(rest: &str) -> String {
    format!("'{}' --workload={rest}", std::env::current_exe().unwrap().display())
}

fn compare(directory: &tempfile::TempDir, flags: &str, commands: &[&str]) -> Command {
    let mut command = bareperf(&format!("compare --runs 7 {flags}"));
    command.args(commands.iter().map(|rest| workload(rest))).current_dir(directory);
    command
}

fn two_percent_fails_and_no_change_passes(times: usize) {
    let directory = tempfile::tempdir().unwrap();
    let run = |flags: &str, pages| {
        outcome(&mut compare(&directory, &format!("-e page-faults:u {flags}"), &[pages]))
    };
    assert_eq!(run("--save-baseline b", "fault 1000").0, 0);
    for _ in 0..times {
        let [same, more] = ["fault 1000", "fault 1020"]
            .map(|pages| run("--baseline b --limit page-faults:u=1%", pages));
        assert!(same.0 == 0 && more.0 == 3, "{same:?}\n{more:?}");
        assert!(
            more.2.contains("fault 1020: page-faults:u rose from 1,")
                && more.1.contains("of another command"),
            "{more:?}"
        );
    }
}

tests! {
    #[needs(Command)]
    fn two_percent_more_pages_fail() {
        two_percent_fails_and_no_change_passes(1);
    }

    #[needs(Thorough, Command)]
    fn two_percent_more_pages_fail_twenty_times_of_twenty() {
        two_percent_fails_and_no_change_passes(20);
    }

    #[needs(Command)]
    fn the_others_are_held_against_the_first() {
        let directory = tempfile::tempdir().unwrap();
        let flags = "-e page-faults --format bencher --limit peak-memory=+2MiB";
        let (status, out, errors) = outcome(&mut compare(&directory, flags, &["fault 1", "fault 1", "fault 2001"]));
        assert!(status == 3 && errors.matches("FAILED").count() == 1 && errors.contains("2001: peak-memory rose"), "{errors}");
        let figures: Value = out.parse().unwrap();
        let faults = |name: &str| figures[workload(name)]["page-faults:u"]["value"].as_f64().unwrap();
        assert!((faults("fault 2001") - faults("fault 1 #2") - 2000.0).abs() < 5.0, "{out}");
        assert!(errors.lines().any(|line| line.starts_with("  page-faults:u") && line.contains("no difference found")), "{errors}");
    }

    #[needs(Command)]
    fn a_run_under_a_shell_is_not_held_against_one_without() {
        let directory = tempfile::tempdir().unwrap();
        assert_eq!(outcome(&mut compare(&directory, "-e faults --save-baseline b", &["fault 1"])).0, 0);
        let path = directory.path().join("b");
        std::fs::write(&path, std::fs::read_to_string(&path).unwrap().replace("shell\": false", "shell\": true")).unwrap();
        let (status, _, errors) = outcome(&mut compare(&directory, "-e faults --baseline b --limit faults=50%", &["fault 1"]));
        assert!(status == 3 && errors.contains("had a shell"), "{errors}");
    }

    #[needs(Command)]
    fn commands_take_turns() {
        let directory = os::temporary_files(&[("log", "")]);
        let log = directory.path().join("log");
        let mut command = compare(&directory, "-e page-faults", &["log-the-argument a", "log-the-argument b"]);
        assert_eq!(outcome(command.env("LOG", &log)).0, 0);
        let turns = std::fs::read(log).unwrap();
        assert!(turns.len() == 16 && turns.chunks(2).all(|round| round[0] != round[1]), "{turns:?}");
    }

    #[needs(Command)]
    fn a_command_that_fails_is_an_error_and_no_fast_run() {
        let directory = tempfile::tempdir().unwrap();
        let (status, out, errors) = outcome(&mut compare(&directory, "--save-baseline b", &["fault 1", "no-such-workload"]));
        assert!(status == 1 && out.is_empty() && errors.contains("no-such-workload` failed, with exit status"), "{errors}");
        assert!(errors.lines().count() > 1 && !directory.path().join("b").exists(), "{errors}");
        for (arguments, expected) in [("/none", 1), ("--limit time=1% true", 2), ("--runs 1 true", 2), ("-e cycels true", 2), ("'", 2)] {
            assert_eq!(outcome(&mut bareperf(&format!("compare {arguments}"))).0, expected, "{arguments}");
        }
    }

    #[needs(Command, NoPmu)]
    fn a_limit_on_what_cannot_be_counted_fails() {
        let directory = tempfile::tempdir().unwrap();
        let (status, _, errors) = outcome(&mut compare(&directory, "--limit instructions=1e12", &["fault 1"]));
        assert!(status == 3 && errors.contains("could not be counted") && errors.contains("no PMU"), "{errors}");
    }
}
