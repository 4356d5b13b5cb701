//! A temporary installation, and the programs of `tests/c` built against it.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use crate::arch::Arch;
use crate::shell::{Run, workspace};

pub const STRICT: [&str; 4] = ["-Wall", "-Wextra", "-pedantic", "-Werror"];

pub fn source(name: &str) -> PathBuf {
    workspace().join("tests/c").join(name)
}

#[derive(Debug)]
pub struct Installed {
    arch: Arch,
    prefix: TempDir,
}

impl Installed {
    pub fn temporarily(arch: Arch) -> Result<Self> {
        Self::by(arch, |prefix| super::install(arch, prefix))
    }

    /// Whatever `install` puts under the prefix that it is given.
    pub fn by(arch: Arch, install: impl FnOnce(&Path) -> Result<()>) -> Result<Self> {
        let prefix = tempfile::tempdir()?;
        install(prefix.path())?;
        Ok(Self { arch, prefix })
    }

    pub fn path(&self, inside: &str) -> PathBuf {
        self.prefix.path().join(inside)
    }

    /// It finds the header.
    pub fn compiler(&self) -> Result<Command> {
        let mut compiler = Command::new(super::compiler(self.arch)?);
        compiler
            .args(["-O2", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", "-I"])
            .arg(self.path("include"));
        Ok(compiler)
    }

    /// A static program, which can run in a guest. It is kept under `target`.
    pub fn build(&self, name: &str, more: &[&str]) -> Result<PathBuf> {
        let program =
            crate::shell::cache(&format!("c/{}", self.arch.name()))?.join(format!("c-{name}"));
        let mut compiler = self.compiler()?;
        compiler.args(["-static", "-o"]).arg(&program).arg(source(&format!("{name}.c")));
        compiler.arg(self.path("lib/libbareperf.a")).args(more).read()?;
        Ok(program)
    }

    pub fn without_libc(&self) -> Result<PathBuf> {
        self.build("no_libc", &["-nostdlib", "-fno-stack-protector"])
    }
}
