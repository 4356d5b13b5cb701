//! Code that has no symbol of its own: the PLT and the vDSO.

use super::*;

const LIBRARY: &str = "echo 'void before(void) {} void tiny(void) {} void after(void) {}' | gcc -O1 -shared -xc - -o libtiny.so";

#[test]
fn a_stub_is_named_after_the_function_that_it_calls() {
    let protected = if cfg!(target_arch = "x86_64") {
        "-fcf-protection -Wl,-z,ibtplt"
    } else {
        "-mbranch-protection=standard"
    };
    for flags in ["", protected] {
        let project =
            Project::built_by(&format!("{LIBRARY}; gcc -O1 {flags} stubs.c -o stubs -L. -ltiny"));
        let outcome = project.profile(by_the_clock().rate(Rate::Period(200_000)), "./stubs");
        let in_the_stub = outcome.events(";main;tiny@plt");
        let elsewhere = outcome.events("@plt") - in_the_stub + outcome.events(";[stubs]");
        assert!(in_the_stub > 4 * elsewhere, "{flags}\n{}", outcome.folded);
    }
}

#[test]
fn the_vdso_is_unwound_and_has_its_own_names() {
    let project = Project::built_by(&format!("{LIBRARY}; gcc -O1 stubs.c -o stubs -L. -ltiny"));
    let outcome = project.profile(by_the_clock(), "./stubs clock");
    let is_named = |function: &bareperf_profile::Function| {
        function.module == "vdso" && function.name.contains("clock_gettime")
    };
    assert!(outcome.profile.functions().iter().any(is_named), "{}", outcome.folded);
    let is_whole = |line: &str| line.contains(";main;");
    assert!(
        outcome.folded.lines().filter(|line| line.contains("clock_gettime")).all(is_whole),
        "{}",
        outcome.folded
    );
}
