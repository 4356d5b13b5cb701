//! The ways in which symbols and DWARF are split off and shrunk.

use super::*;

const WHOLE: &str = ";main;middle;work;touch_100";
const SPLIT: &str = "objcopy --only-keep-debug --compress-debug-sections plain kept; strip plain";

#[test]
fn a_debug_link_is_followed_by_build_id_or_by_checksum() {
    for build_id in ["sha1", "none"] {
        let gcc = format!("gcc -O2 -g -Wl,--build-id={build_id} plain.c");
        let link = "objcopy --add-gnu-debuglink=kept plain; mkdir .debug; mv kept .debug";
        let project = Project::built_by(&format!("{gcc} -o plain; {SPLIT}; {link}"));
        project.faults("./plain").assert_100(WHOLE);

        project.run(&format!("{gcc} -O1 -DWORK=of_another_build -o .debug/kept"));
        let outcome = project.faults("./plain");
        outcome.assert_100(";[plain];[plain];[plain]");
        outcome.assert_warns("/plain is stripped; build it with its symbols");
    }
}

#[test]
fn a_debug_file_beside_the_program_needs_no_link_and_may_have_the_only_unwind_table() {
    let gcc = "gcc -O2 -g -fomit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables -Wl,--build-id";
    let project =
        Project::built_by(&format!("{gcc} plain.c -o plain; {SPLIT}; mv kept plain.debug"));
    project.faults("./plain").assert_100(WHOLE);
}

#[test]
fn an_embedded_symbol_table_is_read() {
    let embed = "objcopy --only-keep-debug plain names; xz names; strip plain; objcopy --add-section .gnu_debugdata=names.xz plain";
    let project = Project::built_by(&format!("gcc -O2 plain.c -o plain; {embed}"));
    project.faults("./plain").assert_100(";main;middle;work");
}

#[test]
fn split_dwarf_is_read_from_its_units_or_from_a_package() {
    let project =
        Project::built_by("gcc -O2 -gdwarf-5 -gsplit-dwarf -c plain.c; gcc plain.o -o plain");
    project.faults("./plain").assert_100(WHOLE);
    project.run("gcc -O2 -gdwarf-4 -gsplit-dwarf -c plain.c; gcc plain.o -o plain; dwp -o plain.dwp plain.dwo; rm plain.dwo");
    project.faults("./plain").assert_100(WHOLE);
}

#[test]
fn names_are_taken_from_a_shared_file_only_if_it_is_the_right_one() {
    let assemble = "gcc -x assembler-with-cpp -c shared_names.s";
    let project = Project::built_by(&format!(
        "{assemble}; gcc -O2 assembly.c shared_names.o -o assembly; strip -N untabled assembly"
    ));
    for (id, events) in [(1, 100), (2, 0)] {
        project.run(&format!("{assemble} -DSHARED -DID={id} -o shared.debug"));
        assert_eq!(project.faults("./assembly").events(";named_in_the_shared_file"), events);
    }
}

#[test]
fn code_that_the_linker_dropped_names_nothing() {
    for flags in ["-gdwarf-4 plain.c dropped.c", "-gdwarf-5 dropped.c plain.c"] {
        let gcc = "gcc -O1 -fPIE -pie -ffunction-sections -Wl,--gc-sections";
        let outcome = Project::built_by(&format!("{gcc} {flags} -o plain")).faults("./plain");
        outcome.assert_100(WHOLE);
        assert!(!outcome.folded.contains("dropped"), "{}", outcome.folded);
    }
}

#[test]
fn a_label_names_its_assembly_and_not_the_stripped_function_after_it() {
    let project = Project::built_by(
        "gcc -O2 -fno-toplevel-reorder assembly.c -o assembly; strip -N next_in_the_file assembly",
    );
    let outcome = project.faults("./assembly");
    outcome.assert_100(";main;caller;untabled");
    outcome.assert_100(";main;caller;[assembly]");
    outcome.assert_warns("/assembly leaves out some code");
}

#[test]
fn a_short_name_is_no_mangled_type_and_a_debug_file_with_no_dwarf_hides_none() {
    let project = Project::built_by(
        "gcc -O2 -g -Wl,--build-id -DWORK=f plain.c -o plain; objcopy --strip-debug plain plain.debug",
    );
    project.faults("./plain").assert_100(";main;middle;f;touch_100");
}
