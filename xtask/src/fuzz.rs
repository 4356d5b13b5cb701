//! `cargo xtask fuzz`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::shell::{Run, cache, workspace};

/// Beyond the time asked for, to load the corpus.
const SLACK: Duration = Duration::from_secs(120);

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Run just these targets
    targets: Vec<String>,
    /// How long to run each
    #[arg(long, default_value_t = 300)]
    seconds: u64,
}

/// The code under test has no `unsafe`, so it needs no sanitiser, and so no nightly compiler.
fn cargo_fuzz(task: &str) -> Command {
    let mut cargo = Command::new("cargo");
    cargo.current_dir(workspace()).args(["fuzz", task]);
    if task != "list" {
        cargo
            .args(["--sanitizer=none", "--debug-assertions", "--target-dir"])
            .arg(workspace().join("target/fuzz"));
    }
    cargo
}

pub fn run(options: &Options) -> Result<()> {
    let known = cargo_fuzz("list")
        .read()
        .context("install the fuzzer with `cargo install --locked cargo-fuzz`")?;
    let known: Vec<&str> = known.lines().collect();
    ensure!(
        options.targets.iter().all(|target| known.contains(&target.as_str())),
        "the targets are {}",
        known.join(", ")
    );
    cargo_fuzz("build").read()?;

    let mut failed = Vec::new();
    for target in known.into_iter().filter(|target| {
        options.targets.is_empty() || options.targets.iter().any(|wanted| wanted == target)
    }) {
        let seeds: PathBuf = workspace().join("fuzz/seeds").join(target);
        let mut findings = OsString::from("-artifact_prefix=");
        findings.push(cache("findings")?.join(format!("{target}-")));
        let mut fuzzer = cargo_fuzz("run");
        fuzzer
            .arg(target)
            .arg(cache(&format!("corpus/{target}"))?)
            .args(Some(seeds).filter(|seeds| seeds.exists()));
        fuzzer
            .args([
                "--",
                "-timeout=5",
                "-max_len=2048",
                &format!("-max_total_time={}", options.seconds),
            ])
            .arg(findings);
        let run = fuzzer.transcript(Duration::from_secs(options.seconds) + SLACK)?;
        match run.text.lines().rfind(|line| line.starts_with("Done ")) {
            Some(summary) if run.success => println!("{target}: {summary}"),
            _ => {
                let report: Vec<&str> =
                    run.text.lines().filter(|line| !line.starts_with('#')).collect();
                println!("{target}: FAILED\n{}", report.join("\n"));
                failed.push(target);
            }
        }
    }
    ensure!(
        failed.is_empty(),
        "findings in {}; each input is in target/rig/findings",
        failed.join(", ")
    );
    Ok(())
}
