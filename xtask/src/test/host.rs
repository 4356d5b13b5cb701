//! The tests on this machine, as root and as an ordinary user.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::report::Report;
use super::suite::{Depth, EXHAUSTIVE, Selection, Suite};
use crate::arch::Arch;
use crate::guest::User;
use crate::provision::cargo_for;
use crate::shell::Run;
use crate::{build, gate};

/// They need no root, and a build with checks for overflow leaves them to the optimised one.
const SLOWEST: [&str; 5] =
    [EXHAUSTIVE[0], EXHAUSTIVE[1], EXHAUSTIVE[2], "faults::load", "ten_times"];

/// Leaving the kernel tests' package out instead would change the features, and build all again.
fn without_kernel_tests(cargo: &mut Command) -> &mut Command {
    cargo.args(["--workspace", "--no-fail-fast"]).env("BAREPERF_SKIP_KERNEL_TESTS", "1")
}

pub fn run_quick_unit_tests(report: &mut Report, depth: Depth) -> Result<()> {
    let mut cargo = build::checked_cargo("test")?;
    if depth == Depth::Thorough {
        cargo.env("BAREPERF_THOROUGH", "1");
    }
    report.tests("host, unit tests", without_kernel_tests(&mut cargo).arg("--tests"));
    Ok(())
}

/// The tests that plain `cargo test` runs, but for the kernel tests, and those of linking.
pub fn run_unit_tests(report: &mut Report, depth: Depth) -> Result<()> {
    run_quick_unit_tests(report, depth)?;
    let mut cargo = build::checked_cargo("test")?;
    report.tests("host, doc tests", without_kernel_tests(&mut cargo).arg("--doc"));
    if depth == Depth::Thorough {
        let packages = ["--package=bareperf", "--package=bareperf-probe"];
        report.tests("host, musl", build::musl_cargo()?.args(["test", "--tests"]).args(packages));
    }
    super::misuse::run(report);
    super::probes::run(report, depth)
}

/// A directory that an ordinary user can enter, which the workspace may not be.
struct Stage {
    directory: TempDir,
    /// The search path, with this directory first.
    path: OsString,
}

impl Stage {
    /// With the `bareperf` command in it.
    fn new(command: &Path) -> Result<Self> {
        let directory = tempfile::tempdir()?;
        fs::set_permissions(&directory, fs::Permissions::from_mode(0o755))?;
        fs::copy(command, directory.path().join("bareperf"))?;
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let first = [directory.path().to_owned()];
        let path =
            std::env::join_paths(first.into_iter().chain(std::env::split_paths(&inherited)))?;
        Ok(Self { directory, path })
    }

    fn as_user(&self, program: &Path) -> Result<Command> {
        let copy = self.directory.path().join(program.file_name().unwrap_or_default());
        fs::copy(program, &copy)?;
        let mut command = Command::new(copy);
        if is_root()? {
            command.uid(User::Nobody as u32).gid(User::Nobody as u32);
        }
        command.current_dir(&self.directory).env("PATH", &self.path);
        Ok(command)
    }

    fn as_root(&self, program: &Path) -> Result<Command> {
        let mut command = Command::new("env");
        if !is_root()? {
            let asks_nothing = Command::new("sudo").args(["--non-interactive", "true"]).read();
            asks_nothing.context("sudo wants a password; run `sudo --validate` first")?;
            command = Command::new("sudo");
            command.arg("env");
        }
        command.arg(format!("PATH={}", self.path.display())).arg(program);
        Ok(command)
    }
}

fn is_root() -> Result<bool> {
    Ok(fs::metadata("/proc/self")?.uid() == 0)
}

/// As whoever runs the xtask, and with no optimised build.
pub fn run_quick_kernel_tests(report: &mut Report, filter: Option<&str>) -> Result<()> {
    let mut tests = Command::new(build::checked_kernel_tests()?);
    let stage = Stage::new(&build::checked_command()?)?;
    let arguments = Selection { depth: Depth::Usual, filter }.arguments(&SLOWEST);
    report.tests("host, kernel tests", tests.args(arguments).env("PATH", &stage.path));
    Ok(())
}

pub fn run_kernel_tests(report: &mut Report, selection: Selection<'_>) -> Result<()> {
    const AS_USER: &str = "host, ordinary user";
    const AS_ROOT: &str = "host, root";
    let suite = Suite::build(Arch::HOST, selection)?;
    let stage = Stage::new(&suite.command)?;
    report.tests(AS_USER, stage.as_user(&suite.kernel_tests)?.args(selection.arguments(&[])));
    for (label, program) in &suite.programs {
        report.command(AS_USER, label, &mut stage.as_user(program)?);
    }

    if selection.filter.is_none() && Arch::HOST == gate::ARCH {
        report.command("host, the gate", "our own instruction counts", &mut gate::command(false)?);
    }

    // Both have checks for overflow. The first is also linked as usual, to a shared libc.
    let checked = if selection.depth == Depth::Thorough && selection.filter.is_none() {
        let plain = ["test", "--no-run", "--workspace", "--all-features"];
        build::programs_with(cargo_for(Arch::HOST)?.args(plain), &[])?.get("kernel")?
    } else {
        build::checked_kernel_tests()?
    };
    let left_out = if selection.filter.is_none() { &SLOWEST[..] } else { &[] };
    match stage.as_root(&checked) {
        Ok(mut tests) => report.tests(AS_ROOT, tests.args(selection.arguments(left_out))),
        Err(why) => report.not_run(AS_ROOT, &why),
    }
    Ok(())
}
