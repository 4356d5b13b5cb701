//! The rows of the C libraries, and of the C libraries that are their peers.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::arch::Arch;
use crate::c::{self, Installed, source};
use crate::provision;
use crate::shell::Run;

/// A program for a guest with exact counts.
pub fn instructions(arch: Arch) -> Result<PathBuf> {
    let mut flags = vec!["-DPEERS".to_owned()];
    for library in [provision::libperf(arch, &c::compiler(arch)?)?, provision::papi(arch)?] {
        flags.push(format!("-I{}", library.headers.display()));
        flags.push(format!("-L{}", library.libraries.display()));
    }
    flags.extend(["-lperf", "-lapi", "-lpapi", "-lpfm", "-pthread"].map(String::from));
    Installed::temporarily(arch)?
        .build("instructions", &flags.iter().map(String::as_str).collect::<Vec<&str>>())
}

/// The processes take turns, so that a change in the machine's speed falls on both alike.
pub fn malloc_time() -> Result<String> {
    let installed = Installed::temporarily(Arch::HOST)?;
    let program = installed.path("malloc_time");
    let empty = installed.path("empty.so");
    installed.compiler()?.arg(source("malloc_time.c")).arg("-o").arg(&program).read()?;
    installed
        .compiler()?
        .args(["-shared", "-fPIC"])
        .arg(source("empty_preload.c"))
        .arg("-o")
        .arg(&empty)
        .read()?;
    let time = |library: &Path| -> Result<f64> {
        let mut run = Command::new(&program);
        run.env("LD_PRELOAD", library)
            .env("BAREPERF_REPORT", "/dev/null")
            .env("BAREPERF_ONE_IN", "100");
        Ok(run.env_remove("BAREPERF_EVENTS").read()?.parse()?)
    };
    let ours = installed.path("lib/libbareperf-malloc.so");
    super::race(
        "malloc-time",
        "ns",
        15,
        &[("bareperf", &|| time(&ours)), ("floor", &|| time(&empty))],
    )
}
