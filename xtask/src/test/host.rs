//! The tests on this machine, as root and as an ordinary user.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, anyhow};

use super::report::Report;
use super::suite::{Suite, harness_arguments};
use crate::arch::Arch;
use crate::guest::User;
use crate::provision::cargo_for;
use crate::shell::Run;

/// The tests that plain `cargo test` runs, but for the kernel tests, and those of linking.
pub fn run_unit_tests(report: &mut Report) -> Result<()> {
    // Leaving the package out instead would change the features, and build everything again.
    let mut cargo = cargo_for(Arch::HOST)?;
    cargo
        .args(["test", "--workspace", "--all-features", "--no-fail-fast"])
        .env("BAREPERF_SKIP_KERNEL_TESTS", "1");
    report.tests("host, unit and doc tests", &mut cargo);
    super::misuse::run(report);
    super::probes::run(report)
}

pub fn run_kernel_tests(report: &mut Report, filter: Option<&str>) -> Result<()> {
    let is_root = fs::metadata("/proc/self")?.uid() == 0;
    // An ordinary user may be unable to enter the workspace.
    let directory = tempfile::tempdir()?;
    fs::set_permissions(&directory, fs::Permissions::from_mode(0o755))?;
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths(
        [directory.path().to_owned()].into_iter().chain(std::env::split_paths(&inherited)),
    )?;
    let as_user = |program: &Path| -> Result<Command> {
        let copy = directory.path().join(program.file_name().unwrap_or_default());
        fs::copy(program, &copy)?;
        let mut command = Command::new(copy);
        if is_root {
            command.uid(User::Nobody as u32).gid(User::Nobody as u32);
        }
        command.current_dir(&directory).env("PATH", &path);
        Ok(command)
    };
    let suite = Suite::build(Arch::HOST, filter.is_some())?;
    fs::copy(&suite.command, directory.path().join("bareperf"))?;
    report.tests(
        "host, ordinary user",
        as_user(&suite.kernel_tests)?.args(harness_arguments(filter, &[])),
    );
    for (label, program) in &suite.programs {
        report.command("host, ordinary user", label, &mut as_user(program)?);
    }

    // This run has overflow checks. The slowest tests need no root, and have just run as shipped.
    let checked = crate::build::checked_tests()?.get("kernel")?;
    let slowest = [&super::suite::EXHAUSTIVE[..], &["faults::load", "ten_times"]].concat();
    let arguments = harness_arguments(filter, if filter.is_none() { &slowest } else { &[] });
    if is_root {
        report.tests("host, root", Command::new(checked).args(arguments).env("PATH", &path));
    } else if Command::new("sudo").args(["--non-interactive", "true"]).read().is_ok() {
        report.tests(
            "host, root",
            Command::new("sudo")
                .arg("env")
                .arg(format!("PATH={}", path.display()))
                .arg(checked)
                .args(arguments),
        );
    } else {
        report
            .not_run("host, root", &anyhow!("sudo wants a password; run `sudo --validate` first"));
    }
    Ok(())
}
