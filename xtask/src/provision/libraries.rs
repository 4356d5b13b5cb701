//! C libraries from Debian, which the tests and the benchmark use beside ours.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::apt::{Apt, fetched};
use super::debian::{Release, apt_for};
use crate::arch::Arch;
use crate::shell::Run;

pub const ALLOCATORS: [&str; 2] = ["jemalloc", "mimalloc"];

/// The shared library of one of the [`ALLOCATORS`].
pub fn allocator(name: &str) -> Result<PathBuf> {
    let directory = fetched(name, |directory| {
        let apt = Apt::of_this_machine()?;
        let development = format!("lib{name}-dev");
        apt.unpack(&[apt.behind(&development)?, development], directory)
    })?;
    Ok(directory
        .join(format!("usr/lib/{}-linux-gnu/lib{name}.so", Arch::HOST.name()))
        .canonicalize()?)
}

#[derive(Debug)]
pub struct Library {
    pub headers: PathBuf,
    pub libraries: PathBuf,
}

pub fn musl() -> Result<Library> {
    let root =
        fetched("musl", |directory| Apt::of_this_machine()?.unpack(&["musl-dev"], directory))?;
    let target = format!("{}-linux-musl", Arch::HOST.name());
    Ok(Library {
        headers: root.join("usr/include").join(&target),
        libraries: root.join("usr/lib").join(target),
    })
}

pub fn papi(arch: Arch) -> Result<Library> {
    let root = fetched(&format!("papi-{}", arch.debian()), |directory| {
        apt_for(Release::Bookworm, arch)?.unpack(&["libpapi-dev", "libpfm4-dev"], directory)
    })?;
    Ok(Library {
        headers: root.join("usr/include"),
        libraries: root.join(format!("usr/lib/{}-linux-gnu", arch.name())),
    })
}

/// Debian has no package of it, so it is built from the kernel's source with `compiler`.
pub fn libperf(arch: Arch, compiler: &Path) -> Result<Library> {
    let source = fetched("linux-tools", |directory| {
        let unpacked = tempfile::tempdir_in(directory)?;
        apt_for(Release::Bookworm, Arch::HOST)?.unpack(&["linux-source-6.12"], unpacked.path())?;
        let mut tar = Command::new("tar");
        tar.args(["--strip-components=1", "--wildcards", "-xf"])
            .arg(unpacked.path().join("usr/src/linux-source-6.12.tar.xz"));
        tar.args(
            ["lib", "include", "arch", "build", "scripts"]
                .map(|part| format!("linux-source-6.12/tools/{part}")),
        );
        tar.current_dir(directory).read().map(drop)
    })?;
    let libraries = fetched(&format!("libperf-{}", arch.debian()), |directory| {
        for name in ["api", "perf"] {
            let folder = source.join("tools/lib").join(name);
            let archive = format!("lib{name}.a");
            let mut make = Command::new("make");
            make.arg(format!("CC={}", compiler.display())).arg(format!("ARCH={}", arch.name()));
            make.args(["EXTRA_CFLAGS=-O2", "LD=$(CC) -nostdlib", &archive])
                .current_dir(&folder)
                .read()?;
            fs::copy(folder.join(&archive), directory.join(archive))?;
            Command::new("make").arg("clean").current_dir(folder).read()?;
        }
        Ok(())
    })?;
    Ok(Library { headers: source.join("tools/lib/perf/include"), libraries })
}
