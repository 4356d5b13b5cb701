//! Snapshots of the public API: today's in `api/`, and the last release's in `api/released/`.

mod pages;
mod promises;

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::arch::Arch;
use crate::provision::cargo_for;
use crate::shell::{Run, workspace};

const CRATES: [&str; 9] = [
    "bareperf",
    "bareperf-bench",
    "bareperf-core",
    "bareperf-criterion",
    "bareperf-metrics",
    "bareperf-probe",
    "bareperf-profile",
    "bareperf-tracing",
    "bareperf-vendor",
];

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Also record it as released, after which nothing may leave it
    #[arg(long)]
    release: bool,
}

/// Each crate's name, with a line for each thing that it declares.
type Snapshots = Vec<(&'static str, String)>;

fn file(directory: &str, name: &str) -> PathBuf {
    workspace().join(format!("{directory}/{name}.txt"))
}

/// `cargo xtask api`.
pub fn write(options: &Options) -> Result<()> {
    let snapshots = snapshots()?;
    ensure_compatible(&snapshots)?;
    for (name, text) in snapshots {
        fs::write(file("api", name), &text)?;
        if options.release {
            fs::write(file("api/released", name), &text)?;
        }
    }
    Ok(())
}

/// Also fails on any warning of rustdoc.
pub fn check() -> Result<()> {
    let snapshots = snapshots()?;
    ensure_compatible(&snapshots)?;
    let mut changes = Vec::new();
    for (name, now) in snapshots {
        let kept = fs::read_to_string(file("api", name))?;
        let [kept, now] = [&kept, &now].map(|text| text.lines().collect::<BTreeSet<&str>>());
        changes.extend(kept.difference(&now).map(|line| format!("- {name}: {line}")));
        changes.extend(now.difference(&kept).map(|line| format!("+ {name}: {line}")));
    }
    ensure!(
        changes.is_empty(),
        "the public API has changed; record it with `cargo xtask api`:\n{}",
        changes.join("\n")
    );
    Ok(())
}

fn ensure_compatible(snapshots: &Snapshots) -> Result<()> {
    let mut broken = Vec::new();
    // Going by the files notices a whole crate that has gone.
    for entry in fs::read_dir(workspace().join("api/released"))? {
        let path = entry?.path();
        let name = path.file_stem().unwrap_or_default();
        let now = snapshots.iter().find(|(known, _)| name == *known).map_or("", |(_, text)| text);
        for promise in promises::broken(&fs::read_to_string(&path)?, now) {
            broken.push(format!("- {}: {promise}", name.display()));
        }
    }
    ensure!(broken.is_empty(), "these have left the released API:\n{}", broken.join("\n"));
    Ok(())
}

fn snapshots() -> Result<Snapshots> {
    let (target, directory) = (Arch::HOST.rust_target(), workspace().join("target"));
    let mut cargo = cargo_for(Arch::HOST)?;
    cargo
        .args([
            "doc",
            "--workspace",
            "--no-deps",
            "--all-features",
            "--target",
            &target,
            "--target-dir",
        ])
        .arg(&directory);
    cargo.env("RUSTDOCFLAGS", "--deny warnings").read()?;
    let snapshot = |name: &'static str| {
        let mut lines = features(name)?;
        lines.extend(pages::items(
            &directory.join(&target).join("doc").join(name.replace('-', "_")),
        )?);
        Ok((name, lines.into_iter().map(|line| line + "\n").collect()))
    };
    let of_c = crate::c::declarations::snapshot().map(|text| ("bareperf-c", text));
    CRATES.into_iter().map(snapshot).chain([of_c]).collect()
}

fn features(name: &str) -> Result<BTreeSet<String>> {
    let manifest = fs::read_to_string(workspace().join(format!("crates/{name}/Cargo.toml")))?;
    let table = manifest
        .lines()
        .skip_while(|line| *line != "[features]")
        .take_while(|line| !line.is_empty());
    Ok(table
        .filter(|line| line.contains(" = ") && !line.starts_with('#'))
        .map(|line| format!("[features] {line}"))
        .collect())
}
