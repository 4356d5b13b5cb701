//! Starting programs so that they find the same surroundings each time.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::process::Command;

use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::personality::{self, Persona};

const PADDING: &str = "BAREPERF_PADDING";
/// The environment lies above the stack. It is filled up to a multiple of this, so the stack starts at one place in its page.
const BLOCK: usize = 16 << 10;

/// Turns address randomisation off for every program that this thread starts from now on. The error is a note for the user.
pub fn fix_addresses() -> Result<(), String> {
    let fixed =
        personality::get().and_then(|now| personality::set(now | Persona::ADDR_NO_RANDOMIZE));
    fixed.map(drop).map_err(|why| {
        format!(
            "address randomisation stays on ({}), so counts may repeat less well; Docker needs --security-opt seccomp=unconfined",
            why.desc()
        )
    })
}

/// Gives a command just these variables, and one more that makes their size the same whatever they hold.
pub fn set_environment(
    command: &mut Command,
    variables: impl IntoIterator<Item = (OsString, OsString)>,
) {
    command.env_clear().envs(variables).env(PADDING, "");
    // Each has a pointer, an equals sign and a NUL.
    let around_each = size_of::<usize>() + 2;
    let sizes = command
        .get_envs()
        .map(|(name, value)| name.len() + value.unwrap_or_default().len() + around_each);
    let used: usize = sizes.sum();
    command.env(PADDING, "x".repeat(used.next_multiple_of(BLOCK) - used));
}

/// For a program's output, which then costs the same whatever the disks are.
pub fn file_in_memory() -> io::Result<File> {
    Ok(memfd_create("bareperf", MFdFlags::MFD_CLOEXEC)?.into())
}
