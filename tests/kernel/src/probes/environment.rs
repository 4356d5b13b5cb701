//! `BAREPERF_EVENTS` and `BAREPERF_REPORT`.

use std::fs;
use std::path::Path;

use bareperf_probe::*;
use bareperf_rig::workload::*;
use bareperf_rig::{os, tests};

fn work() {
    scope!("set up by the environment");
    touch_pages(100);
}

/// Runs a host in `folder` to its exit, and gives what it printed.
fn run(folder: &Path, events: &str, report: &str, main: impl FnOnce()) -> String {
    let (outcome, output) = os::captured(|| {
        std::env::set_current_dir(folder).unwrap();
        os::set_variable("BAREPERF_EVENTS", events);
        os::set_variable("BAREPERF_REPORT", report);
        Probes::from_env().unwrap();
        main();
        std::process::exit(7);
    });
    assert_eq!(outcome, os::Outcome::Exited(7), "{output}");
    output
}

fn first_scope(file: impl AsRef<Path>) -> serde_json::Value {
    fs::read_to_string(file).unwrap().parse::<serde_json::Value>().unwrap()["scopes"][0].clone()
}

fn files_in(folder: &Path) -> Vec<String> {
    fs::read_dir(folder)
        .unwrap()
        .map(|file| file.unwrap().file_name().into_string().unwrap())
        .collect()
}

tests! {
    #[needs(PerfEvents)]
    fn the_report_has_the_named_events_and_stays_where_the_host_started() {
        let folder = os::temporary_files(&[("100%.json", &"old ".repeat(100_000))]);
        let main = || (work(), std::env::set_current_dir("/").unwrap()).0;
        assert_eq!(run(folder.path(), " Page-Faults:u, dummy\r", "100%%.json\r", main), "");
        let scope = first_scope(folder.path().join("100%.json"));
        assert_eq!((scope["events"].as_array().unwrap().len(), &scope["calls"]), (2, &1.into()));
        ["total", "p99", "self_total"].iter().for_each(|figure| assert_faults(scope["events"][0][figure].as_u64().unwrap(), 100));
    }

    fn the_format_follows_the_ending() {
        let starts = [("a.JSON", "{\n  \"scopes"), ("a.Trace.json", "{\"display"), ("trace.json", "{\"display"), ("a.csv", "kind,"), ("a.prom", "# HELP"), ("json", "calls")];
        for (name, start) in starts {
            let folder = os::temporary_files(&[]);
            assert_eq!(run(folder.path(), "", name, work), "");
            let text = fs::read_to_string(folder.path().join(name)).unwrap();
            assert!(text.starts_with(start) && text.contains("set up by the environment"), "{name}: {text}");
        }
    }

    fn a_forked_child_writes_only_under_a_name_of_its_own() {
        let main = || {
            work();
            os::in_child(|| {
                (0..2).for_each(|_| work());
                std::process::exit(0);
            });
        };
        let folder = os::temporary_files(&[]);
        run(folder.path(), "", "%p.json", main);
        let mut calls = Vec::from_iter(files_in(folder.path()).iter().map(|name| {
            assert!(name.strip_suffix(".json").unwrap().parse::<u32>().is_ok());
            first_scope(folder.path().join(name))["calls"].as_u64().unwrap()
        }));
        calls.sort();
        assert_eq!(calls, [1, 2]);

        let folder = os::temporary_files(&[]);
        run(folder.path(), "", "one.json", || (main(), assert!(files_in(Path::new(".")).is_empty())).0);
        assert_eq!(first_scope(folder.path().join("one.json"))["calls"], 1);
    }

    fn a_bad_value_gets_one_line_and_the_host_runs_on() {
        let (many, long) = (["dummy"; 17].join(","), "x".repeat(5000));
        let cases = [
            ("cycels", "", "BAREPERF_EVENTS is ignored: unknown event `cycels`; did you mean `cycles`?"),
            ("a\nb", "", "BAREPERF_EVENTS is ignored: "),
            (&many, "", "BAREPERF_EVENTS is ignored: it names 17 events, and the limit is 16"),
            ("", "%d.json", "BAREPERF_REPORT is ignored: after % write p"),
            ("", "ends in %", "BAREPERF_REPORT is ignored: after % write p"),
            ("", &long, "BAREPERF_REPORT is ignored: the path has more than 4095 bytes"),
            ("", "/no/such\n/folder", "BAREPERF_REPORT was not written to \"/no/such\\n/folder\": No such file"),
            ("", "/dev/full", "BAREPERF_REPORT was not written to \"/dev/full\": No space left"),
        ];
        let folder = os::temporary_files(&[]);
        for (events, report, message) in cases {
            let output = run(folder.path(), events, report, || (work(), assert_eq!(Report::take().unwrap().scopes()[0].calls, 1)).0);
            assert!(output.starts_with(&format!("bareperf: {message}")) && output.lines().count() == 1, "{output}");
        }
        assert!(files_in(folder.path()).is_empty());
    }

    fn a_report_that_is_too_large_for_the_hosts_limit_does_not_kill_it() {
        let folder = os::temporary_files(&[]);
        let output = run(folder.path(), "", "large.json", || os::set_limit(libc::RLIMIT_FSIZE, 1000));
        assert!(output.contains("was not written") && output.contains("EFBIG"), "{output}");
    }

    fn a_host_that_waits_to_write_its_report_can_still_be_ended() {
        let folder = os::temporary_files(&[]);
        let pipe = folder.path().join("no reader");
        os::make_fifo(&pipe);
        let (outcome, _) = os::captured(|| {
            os::set_variable("BAREPERF_REPORT", pipe.to_str().unwrap());
            Probes::from_env().unwrap();
            os::alarm_after(1);
            std::process::exit(0);
        });
        assert_eq!(outcome, os::Outcome::Killed(libc::SIGALRM));
    }

    fn shut_down_writes_the_report_once_and_after_the_hosts_own_output() {
        let folder = os::temporary_files(&[]);
        let output = run(folder.path(), "", "/proc/self/fd/2", || (eprintln!("the host's own"), work(), shut_down()).2);
        assert!(output.starts_with("the host's own\ncalls") && output.matches("overhead of a scope").count() == 1, "{output}");
    }

    /// The next test also runs this as a program of its own.
    fn the_variables_count_unless_the_program_has_raised_privileges() {
        let is_raised = std::env::var_os("EXPECT_RAISED_PRIVILEGES").is_some();
        os::set_variable("BAREPERF_EVENTS", "dummy");
        os::set_variable("BAREPERF_REPORT", "/proc/self/fd/2");
        let (outcome, output) = os::captured(|| {
            Probes::from_env().unwrap();
            assert_eq!(Report::take().unwrap().events().is_empty(), is_raised);
            std::process::exit(0);
        });
        assert_eq!((outcome, output.is_empty()), (os::Outcome::Exited(0), is_raised), "{output}");
    }

    #[needs(Guest)]
    fn a_program_with_a_set_id_bit_ignores_the_variables() {
        use std::os::unix::fs::{PermissionsExt, chown};
        let folder = os::temporary_files(&[]);
        let program = folder.path().join("raised");
        fs::copy(std::env::current_exe().unwrap(), &program).unwrap();
        chown(&program, None, Some(65534)).unwrap();
        fs::set_permissions(&program, fs::Permissions::from_mode(0o2755)).unwrap();
        let mut command = std::process::Command::new(program);
        let output = command.arg("unless_the_program_has_raised").env("EXPECT_RAISED_PRIVILEGES", "1").output().unwrap();
        assert!(output.status.success() && String::from_utf8_lossy(&output.stdout).contains(" 1 passed"), "{output:?}");
    }
}
