//! The rows of the `bareperf` command, beside `perf` in the same run.

use std::path::Path;
use std::process::Command;
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result};

use super::race;
use crate::arch::Arch;
use crate::build;
use crate::c::source;
use crate::provision::{cargo_for, tool};
use crate::shell::Run;

const FREQUENCY: &str = "-F4000";

pub fn measure() -> Result<String> {
    let mut cargo = cargo_for(Arch::HOST)?;
    let ours =
        build::programs_with(cargo.args(["build", "--release", "--package=bareperf-cli"]), &[])?
            .get("bareperf")?;
    let perf = tool("perf", &["linux-perf"], "")?;
    let stat = |program: &Path| milliseconds(Command::new(program).args(["stat", "--", "true"]));
    let alone = || milliseconds(&mut Command::new("true"));
    let start = race(
        "stat-start",
        "ms",
        31,
        &[("bareperf", &|| stat(&ours)), ("perf", &|| stat(&perf)), ("floor", &alone)],
    )?;
    Ok(start + &record(&ours, &perf)?)
}

fn milliseconds(command: &mut Command) -> Result<f64> {
    let begin = Instant::now();
    command.read()?;
    Ok(begin.elapsed().as_secs_f64() * 1e3)
}

/// How long the program worked, and how long after its end the flame graph was there.
struct Times {
    working: f64,
    to_graph: f64,
}

fn record(ours: &Path, perf: &Path) -> Result<String> {
    let directory = tempfile::tempdir()?;
    let busy = directory.path().join("busy");
    Command::new("cc")
        .args(["-O1", "-fno-omit-frame-pointer", "-o"])
        .arg(&busy)
        .arg(source("busy.c"))
        .read()?;
    let inferno = build::peers(Arch::HOST, &["--bin=inferno"])?.get("inferno")?;
    let run = |script: &str| -> Result<Times> {
        let mut shell = Command::new("sh");
        shell
            .args(["-ec", script, FREQUENCY])
            .args([&busy, ours, perf, &inferno])
            .current_dir(&directory);
        let output = shell.read()?;
        let now = SystemTime::UNIX_EPOCH.elapsed()?.as_secs_f64() * 1e3;
        let (working, ended) = output.split_once(' ').context("the program printed no times")?;
        Ok(Times { working: working.parse()?, to_graph: now - ended.parse::<f64>()? })
    };
    let scripts = [
        r#"rm -f *.svg; "$2" record $0 -g --flamegraph ours.svg -- "$1""#,
        r#""$3" record $0 -g --no-buildid-cache -o perf.data -- "$1"; "$3" script | "$4" >perf.svg"#,
        r#""$1""#,
    ];
    let mut lines = String::new();
    for (row, figure) in [
        ("record-slow-down", (|times| times.working) as fn(Times) -> f64),
        ("record-to-graph", |times| times.to_graph),
    ] {
        let [ours, perf, alone] = scripts.map(|script| move || run(script).map(figure));
        lines += &race(row, "ms", 5, &[("bareperf", &ours), ("perf", &perf), ("floor", &alone)])?;
    }
    Ok(lines)
}
