//! Format, lints, features, docs and the public API.

use std::process::Command;

use anyhow::Result;

use super::report::Report;
use super::suite::Depth;
use crate::api;
use crate::arch::Arch;
use crate::build::no_libc_cargo;
use crate::provision::cargo_for;
use crate::shell::workspace;

const PLACE: &str = "checks";
const DENY_WARNINGS: [&str; 3] = ["--", "--deny", "warnings"];

const FEATURES: [(&str, &[&str]); 3] = [
    ("bareperf", &["std", "serde"]),
    ("bareperf-probe", &["threads", "enabled", "std"]),
    ("bareperf-profile", &["flamegraph"]),
];

/// A cargo inside a crate that is not of the workspace. It shares the workspace's builds.
fn apart(directory: &str) -> Result<Command> {
    let mut cargo = cargo_for(Arch::HOST)?;
    cargo
        .current_dir(workspace().join(directory))
        .env("CARGO_TARGET_DIR", workspace().join("target"));
    Ok(cargo)
}

pub fn run(report: &mut Report, depth: Depth) {
    let mut check = |name: &str, cargo: Result<Command>, arguments: &[&[&str]]| match cargo {
        Ok(mut cargo) => report.command(PLACE, name, cargo.args(arguments.concat())),
        Err(why) => report.not_run(name, &why),
    };
    check("rustfmt", cargo_for(Arch::HOST), &[&["fmt", "--all", "--check"]]);
    for directory in ["c", "tests/harnesses", "tests/no-libc", "tests/peers", "fuzz"] {
        check(&format!("rustfmt, {directory}"), apart(directory), &[&["fmt", "--check"]]);
    }
    for arch in Arch::ALL {
        let name = arch.name();
        let target = ["--target", &arch.rust_target()];
        // The build for the guests checks the rest, whose dependencies take minutes.
        let everything = if depth == Depth::Thorough || arch == Arch::HOST {
            &["clippy", "--workspace", "--all-targets", "--all-features"][..]
        } else {
            &["clippy", "--package=bareperf", "--package=bareperf-probe", "--all-features"]
        };
        check(
            &format!("clippy, {name}"),
            crate::build::cross_cargo(arch),
            &[everything, &target, &DENY_WARNINGS],
        );
        check(
            &format!("clippy, no libc, {name}"),
            no_libc_cargo(arch),
            &[&["clippy"], &target, &DENY_WARNINGS],
        );
        check(
            &format!("clippy, C, {name}"),
            crate::c::cargo(arch),
            &[&["clippy"], &target, &DENY_WARNINGS],
        );
    }
    let host = ["--target", &Arch::HOST.rust_target()];
    for directory in ["tests/peers", "fuzz"] {
        check(
            &format!("clippy, {directory}"),
            apart(directory),
            &[&["clippy", "--no-default-features"], &host, &DENY_WARNINGS],
        );
    }
    // gungraun takes a minute to build.
    let harnesses =
        if depth == Depth::Thorough { "--all-features" } else { "--no-default-features" };
    check(
        "clippy, tests/harnesses",
        apart("tests/harnesses"),
        &[&["clippy", "--all-targets", harnesses], &host, &DENY_WARNINGS],
    );
    for (package, features) in FEATURES {
        // The run above had them all, so the usual run adds just the one with none.
        let combinations = if depth == Depth::Thorough { (1 << features.len()) - 1 } else { 1 };
        for mask in 0..combinations {
            let chosen = features.iter().enumerate().filter(|(bit, _)| mask >> bit & 1 == 1);
            let chosen = chosen.map(|(_, feature)| *feature).collect::<Vec<&str>>().join(",");
            let selection =
                ["clippy", "--package", package, "--no-default-features", "--features", &chosen];
            check(
                &format!("clippy, {package} [{chosen}]"),
                cargo_for(Arch::HOST),
                &[&selection, &host, &DENY_WARNINGS],
            );
        }
    }
    report.check(PLACE, "rustdoc and the public API", api::check);
}
