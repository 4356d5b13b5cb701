//! Format, lints and docs.

use std::process::Command;

use anyhow::Result;

use super::report::Report;
use crate::arch::Arch;
use crate::build::no_libc_cargo;
use crate::provision::cargo_for;

const DENY_WARNINGS: [&str; 3] = ["--", "--deny", "warnings"];

pub fn run(report: &mut Report) {
    let mut check = |name: &str, cargo: Result<Command>, arguments: &[&[&str]]| match cargo {
        Ok(mut cargo) => report.command(
            "checks",
            name,
            cargo.args(arguments.concat()).env("RUSTDOCFLAGS", "--deny warnings"),
        ),
        Err(why) => report.not_run(name, &why),
    };
    check("rustfmt", cargo_for(Arch::HOST), &[&["fmt", "--all", "--check"]]);
    check("rustfmt, no libc", no_libc_cargo(Arch::HOST), &[&["fmt", "--check"]]);
    for arch in Arch::ALL {
        let (name, target) = (arch.name(), ["--target", &arch.rust_target()]);
        let everything = ["clippy", "--workspace", "--all-targets", "--all-features"];
        check(&format!("clippy, {name}"), cargo_for(arch), &[&everything, &target, &DENY_WARNINGS]);
        check(
            &format!("clippy, no libc, {name}"),
            no_libc_cargo(arch),
            &[&["clippy"], &target, &DENY_WARNINGS],
        );
        check(
            &format!("check without std, {name}"),
            cargo_for(arch),
            &[&["check", "--package", "bareperf", "--package", "bareperf-probe"], &target],
        );
        check(
            &format!("clippy, probes compiled out, {name}"),
            cargo_for(arch),
            &[
                &[
                    "clippy",
                    "--package",
                    "bareperf-probe",
                    "--no-default-features",
                    "--features=std",
                ],
                &target,
                &DENY_WARNINGS,
            ],
        );
    }
    check(
        "rustdoc",
        cargo_for(Arch::HOST),
        &[&["doc", "--workspace", "--no-deps", "--all-features"]],
    );
}
