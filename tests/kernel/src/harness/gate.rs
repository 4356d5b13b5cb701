//! Baselines, limits and the formats.

use bareperf_rig::tests;

use super::*;

fn one_percent_fails_and_no_change_passes(times: usize) {
    const GATE: &str = "-e instructions --baseline main.json --limit instructions=0.5%";
    let project = Project::new();
    project.passes("loop:1000", "-e instructions --save-baseline main.json");
    for _ in 0..times {
        project.ends_with(0, "loop:1000", GATE, "all limits hold");
        project.ends_with(3, "loop:1010", GATE, "FAILED: loop: instructions:u rose from 1,0");
    }
}

const FAULTS: &str = "-e page-faults";

fn with_baseline() -> Project {
    let project = Project::new();
    project.passes("set-up:10", &format!("{FAULTS} --save-baseline main.json"));
    project
}

tests! {
    fn one_percent_more_instructions_fails() {
        one_percent_fails_and_no_change_passes(1);
    }

    #[needs(Thorough)]
    fn one_percent_more_instructions_fails_twenty_times_of_twenty() {
        one_percent_fails_and_no_change_passes(20);
    }

    fn each_kind_of_limit_holds_and_a_failure_saves_nothing() {
        let project = with_baseline();
        let saved = project.read("main.json");
        let gate = |limit: &str| format!("{FAULTS} --baseline main.json --save-baseline main.json --limit {limit}");
        project.ends_with(3, "set-up:12", &gate("Faults=+1.5"), "set-up: page-faults:u rose from 10 to 12 (+20.0%), past the limit of +1.5");
        project.ends_with(3, "set-up:12", &gate("page-faults:u=11"), "is 12, past the limit of 11");
        assert_eq!(project.read("main.json"), saved);
        project.ends_with(0, "set-up:12", &gate("page-faults=25% --limit TIME=10s"), "(2 checked)");
        assert_ne!(project.read("main.json"), saved);
    }

    fn a_gate_never_passes_by_measuring_nothing() {
        let project = with_baseline();
        let gate = |more: &str| format!("{FAULTS} --baseline main.json --limit page-faults=1% {more}");
        project.ends_with(3, "set-up:10", &gate("typo"), "nothing of kernel was measured");
        project.ends_with(3, "renamed", &gate(""), "is not in the baseline");
        project.ends_with(3, "renamed", &gate("--allow-new"), "is not in the baseline");
        project.ends_with(0, "set-up:10 new", &gate("--allow-new"), "(1 checked)");
        project.ends_with(3, "set-up:10", &gate("--limit minor-faults=1%"), "the baseline has only time, page-faults:u");
        project.ends_with(3, "set-up:10", &gate("--limit software/config=999/=1%"), "could not be counted");
        project.ends_with(2, "set-up:10", "--limit page-faults=1%", "add --baseline");
        project.ends_with(2, "set-up:10", &gate("--limit page-faults=1ms"), "not measured in that unit");
        project.ends_with(2, "set-up:10", "--baseline none.json", "no such file");
        // As under `cargo test`, with no --bench.
        assert_eq!(outcome(&mut project.command("set-up:12", &gate(""))).0, 3);
    }

    fn another_method_or_machine_is_told_and_another_architecture_is_not_compared() {
        let project = with_baseline();
        let (saved, gate) = (project.read("main.json"), format!("{FAULTS} --baseline other.json --limit page-faults=5%"));
        project.write("other.json", &saved.replace("\"counter\"", "\"single-step\"").replace("rustc 1", "rustc 0").replace("\"cpu\": \"", "\"cpu\": \"old "));
        let report = project.passes("set-up:10", &gate);
        for told in ["from single-stepping in the baseline, and from a counter here", "built by rustc 0", "another CPU (old "] {
            assert!(report.contains(told), "{report}");
        }
        project.write("other.json", &saved.replace(std::env::consts::ARCH, "riscv64"));
        project.ends_with(3, "set-up:10", &gate, "the baseline is from riscv64");
    }

    fn saving_keeps_what_was_not_chosen_and_drops_what_is_gone() {
        let project = Project::new();
        let save = |suite: &str, filter: &str| {
            project.passes(suite, &format!("{FAULTS} --save-baseline b {filter}"));
            let baseline: Value = project.read("b").parse().unwrap();
            Vec::from_iter(baseline["entries"].as_array().unwrap().iter().map(|entry| entry["name"].as_str().unwrap().to_owned()))
        };
        assert_eq!(save("a b c", "b"), ["b"]);
        project.write("b", &project.read("b").replace("\"kernel\"", "\"another target\""));
        assert_eq!(save("a c", "c"), ["b", "c"]);
        assert_eq!(save("a c", "a"), ["b", "a", "c"]);
        assert_eq!(save("a", ""), ["b", "a"]);
        project.ends_with(2, "panic", "--save-baseline none/b", "cannot write to its directory");
    }

    fn packages_with_like_targets_keep_their_own_entries() {
        let project = Project::new();
        let run = |package: &str, suite: &str, flags: &str| outcome(project.command(suite, &format!("{FAULTS} {flags}")).env("CARGO_PKG_NAME", package));
        assert_eq!([run("one", "set-up:10 gone", "--save-baseline b").0, run("two", "set-up:20", "--save-baseline b").0], [0, 0]);
        let [one, two] = ["one", "two"].map(|package| run(package, "set-up:20", "--baseline b --limit faults=5%"));
        assert!(one.0 == 3 && two.0 == 0 && one.1.contains("also has gone, which the code no longer does"), "{one:?} {two:?}");
    }

    fn each_format_has_the_figure_and_nothing_else_is_on_standard_output() {
        let project = with_baseline();
        let print = |format: &str| project.passes("set-up:12 a|<b> print", &format!("{FAULTS} --baseline main.json --format {format}"));
        assert!(print("pretty --color always").contains("\x1b[1m\x1b[31m+20.0%\x1b[0m"));
        let markdown = print("markdown");
        assert!(markdown.starts_with("| kernel | time | page-faults:u |\n| --- | --: | --: |\n"), "{markdown}");
        assert!(markdown.contains("<br>**▲ +20.0%** |\n| a\\|\\<b\\> | "), "{markdown}");
        let action: Value = print("github-action-benchmark").parse().unwrap();
        assert!(action[1]["name"] == "kernel::set-up page-faults:u" && action[1]["value"] == 12.0 && action[0]["unit"] == "ns", "{action}");
    }
}
