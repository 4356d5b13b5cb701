//! Using the crates as others will: packaged, from git and installed, with the oldest supported Rust.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::c::by_pkg_config;
use super::report::Report;
use crate::arch::Arch;
use crate::c::Installed;
use crate::provision::oldest_cargo;
use crate::shell::{Run, cache, workspace};

const PLACE: &str = "shipping";
const VERSION: &str = "0.1.0";
const PROGRAMS: [&str; 3] = ["probed_allocator", "profiler", "two_loops"];
const USED: [&str; 3] = ["bareperf", "bareperf-probe", "bareperf-profile"];

pub fn run(report: &mut Report) {
    match oldest_cargo() {
        Ok(_) => {
            report.check(PLACE, "packaged crates", packaged);
            report.check(PLACE, "git", from_git);
            report.check(PLACE, "the C libraries", c_from_a_clone);
        }
        Err(why) => report.not_run(PLACE, &why),
    }
}

fn cargo() -> Result<Command> {
    let mut cargo = oldest_cargo()?;
    cargo
        .env("CARGO_TARGET_DIR", cache("shipping/target")?)
        .env("CARGO_PROFILE_DEV_DEBUG", "false")
        .env("CARGO_INCREMENTAL", "0");
    Ok(cargo)
}

/// Builds the programs of `tests/users` in a new crate outside the checkout, and runs them.
fn run_programs(dependencies: &str) -> Result<()> {
    let directory = tempfile::tempdir()?;
    let root = directory.path();
    let sources = directory.path().join("src/bin");
    fs::create_dir_all(&sources)?;
    fs::write(
        root.join("Cargo.toml"),
        format!(
            "[package]\nname = \"user\"\nedition = \"2024\"\n[workspace]\n[dependencies]\n{dependencies}"
        ),
    )?;
    // The same versions of other crates as are tested here.
    fs::copy(workspace().join("Cargo.lock"), root.join("Cargo.lock"))?;
    for file in PROGRAMS.map(|name| format!("{name}.rs")) {
        fs::copy(workspace().join("tests/users/src/bin").join(&file), sources.join(file))?;
    }
    PROGRAMS.into_iter().try_for_each(|name| {
        cargo()?.current_dir(root).args(["run", "--bin", name]).read().map(drop)
    })
}

fn packaged() -> Result<()> {
    // The build below verifies the crates, with their dependencies built once and not for each.
    cargo()?
        .current_dir(workspace())
        .args(["package", "--workspace", "--allow-dirty", "--no-verify"])
        .read()?;
    let unpacked = tempfile::tempdir()?;
    let mut patches = String::from("[patch.crates-io]\n");
    for entry in fs::read_dir(workspace().join("crates"))? {
        let name = entry?.file_name().display().to_string();
        let archive = cache("shipping/target/package")?.join(format!("{name}-{VERSION}.crate"));
        Command::new("tar").arg("-xzf").arg(archive).current_dir(&unpacked).read()?;
        let path = unpacked.path().join(format!("{name}-{VERSION}"));
        for file in ["README.md", "LICENSE-MIT", "LICENSE-APACHE"] {
            ensure!(path.join(file).is_file(), "{name} is packaged without {file}");
        }
        patches += &format!("{name} = {{ path = {path:?} }}\n");
    }
    let all = USED.into_iter().chain([
        "bareperf-bench",
        "bareperf-criterion",
        "bareperf-metrics",
        "bareperf-tracing",
        "bareperf-vendor",
    ]);
    run_programs(
        &(all.map(|name| format!("{name} = \"{VERSION}\"\n")).collect::<String>() + &patches),
    )
}

fn from_git() -> Result<()> {
    let url = format!("file://{}", commit_the_work_tree(&cache("shipping/repository")?)?);
    run_programs(&USED.map(|name| format!("{name} = {{ git = {url:?} }}\n")).concat())?;

    let root = tempfile::tempdir()?;
    cargo()?
        .args(["install", "--debug", "--locked", "--git", &url, "bareperf-cli", "--root"])
        .arg(root.path())
        .read()?;
    let command = root.path().join("bin/bareperf");
    let counts = root.path().join("counts");
    Command::new(command)
        .args(["stat", "-x,", "-e", "page-faults:u", "-o"])
        .arg(&counts)
        .arg("true")
        .read()?;
    let counts = fs::read_to_string(counts)?;
    ensure!(
        counts.starts_with(|digit| matches!(digit, '1'..='9')),
        "the installed command counted {counts}"
    );
    Ok(())
}

fn c_from_a_clone() -> Result<()> {
    let repository = commit_the_work_tree(&cache("shipping/repository")?)?;
    let clone = tempfile::tempdir()?;
    Command::new("git").args(["clone", "--quiet", &repository]).arg(clone.path()).read()?;
    let installed = Installed::by(Arch::HOST, |prefix| {
        cargo()?.current_dir(&clone).args(["xtask", "c", "--prefix"]).arg(prefix).read().map(drop)
    })?;
    // The programs must need nothing from where the libraries were built.
    clone.close()?;
    by_pkg_config(&installed, "counters", "-static")?;
    by_pkg_config(&installed, "probes", "")
}

/// Into a repository of its own, so that changes not yet committed are tested too.
fn commit_the_work_tree(repository: &Path) -> Result<String> {
    Command::new("git").args(["init", "--quiet"]).arg(repository).read()?;
    for arguments in [
        &["add", "--all"][..],
        &["commit", "--quiet", "--allow-empty", "--no-verify", "--no-gpg-sign", "--message=work"],
    ] {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=xtask", "-c", "user.email="])
            .args(arguments)
            .current_dir(workspace());
        git.env("GIT_DIR", repository.join(".git"))
            .env("GIT_WORK_TREE", workspace())
            .env_remove("GIT_INDEX_FILE")
            .read()?;
    }
    Ok(repository.display().to_string())
}
