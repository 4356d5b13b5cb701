//! A position-independent Rust program and its shared library.

use bareperf_profile::Warning;

use super::*;

fn build(flags: &str) -> Project {
    let rustc = format!("rustc -O --edition=2024 -Clink-arg=-Wl,--build-id {flags}");
    Project::built_by(&format!(
        "{rustc} --crate-type=cdylib library.rs; {rustc} -Crelocation-model=pie -L. program.rs"
    ))
}

#[test]
fn names_are_demangled_and_inlined_frames_are_shown() {
    let project = build("-Cforce-frame-pointers=yes -Cdebuginfo=line-tables-only");
    let Outcome { profile, folded } =
        project.profile(by_the_clock().call_graph(CallGraph::FramePointers), "./program");
    // Line tables alone give an inlined function no path.
    assert!(
        folded.contains(";program::main;program::caller;program::in_the_program;inlined;"),
        "{folded}"
    );
    assert!(folded.contains(";program::caller;in_the_library"), "{folded}");
    let mut hottest = [0, 1]
        .map(|rank| &profile.functions()[rank])
        .map(|function| (&*function.module, &*function.name));
    hottest.sort_unstable();
    assert_eq!(
        hottest,
        [("liblibrary.so", "in_the_library"), ("program", "program::in_the_program")]
    );
    assert_eq!(profile.warnings(), []);
}

#[test]
fn without_frame_pointers_stacks_get_a_warning_unless_they_are_unwound() {
    let project = build("-Cforce-frame-pointers=no");
    let outcome = project.profile(by_the_clock().call_graph(CallGraph::FramePointers), "./program");
    let is_told = matches!(
        outcome.profile.warnings(),
        [Warning::NoFramePointers { share: 0.5.., .. }
            | Warning::MissingCallers { share: 0.5.., .. }]
    );
    assert!(is_told, "{}{}", outcome.warnings(), outcome.folded);

    let outcome = project.profile(by_the_clock(), "./program");
    assert!(
        outcome.folded.contains(";program::main;program::caller;in_the_library"),
        "{}",
        outcome.folded
    );
    assert_eq!(outcome.warnings(), "");
}
