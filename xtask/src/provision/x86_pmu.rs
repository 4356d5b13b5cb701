//! A QEMU with the x86 PMU of `tests/x86-pmu`, built once for each version of that directory.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::apt::fetched;
use super::debian::{Release, apt_for};
use super::tools::{FIRMWARE, write_wrapper};
use crate::arch::Arch;
use crate::shell::{Run, workspace};

const PROGRAM: &str = "qemu-system-x86_64";
const TO_RUN: [&str; 5] =
    ["seabios", "qemu-system-data", "libglib2.0-0", "libpixman-1-0", "libfdt1"];
const TO_BUILD: [&str; 6] =
    ["meson", "ninja-build", "libglib2.0-dev", "libpixman-1-dev", "libfdt-dev", "zlib1g-dev"];

pub fn qemu_with_x86_pmu() -> Result<PathBuf> {
    ensure!(Arch::HOST == Arch::X86_64, "the QEMU with an x86 PMU builds only on x86_64");
    let sources = workspace().join("tests/x86-pmu");
    let mut version = DefaultHasher::new();
    for file in ["build-qemu", "pmu.c"] {
        fs::read(sources.join(file))?.hash(&mut version);
    }
    let name = format!("qemu-x86-pmu-{:016x}", version.finish());
    let directory = fetched(&name, |directory| build(&sources, directory))
        .context("no QEMU with an x86 PMU; building it needs gcc, make, pkg-config and python3")?;
    Ok(directory.join(PROGRAM))
}

fn build(sources: &Path, directory: &Path) -> Result<()> {
    let apt = apt_for(Release::Bookworm, Arch::X86_64)?;
    let scratch = tempfile::tempdir_in(directory)?;
    apt.unpack(&[&TO_RUN[..], &TO_BUILD].concat(), &scratch.path().join("root"))?;
    apt.unpack_source("qemu", &scratch.path().join("source"))?;
    eprintln!("building QEMU, which takes about two minutes");
    Command::new(sources.join("build-qemu")).arg(scratch.path()).read()?;
    apt.unpack(&TO_RUN, directory)?;
    fs::create_dir_all(directory.join("usr/bin"))?;
    fs::rename(
        scratch.path().join("build").join(PROGRAM),
        directory.join("usr/bin").join(PROGRAM),
    )?;
    write_wrapper(directory, PROGRAM, FIRMWARE)
}
