//! Names in a position-independent program and its shared library, built in several ways.

use std::fs;
use std::process::Command;

use bareperf::Event;
use bareperf_profile::{Profile, Profiler, Warning};
use tempfile::TempDir;

const FRAME_POINTERS: &str = "-Cforce-frame-pointers=yes -Cdebuginfo=line-tables-only";

fn run(directory: &TempDir, command: &str) {
    let mut words = command.split(' ');
    let mut program = Command::new(words.next().unwrap());
    let status = program
        .args(words)
        .current_dir(directory)
        .env("LD_LIBRARY_PATH", directory.path())
        .status();
    assert!(status.unwrap().success(), "{command}");
}

fn build(flags: &str) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("library.rs"), include_str!("programs/library.rs")).unwrap();
    fs::write(directory.path().join("program.rs"), include_str!("programs/program.rs")).unwrap();
    let rustc = format!("rustc -O --edition=2024 -Clink-arg=-Wl,--build-id {flags}");
    run(&directory, &format!("{rustc} --crate-type=cdylib library.rs"));
    run(&directory, &format!("{rustc} -Crelocation-model=pie -L. program.rs"));
    directory
}

fn profile(directory: &TempDir, before_finishing: impl FnOnce()) -> (Profile, String) {
    let profiler = Profiler::options().event(Event::CPU_CLOCK.user()).start_at_exec().unwrap();
    run(directory, "./program");
    before_finishing();
    let (profile, mut folded) = (profiler.finish().unwrap(), Vec::new());
    profile.write_folded(&mut folded).unwrap();
    (profile, String::from_utf8(folded).unwrap())
}

/// Line tables alone give an inlined function no path.
fn has_the_inlined_frame(folded: &str) -> bool {
    folded.contains(";program::main;program::caller;program::in_the_program;inlined;")
}

#[test]
fn names_are_demangled_and_inlined_frames_are_shown() {
    let directory = build(FRAME_POINTERS);
    let (whole, folded) = profile(&directory, || ());
    assert!(has_the_inlined_frame(&folded), "{folded}");
    assert!(folded.contains(";program::caller;in_the_library"), "{folded}");
    let mut hottest = [0, 1]
        .map(|rank| &whole.functions()[rank])
        .map(|function| (&*function.module, &*function.name));
    hottest.sort_unstable();
    assert_eq!(
        hottest,
        [("liblibrary.so", "in_the_library"), ("program", "program::in_the_program")]
    );
    assert_eq!(whole.warnings(), []);

    run(&directory, "objcopy --only-keep-debug --compress-debug-sections program program.debug");
    run(&directory, "objcopy --strip-all --add-gnu-debuglink=program.debug program");
    let (_, folded) = profile(&directory, || ());
    assert!(has_the_inlined_frame(&folded), "{folded}");

    // With no symbols, code is not passed off as that of a neighbour.
    run(&directory, "rm program.debug");
    let (_, folded) = profile(&directory, || ());
    assert!(
        folded.contains(";[program];in_the_library") && !folded.contains("program::"),
        "{folded}"
    );

    let (replaced, folded) = profile(&directory, || run(&directory, "cp program liblibrary.so"));
    let is_about_the_library =
        |warning: &Warning| warning.to_string().contains("liblibrary.so: it has changed");
    assert!(
        replaced.warnings().iter().any(is_about_the_library)
            && folded.contains(";[liblibrary.so] "),
        "{folded}"
    );
}

#[test]
fn stacks_without_frame_pointers_get_a_warning() {
    // On aarch64 this still keeps them in all but leaf functions, which is where the samples fall.
    let (profile, folded) = profile(&build("-Cforce-frame-pointers=no"), || ());
    assert!(
        matches!(profile.warnings(), [Warning::NoFramePointers { share: 0.5.., .. }]),
        "{:?}\n{folded}",
        profile.warnings()
    );
}
