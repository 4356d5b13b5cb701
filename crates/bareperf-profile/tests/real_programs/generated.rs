//! Code that a runtime generates.

use super::*;

fn run(how: &str) -> Outcome {
    let project = Project::built_by("gcc -O2 runtime.c -o runtime");
    let outcome = project.faults(&format!("./runtime {how}"));
    project.run("if [ -L map ]; then rm $(readlink map); fi");
    outcome
}

#[test]
fn a_perf_map_or_a_jitdump_file_names_it() {
    for how in ["map", "dump"] {
        let outcome = run(how);
        outcome.assert_100(";main;run;first");
        outcome.assert_100(";main;run;second one");
    }
}

#[test]
fn the_map_of_an_earlier_process_with_the_same_id_is_not_used() {
    let outcome = run("stale");
    outcome.assert_100(";main;run;[anon]");
    outcome.assert_warns(".map is older than the process; have it write");
}
