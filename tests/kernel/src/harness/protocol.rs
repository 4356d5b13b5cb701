//! What cargo and nextest expect, and benchmarks that go wrong.

use bareperf_rig::tests;

use super::*;

tests! {
    fn it_lists_and_tries_as_nextest_asks() {
        let project = Project::new();
        let run = |flags: &str| outcome(&mut project.command("print print-more panic", flags));
        assert_eq!(run("--list --format terse").1, "print: benchmark\nprint-more: benchmark\npanic: benchmark\n");
        assert_eq!(run("--list --format terse --ignored").1, "");
        let (status, out, _) = run("print --nocapture --exact");
        assert!(status == 0 && out.starts_with("from the benchmark\ntest print ... ok\n\n"), "{out}");
        let (status, out, _) = run("--bench --test --skip more --test-threads 1 --no-capture -q -Z unstable-options");
        assert!(status == 1 && out.contains("1 passed; 1 failed"), "{out}");
    }

    fn flags_in_the_variable_hold_only_for_measuring() {
        let project = Project::new();
        let run = |flags: &str| outcome(project.command("set-up:5", flags).env("BAREPERF_BENCH_FLAGS", "-e faults --limit 'faults = 1'")).0;
        assert_eq!([run("set-up --exact --nocapture"), run("set-up --exact --nocapture --bench")], [0, 3]);
    }

    fn a_benchmark_that_fails_is_an_error_and_the_others_still_run() {
        let project = Project::new();
        let (status, out, errors) = project.bench("panic exit fine", "-e page-faults --save-baseline b");
        assert!(status == 1 && out.contains("\nfine "), "{out}{errors}");
        for told in ["on purpose", "FAILED: panic: it failed, with exit status: 101", "exit: it exited before", "not saved"] {
            assert!(errors.contains(told), "{errors}");
        }
        project.ends_with(2, "twice twice", "", "two benchmarks are named `twice`");
        project.ends_with(2, "fine", "-e cycels", "did you mean");
    }
}
