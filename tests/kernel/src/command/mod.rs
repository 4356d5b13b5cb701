//! The `bareperf` command, run as a user would.

mod compare;
mod harmless;
mod inspect;
mod metrics;
mod stat;
mod stat_flags;

use std::process::{Command, Output};

pub fn bareperf(arguments: &str) -> Command {
    let mut command = Command::new("bareperf");
    command.args(arguments.split_whitespace());
    command
}

/// The status, standard output and standard error.
pub fn outcome(command: &mut Command) -> (i32, String, String) {
    text(command.output().unwrap())
}

pub fn text(output: Output) -> (i32, String, String) {
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}
