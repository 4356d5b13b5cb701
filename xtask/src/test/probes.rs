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
use crate::shell::Run;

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
    let program = linking("lto", "compiled_out", &[])?;
    ensure!(
        !contains(&fs::read(&program)?, "VANISHES"),
        "a probe that is compiled out left its text"
    );
    report.command(PLACE, "compiled out", &mut Command::new(program));

    let example = |name: &str| build::example(Arch::HOST, name).map(Command::new);
    report.command(PLACE, "example allocator", &mut example("allocator")?);
    let metrics = tempfile::NamedTempFile::new()?;
    let text = example("probes")?.arg("--format=prometheus").read()?;
    ensure!(
        text.contains("bareperf_stall_silence_seconds{"),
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

fn contains(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}
