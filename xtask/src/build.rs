//! Building the programs that tests and guests run.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Endianness, elf};

use crate::arch::Arch;
use crate::provision;
use crate::shell::{Run, workspace};

/// The executables of one build.
#[derive(Debug)]
pub struct Programs(Vec<(String, PathBuf)>);

impl Programs {
    pub fn get(&self, name: &str) -> Result<PathBuf> {
        let found = self.0.iter().find(|(built, _)| built == name);
        found
            .map(|(_, path)| path.clone())
            .with_context(|| format!("the build made no program called {name}"))
    }
}

fn programs(cargo: &mut Command) -> Result<Programs> {
    programs_with(cargo, &[])
}

/// Runs a build. `last` may hold `--` and arguments for rustc.
pub fn programs_with(cargo: &mut Command, last: &[&str]) -> Result<Programs> {
    let messages = cargo.arg("--message-format=json-render-diagnostics").args(last).read()?;
    let messages =
        messages.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
    let executable = |message: serde_json::Value| {
        Some((
            message["target"]["name"].as_str()?.to_owned(),
            message["executable"].as_str()?.into(),
        ))
    };
    Ok(Programs(messages.filter_map(executable).collect()))
}

fn setting(arch: Arch, name: &str) -> String {
    format!("CARGO_TARGET_{}_{name}", arch.rust_target().to_uppercase().replace('-', "_"))
}

/// A cargo that can also link for `arch`, and compile the little C that Criterion brings.
pub fn cross_cargo(arch: Arch) -> Result<Command> {
    let mut cargo = provision::cargo_for(arch)?;
    if arch != Arch::HOST {
        let compiler = provision::cross_linker(arch)?;
        let target = arch.rust_target();
        // The host's `ar` archives any objects.
        cargo
            .env(setting(arch, "LINKER"), &compiler)
            .env(format!("CC_{target}"), compiler)
            .env(format!("AR_{target}"), "ar");
    }
    Ok(cargo)
}

/// A cargo that links static programs, which run in a guest that has nothing else.
pub fn static_cargo(arch: Arch) -> Result<Command> {
    const STATIC: &str = "-C target-feature=+crt-static -C relocation-model=static";
    let mut cargo = cross_cargo(arch)?;
    cargo.env_remove("RUSTFLAGS").env(setting(arch, "RUSTFLAGS"), STATIC);
    cargo.env_remove("RUSTDOCFLAGS").env(setting(arch, "RUSTDOCFLAGS"), STATIC);
    Ok(cargo)
}

/// Builds some targets, optimised and static. Always naming the whole workspace keeps the
/// dependencies' features the same, so that they are built once.
fn optimised(arch: Arch, targets: &[&str]) -> Result<Programs> {
    let mut cargo = static_cargo(arch)?;
    cargo.args(["build", "--profile=rig", "--workspace", "--target", &arch.rust_target()]);
    programs(cargo.args(targets))
}

pub fn example(arch: Arch, name: &str) -> Result<PathBuf> {
    optimised(arch, &["--example", name])?.get(name)
}

pub fn guest_init(arch: Arch) -> Result<PathBuf> {
    const INIT: &str = "bareperf-guest-init";
    // An example brings in the features that dev-dependencies ask for, as in the other builds.
    optimised(arch, &["--bin", INIT, "--example=hot_loop"])?.get(INIT)
}

/// What runs in every guest.
pub fn for_guests(arch: Arch) -> Result<Programs> {
    optimised(arch, &["--bin=bareperf", "--example=hot_loop", "--test=kernel"])
}

/// A cargo that builds our code quickly and with checks for overflow. It shares the builds of all
/// other crates with the optimised programs.
pub fn checked_cargo(subcommand: &str) -> Result<Command> {
    let mut cargo = static_cargo(Arch::HOST)?;
    cargo.args([subcommand, "--profile=rig", "--target", &Arch::HOST.rust_target()]);
    for setting in [
        "opt-level=0",
        "package.bareperf-profile.opt-level=0",
        "debug-assertions=true",
        "overflow-checks=true",
        "incremental=true",
    ] {
        cargo.arg("--config").arg(format!("profile.rig.{setting}"));
    }
    Ok(cargo)
}

/// The kernel tests, with checks for overflow.
pub fn checked_kernel_tests() -> Result<PathBuf> {
    programs(checked_cargo("test")?.args(["--no-run", "--workspace", "--tests"]))?.get("kernel")
}

/// The command, with checks for overflow. It takes the place of the optimised one.
pub fn checked_command() -> Result<PathBuf> {
    let targets = ["--workspace", "--bin=bareperf", "--test=kernel"];
    programs(checked_cargo("build")?.args(targets))?.get("bareperf")
}

/// Programs of the crate that has the benchmark's peers.
pub fn peers(arch: Arch, selection: &[&str]) -> Result<Programs> {
    let mut cargo = static_cargo(arch)?;
    cargo
        .current_dir(workspace().join("tests/peers"))
        .env("CARGO_TARGET_DIR", workspace().join("target/peers"));
    programs(cargo.args(["build", "--release", "--target", &arch.rust_target()]).args(selection))
}

/// A cargo inside the crate that has no libc.
pub fn no_libc_cargo(arch: Arch) -> Result<Command> {
    let mut cargo = provision::cargo_for(arch)?;
    cargo.current_dir(workspace().join("tests/no-libc")).env_remove("RUSTFLAGS");
    cargo.env("CARGO_TARGET_DIR", workspace().join("target/no-libc"));
    Ok(cargo)
}

pub const NO_LIBC_PROGRAMS: [&str; 7] =
    ["allocator", "bare", "count", "fibers", "general", "never_panics", "smallest"];

pub fn no_libc(arch: Arch) -> Result<Programs> {
    let built = programs(no_libc_cargo(arch)?.args([
        "build",
        "--release",
        "--target",
        &arch.rust_target(),
    ]))?;
    for (_, path) in built.0.iter() {
        ensure_standalone(path)?;
    }
    Ok(built)
}

/// One program that counts and one with probes, built for the target that knows of no operating system.
pub fn for_no_os(arch: Arch) -> Result<Vec<PathBuf>> {
    const PROGRAMS: [&str; 2] = ["count", "allocator"];
    let target = format!("{}-unknown-none", arch.name());
    provision::add_target(&target)?;
    let mut cargo = no_libc_cargo(Arch::HOST)?;
    cargo.args(["build", "--release", "--features=assume-linux", "--target", &target]);
    let built = programs(cargo.args(PROGRAMS.map(|name| format!("--bin={name}"))))?;
    let renamed = |name: &str| {
        let path = built.get(name)?;
        // A guest knows its programs by their names alone.
        let copy = path.with_file_name(format!("{name}-none"));
        std::fs::copy(path, &copy)?;
        Ok(copy)
    };
    PROGRAMS.into_iter().map(renamed).collect()
}

/// A cargo that builds with std on musl.
pub fn musl_cargo() -> Result<Command> {
    let target = format!("{}-unknown-linux-musl", Arch::HOST.name());
    provision::add_target(&target)?;
    let mut cargo = provision::cargo_for(Arch::HOST)?;
    cargo.env("CARGO_BUILD_TARGET", target);
    Ok(cargo)
}

/// A loader or a dynamic section would mean a shared libc, and thread-local storage a static one.
fn ensure_standalone(program: &Path) -> Result<()> {
    let bytes = std::fs::read(program)?;
    let file = ElfFile64::<Endianness>::parse(&*bytes)?;
    let mut kinds = file.elf_program_headers().iter().map(|header| header.p_type(file.endian()));
    let needs_runtime =
        kinds.any(|kind| [elf::PT_INTERP, elf::PT_DYNAMIC, elf::PT_TLS].contains(&kind));
    ensure!(!needs_runtime, "{} depends on a C runtime", program.display());
    Ok(())
}
