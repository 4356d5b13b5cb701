//! Programs that must not compile. Stable rustdoc does not check which error a doc test gives.

use anyhow::{Result, ensure};

use super::report::Report;
use crate::arch::Arch;
use crate::provision::cargo_for;
use crate::shell::Run;

const NOT_SEND: &str = "E0277";
const BORROWED_TWICE: &str = "E0499";
const MOVED_WHILE_BORROWED: &str = "E0505";
const EXTRA_ARGUMENT: &str = "E0061";

const CASES: [(&str, &str); 7] = [
    ("move-counters", NOT_SEND),
    ("share-counters", NOT_SEND),
    ("move-recorder", NOT_SEND),
    ("inherit-with-registers", EXTRA_ARGUMENT),
    ("record-past-the-next", BORROWED_TWICE),
    ("record-past-its-ring", MOVED_WHILE_BORROWED),
    ("record-past-its-batch", MOVED_WHILE_BORROWED),
];

pub fn run(report: &mut Report) {
    for (case, code) in CASES {
        report.check("host, compile failures", case, || fails_with(case, code));
    }
}

fn fails_with(case: &str, code: &str) -> Result<()> {
    let mut cargo = cargo_for(Arch::HOST)?;
    cargo.args([
        "rustc",
        "--package=bareperf-linking",
        "--bin=misuse",
        "--features=enabled",
        "--message-format=short",
    ]);
    let complaint = cargo
        .args(["--", "--cfg", &format!("misuse={case:?}")])
        .read()
        .err()
        .map(|error| error.to_string());
    let errors: Vec<&str> = complaint
        .iter()
        .flat_map(|text| text.lines())
        .filter(|line| line.contains(": error"))
        .collect();
    ensure!(
        !errors.is_empty() && errors.iter().all(|error| error.contains(code)),
        "expected {code}, and got {complaint:?}"
    );
    Ok(())
}
