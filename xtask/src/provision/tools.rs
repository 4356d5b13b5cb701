//! Programs that run on the host: the installed one if there is one, or else a private copy.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::apt::{Apt, fetched};
use crate::arch::Arch;
use crate::shell::find_on_path;

pub(super) const FIRMWARE: &str = r#"-L "$root/usr/share/qemu" -L "$root/usr/share/seabios""#;

pub fn qemu(arch: Arch) -> Result<PathBuf> {
    let package = if arch == Arch::Aarch64 { "qemu-system-arm" } else { "qemu-system-x86" };
    tool(&format!("qemu-system-{}", arch.name()), &[package], FIRMWARE)
}

pub fn promtool() -> Result<PathBuf> {
    // Later releases have it in a package of its own.
    tool("promtool", &["promtool"], "").or_else(|_| tool("promtool", &["prometheus"], ""))
}

/// A C compiler that links static programs for another architecture.
pub fn cross_linker(arch: Arch) -> Result<PathBuf> {
    let gcc = format!("gcc-{}-linux-gnu", arch.name().replace('_', "-"));
    let libc = format!("libc6-dev-{}-cross", arch.debian());
    tool(&format!("{}-linux-gnu-gcc", arch.name()), &[&gcc, &libc], r#"--sysroot="$root""#)
}

pub fn objcopy(arch: Arch) -> Result<PathBuf> {
    if arch == Arch::HOST {
        return tool("objcopy", &["binutils"], "");
    }
    let package = format!("binutils-{}-linux-gnu", arch.name().replace('_', "-"));
    tool(&format!("{}-linux-gnu-objcopy", arch.name()), &[&package], "")
}

pub fn tool(program: &str, packages: &[&str], arguments: &str) -> Result<PathBuf> {
    if let Some(installed) = find_on_path(program) {
        return Ok(installed);
    }
    let directory = fetched(program, |directory| {
        let apt = Apt::of_this_machine()?;
        apt.unpack(&apt.with_dependencies(packages)?, directory)?;
        write_wrapper(directory, program, arguments)
    });
    let cure =
        || format!("no {program}; install it with `sudo apt-get install {}`", packages.join(" "));
    Ok(directory.with_context(cure)?.join(program))
}

/// A private copy is run through a script, which points it to its libraries and passes `arguments`.
pub(super) fn write_wrapper(directory: &Path, program: &str, arguments: &str) -> Result<()> {
    let libraries = format!("lib/{}-linux-gnu", Arch::HOST.name());
    let script = format!(
        "#!/bin/sh\nroot=$(dirname \"$0\")\nexport LD_LIBRARY_PATH=\"$root/usr/{libraries}:$root/{libraries}\"\n\
             exec \"$root/usr/bin/{program}\" {arguments} \"$@\"\n"
    );
    fs::write(directory.join(program), script)?;
    Ok(fs::set_permissions(directory.join(program), fs::Permissions::from_mode(0o755))?)
}
