//! A Rust toolchain that has the standard library for an architecture.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::arch::Arch;
use crate::shell::{Run, cache, workspace};

const OLDEST: &str = concat!(env!("CARGO_PKG_RUST_VERSION"), ".0");

/// `cargo`, in the workspace, able to build for `arch`.
pub fn cargo_for(arch: Arch) -> Result<Command> {
    // Two threads must not both install the target.
    static INSTALLING: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
    let _turn = INSTALLING.lock();
    let target = arch.rust_target();
    let mut cargo = Command::new("cargo");
    if !has_std(Path::new("rustc"), &target) {
        let toolchain = cache("")?.join("rust");
        if !has_std(&toolchain.join("bin/rustc"), &target) && !add_with_rustup(&target) {
            install_from_conda(&toolchain, &target).with_context(|| {
                format!("no Rust for {target}; install it with `rustup target add {target}`")
            })?;
        }
        if !has_std(Path::new("rustc"), &target) {
            cargo = cargo_of(&toolchain)?;
            cargo.env("CARGO_TARGET_DIR", cache("rust-target")?);
        }
    }
    cargo.current_dir(workspace());
    Ok(cargo)
}

/// Lets the machine's own Rust build for a target that only rustup has.
pub fn add_target(target: &str) -> Result<()> {
    let has_it = has_std(Path::new("rustc"), target) || add_with_rustup(target);
    anyhow::ensure!(has_it, "no Rust for {target}; install it with `rustup target add {target}`");
    Ok(())
}

/// The cargo of the workspace's `rust-version`, from a private copy.
pub fn oldest_cargo() -> Result<Command> {
    let home = cache("oldest-rust")?;
    let target = Arch::HOST.rust_target();
    let by_rustup = home.join(format!("toolchains/{OLDEST}-{target}"));
    let by_conda = home.join("conda");
    let find = || {
        [&by_rustup, &by_conda]
            .into_iter()
            .find(|toolchain| has_std(&toolchain.join("bin/rustc"), &target))
    };
    if find().is_none() {
        eprintln!("fetching Rust {OLDEST}");
        let mut rustup = Command::new("rustup");
        rustup
            .args(["toolchain", "install", "--profile=minimal", "--no-self-update", OLDEST])
            .env("RUSTUP_HOME", &home);
        rustup
            .read()
            .map(drop)
            .or_else(|_| install_from_conda(&by_conda, &target))
            .context("neither rustup nor micromamba could fetch it")?;
    }
    cargo_of(find().with_context(|| format!("no Rust {OLDEST}"))?)
}

fn cargo_of(toolchain: &Path) -> Result<Command> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let paths = [toolchain.join("bin")].into_iter().chain(std::env::split_paths(&path));
    let mut cargo = Command::new(toolchain.join("bin/cargo"));
    cargo.env("PATH", std::env::join_paths(paths)?).env("RUSTC", toolchain.join("bin/rustc"));
    Ok(cargo)
}

fn has_std(rustc: &Path, target: &str) -> bool {
    let directory =
        Command::new(rustc).args(["--print", "target-libdir", "--target", target]).read();
    directory.is_ok_and(|directory| Path::new(directory.trim()).exists())
}

fn add_with_rustup(target: &str) -> bool {
    eprintln!("fetching Rust for {target}");
    Command::new("rustup").args(["target", "add", target]).read().is_ok()
        && has_std(Path::new("rustc"), target)
}

/// A standard library fits only its own compiler, so this brings a whole toolchain.
fn install_from_conda(prefix: &Path, target: &str) -> Result<()> {
    let mut micromamba = Command::new("micromamba");
    micromamba
        .args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"])
        .arg(prefix);
    micromamba
        .args([format!("rust={OLDEST}"), format!("rust-std-{target}={OLDEST}")])
        .read()
        .map(drop)
}
