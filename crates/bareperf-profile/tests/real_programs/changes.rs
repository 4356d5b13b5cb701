//! Files that change or vanish, and code that is replaced in memory.

use std::time::Duration;

use super::*;

const PLUGINS: &str = "gcc -O2 host.c -o host -ldl; for name in first second; do gcc -O2 -shared -fPIC -DWORK=in_$name plugin.c -o $name.so; done";

fn profile_across_a_pause(project: &Project, command: &str, meanwhile: impl FnOnce()) -> Outcome {
    Outcome::of(profiler_across_a_pause(project, command, meanwhile))
}

/// Waits until the profiler has taken in all that the command did before its pause.
fn profiler_across_a_pause(project: &Project, command: &str, meanwhile: impl FnOnce()) -> Profiler {
    let file = project.0.path().join("perf.data");
    let _ = fs::remove_file(&file);
    let profiler = every_fault().perf_data(&file).start_at_exec().unwrap();
    let mut child = project.start(command);
    project.run("printf is-later > /proc/$$/comm");
    while !fs::read(&file).unwrap().windows(8).any(|bytes| bytes == b"is-later") {
        std::thread::sleep(Duration::from_millis(5));
    }
    meanwhile();
    assert!(child.wait().unwrap().success());
    profiler
}

#[test]
fn a_file_keeps_its_names_unless_it_is_written_over() {
    for build_id in ["sha1", "none"] {
        let gcc = format!("gcc -O2 -Wl,--build-id={build_id} plain.c");
        let project = Project::built_by(&format!(
            "{gcc} -o plain; {gcc} -O1 -DWORK=another -o other; cp plain original"
        ));
        let after = |change: &str| {
            project.run("rm -f plain; cp original plain");
            let profiler = profiler_across_a_pause(&project, "./plain pause", || ());
            project.run(change);
            Outcome::of(profiler)
        };
        after("touch plain; cp original plain").assert_100(";middle;work");
        after("rm plain; cp other plain").assert_100(";middle;work");
        let overwritten = after("cp other plain");
        overwritten.assert_100(";[plain];[plain];[plain]");
        overwritten.assert_warns("plain: it has changed since it was mapped");
    }
}

#[test]
fn a_library_that_is_deleted_before_its_first_sample_keeps_its_names() {
    let project = Project::built_by(PLUGINS);
    let delete = || fs::remove_file(project.0.path().join("first.so")).unwrap();
    profile_across_a_pause(&project, "./host ./first.so pause call", delete)
        .assert_100(";entry;in_first");
}

#[test]
fn a_library_that_was_deleted_before_the_start_needs_privilege() {
    let outcome = Project::built_by(PLUGINS).attach("./host ./first.so delete pause call");
    let own_mapping = fs::read_dir("/proc/self/map_files").unwrap().next().unwrap().unwrap();
    if fs::File::open(own_mapping.path()).is_ok() {
        outcome.assert_100(";entry;in_first");
    } else {
        outcome.assert_100(";[first.so]");
        outcome.assert_warns("is gone; keep it until the recording ends, or record as root");
    }
}

#[test]
fn a_library_in_the_place_of_another_has_its_own_names() {
    let outcome =
        Project::built_by(PLUGINS).faults("./host ./first.so call close ./second.so call");
    outcome.assert_100(";entry;in_first");
    outcome.assert_100(";entry;in_second");
}

#[test]
fn a_copy_of_code_keeps_its_names_and_other_code_there_does_not() {
    let project = Project::built_by(PLUGINS);
    let outcome = profile_across_a_pause(&project, "./host ./first.so copy pause call", || ());
    outcome.assert_100(";main;entry;in_first");
    project.attach("./host ./first.so copy pause call").assert_100(";main;entry;in_first");
    profile_across_a_pause(&project, "./host ./first.so generate pause", || ())
        .assert_100(";main;[anon]");
}
