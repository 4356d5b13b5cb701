//! The tests of probes that need a linker or another program's verdict.

use std::fs;
use std::iter::repeat;
use std::process::Command;

use anyhow::{Result, ensure};

use super::report::Report;
use super::suite::Depth;
use crate::arch::Arch;
use crate::build;
use crate::provision::{cargo_for, promtool};
use crate::shell::{Run, workspace};

const PLACE: &str = "host, probes";

pub fn run(report: &mut Report, depth: Depth) -> Result<()> {
    let linking = |profile: &str, program: &str, more: &[&str]| {
        let selection =
            ["rustc", "--package", "bareperf-linking", "--profile", profile, "--bin", program];
        build::programs_with(cargo_for(Arch::HOST)?.args(selection), more)?.get(program)
    };
    // The toolchain's own lld, under the name that a C compiler looks for.
    let libraries = Command::new("rustc").args(["--print", "target-libdir"]).read()?;
    let find_lld = format!("-Clink-arg=-B{}/../bin/gcc-ld", libraries.trim());
    let profiles = if depth == Depth::Thorough { &["dev", "lto"][..] } else { &["dev"] };
    for (linker, &profile) in
        ["bfd", "lld"].into_iter().flat_map(|linker| repeat(linker).zip(profiles))
    {
        let choose = format!("-Clink-arg=-fuse-ld={linker}");
        for name in ["sites", "no_sites"] {
            let program =
                linking(profile, name, &["--features=enabled", "--", &find_lld, &choose])?;
            let is_lld = contains(&fs::read(&program)?, "Linker: LLD");
            ensure!(is_lld == (linker == "lld"), "{name} was not linked by {linker}");
            report.command(
                PLACE,
                &format!("{name}, {linker}, {profile}"),
                &mut Command::new(program),
            );
        }
    }
    report.check(PLACE, "a Rust dylib", with_a_dylib);
    report.check(PLACE, "the environment, without std", || {
        let file = tempfile::Builder::new().suffix(".csv").tempfile()?;
        let mut program = Command::new(linking("dev", "from_env", &["--features=enabled"])?);
        program.env("BAREPERF_EVENTS", "dummy").env("BAREPERF_REPORT", file.path()).read()?;
        let text = fs::read_to_string(&file)?;
        ensure!(text.contains("\"written at exit\"") && text.contains(",total,\"dummy"), "{text}");
        Ok(())
    });
    if depth == Depth::Thorough {
        let program = linking("lto", "compiled_out", &[])?;
        ensure!(
            !contains(&fs::read(&program)?, "VANISHES"),
            "a probe that is compiled out left its text"
        );
        report.command(PLACE, "compiled out", &mut Command::new(program));
    }

    let example = |name: &str| build::example(Arch::HOST, name).map(Command::new);
    report.command(PLACE, "example allocator", &mut example("allocator")?);
    report.command(PLACE, "example pools", &mut example("pools")?);
    for name in ["tasks", "spans"] {
        report.check(PLACE, &format!("example {name}"), || {
            let json: serde_json::Value = example(name)?.arg("--format=json").read()?.parse()?;
            let exports =
                &json["scopes"].as_array().into_iter().flatten().find(|row| row["key"] == "export");
            let is_right = exports.is_some_and(|row| {
                row["calls"] == 80 && row["status"] == "exact" && row["p99_ns"].is_u64()
            });
            ensure!(is_right, "{exports:?}");
            Ok(())
        });
    }
    let metrics = tempfile::NamedTempFile::new()?;
    let text = example("probes")?.arg("--format=prometheus").read()?;
    ensure!(
        text.contains("bareperf_stall_silence_seconds{") && text.contains("_seconds_bucket{"),
        "the example left out a kind of probe"
    );
    fs::write(&metrics, text)?;
    match promtool() {
        Ok(promtool) => report.command(
            PLACE,
            "promtool",
            Command::new("sh")
                .args(["-c", r#"exec "$0" check metrics <"$1""#])
                .arg(promtool)
                .arg(metrics.path()),
        ),
        Err(why) => report.not_run("promtool", &why),
    }
    Ok(())
}

/// Cargo cannot link a crate as a dylib for one program alone, so rustc links that program.
fn with_a_dylib() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let dependencies = workspace().join("target/debug/deps");
    let library = [
        "rustc",
        "--package=bareperf-linking",
        "--lib",
        "--crate-type=dylib",
        "--features=enabled",
    ];
    let mut cargo = cargo_for(Arch::HOST)?;
    cargo.args(library).arg("--target-dir").arg(workspace().join("target"));
    cargo.args(["--", "-Cprefer-dynamic"]).read()?;
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2024", "-Cprefer-dynamic", "--out-dir"]).arg(folder.path());
    rustc.arg(workspace().join("tests/linking/src/bin/with_dylib.rs")).arg("-L").arg(&dependencies);
    rustc
        .arg(format!(
            "--extern=bareperf_linking={}/../libbareperf_linking.so",
            dependencies.display()
        ))
        .read()?;
    let standard = Command::new("rustc").args(["--print", "target-libdir"]).read()?;
    let search = format!("{0}:{0}/..:{1}", dependencies.display(), standard.trim());
    Command::new(folder.path().join("with_dylib")).env("LD_LIBRARY_PATH", search).read().map(drop)
}

fn contains(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}
