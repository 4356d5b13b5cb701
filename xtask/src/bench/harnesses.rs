//! Ten small benchmarks, under our harness and under gungraun.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::arch::Arch;
use crate::build;
use crate::provision::cargo_for;
use crate::shell::{Run, cache, find_on_path, workspace};

const RUNS: usize = 5;

/// Each benchmark's instructions in one run.
type Counts = Vec<(String, f64)>;

pub fn measure() -> Result<String> {
    if find_on_path("valgrind").is_none() {
        return Ok("The harnesses were not compared, since gungraun needs valgrind.\n".into());
    }
    let directory = workspace().join("tests/harnesses");
    let target = workspace().join("target/harnesses");
    let runner = cache("gungraun")?;
    cargo_for(Arch::HOST)?
        .args(["install", "gungraun-runner@0.20.1", "--root"])
        .arg(&runner)
        .read()?;
    let mut cargo = cargo_for(Arch::HOST)?;
    cargo.current_dir(&directory).env("CARGO_TARGET_DIR", &target);
    let built = build::programs_with(cargo.args(["bench", "--no-run", "--all-features"]), &[])?;

    let mut ours = Command::new(built.get("ours")?);
    ours.args(["--bench", "--format=bencher"]);
    let mut theirs = Command::new(built.get("theirs")?);
    theirs
        .args(["--bench", "--output-format=json"])
        .env("PATH", format!("{}:{}", runner.join("bin").display(), std::env::var("PATH")?));
    theirs.env("CARGO_TARGET_DIR", &target);
    Ok(repeat("bareperf", &mut ours, &directory, of_ours)?
        + &repeat("gungraun", &mut theirs, &directory, of_theirs)?)
}

fn repeat(
    whose: &str,
    harness: &mut Command,
    directory: &Path,
    parse: fn(&str) -> Option<Counts>,
) -> Result<String> {
    let mut seconds = Vec::new();
    let mut counts = BTreeMap::<String, Vec<f64>>::new();
    for _ in 0..RUNS {
        let start = Instant::now();
        let output = harness.current_dir(directory).read()?;
        seconds.push(start.elapsed().as_secs_f64());
        for (name, count) in parse(&output).with_context(|| format!("{whose} printed {output}"))? {
            counts.entry(name).or_default().push(count);
        }
    }
    seconds.sort_by(f64::total_cmp);
    let mut lines = format!("ten-benchmarks\t{whose}\ts\t{}\n", seconds[RUNS / 2]);
    for (name, mut counts) in counts {
        counts.sort_by(f64::total_cmp);
        lines += &format!("harness-{name}\t{whose}\tinstructions\t{}\n", counts[RUNS / 2]);
        lines += &format!(
            "harness-{name}-range\t{whose}\tinstructions\t{}\n",
            counts[RUNS - 1] - counts[0]
        );
    }
    Ok(lines)
}

fn of_ours(output: &str) -> Option<Counts> {
    let benchmarks: Value = output.parse().ok()?;
    let count = |(name, events): (&String, &Value)| {
        Some((name.strip_prefix("ours::")?.into(), events["instructions:u"]["value"].as_f64()?))
    };
    benchmarks.as_object()?.iter().map(count).collect()
}

fn of_theirs(output: &str) -> Option<Counts> {
    let count = |line: &str| {
        let summary: Value = line.parse().ok()?;
        let instructions = summary.pointer("/profiles/0/data/total/metrics/Ir/values/new")?;
        Some((summary["function_name"].as_str()?.into(), instructions.as_f64()?))
    };
    output.lines().map(count).collect()
}
