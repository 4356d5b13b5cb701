//! Whole stacks, and the marks and warnings for those that are not.

use bareperf_profile::Warning;

use super::*;

#[test]
fn stacks_are_whole_through_the_c_library_a_signal_a_realigned_frame_and_a_thread() {
    let outcome =
        Project::built_by("gcc -O2 -fomit-frame-pointer -pthread callbacks.c -o callbacks")
            .faults("./callbacks");
    for (start, ending) in [
        (";main;sort;", ";compare;work"),
        (";main;interrupted;", ";handler;work"),
        (";main;", ";realigned;work"),
        ("", ";thread;work"),
        ("", ";fiber;work"),
    ] {
        outcome.assert_100(ending);
        let is_whole = |line: &str| line.contains(start) && !line.contains("[truncated]");
        assert!(
            outcome.folded.lines().filter(|line| line.contains(ending)).all(is_whole),
            "{}",
            outcome.folded
        );
    }
}

#[test]
fn a_stack_past_the_copy_goes_on_by_frame_pointers_or_is_marked() {
    let gcc = "gcc -O2 -fno-stack-clash-protection -pthread callbacks.c";
    let project = Project::built_by(&format!(
        "{gcc} -fno-omit-frame-pointer -o linked; {gcc} -fomit-frame-pointer -o unlinked"
    ));
    project.faults("./linked 40").assert_100(&format!(";main{};work", ";descend".repeat(41)));

    let outcome = project.faults("./linked 200");
    assert!(outcome.folded.contains("linked;[truncated];descend;"), "{}", outcome.folded);
    outcome.assert_warns("are [truncated] after 8192 bytes; copy more");

    let outcome = project.profile(every_fault().stack_bytes(32 << 10), "./unlinked with buffer");
    outcome.assert_100(";[truncated];with_buffer;work");
    outcome.assert_warns("as at an untouched page");

    let larger = every_fault().stack_bytes(23_999);
    project
        .profile(larger, "./unlinked 15")
        .assert_100(&format!(";main{};work", ";descend".repeat(16)));
}

#[test]
fn code_with_no_table_and_no_frame_pointer_is_named_in_a_warning() {
    let gcc = "gcc -O2 -fomit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables";
    let outcome = Project::built_by(&format!("{gcc} plain.c -o plain")).faults("./plain");
    assert!(outcome.folded.contains("plain;[truncated];"), "{}", outcome.folded);
    outcome.assert_warns("no unwind table, most of them in plain");
}

#[test]
fn only_a_program_without_frame_pointers_is_told_to_rebuild() {
    let warnings = |flag: &str| {
        let project = Project::built_by(&format!("gcc -O2 {flag} plain.c -o plain"));
        let outcome =
            project.profile(every_fault().call_graph(CallGraph::FramePointers), "./plain");
        let is_about_frames = |warning: &&Warning| {
            matches!(warning, Warning::NoFramePointers { .. } | Warning::MissingCallers { .. })
        };
        outcome.profile.warnings().iter().find(is_about_frames).unwrap().to_string()
    };
    assert!(warnings("-fomit-frame-pointer").contains("-fno-omit-frame-pointer"));
    let with_them = warnings("-fno-omit-frame-pointer");
    assert!(
        with_them.contains("a function in plain sets up no frame") && !with_them.contains("build"),
        "{with_them}"
    );
}
