//! Programs that must not compile. Stable rustdoc does not check which error a doc test gives.

use anyhow::{Result, ensure};

use super::report::Report;
use crate::arch::Arch;
use crate::provision::cargo_for;
use crate::shell::Run;

/// Each case, with the code of its error and the words that show it to be the intended one.
const CASES: [(&str, &str, &str); 9] = [
    ("move-counters", "E0277", "within the type `ThreadCounters"),
    ("share-counters", "E0277", "required for `&ThreadCounters"),
    ("move-recorder", "E0277", "within the type `RecorderRef"),
    ("inherit-with-registers", "E0599", "`require_user_space` found for struct `Group"),
    ("record-past-the-next", "E0499", "cannot borrow `sampler` as mutable more than once"),
    ("record-past-its-ring", "E0505", "cannot move out of `sampler`"),
    ("record-past-its-batch", "E0505", "cannot move out of `batch`"),
    ("swap-groups", "E0599", "named `groups_mut`"),
    ("swap-groups-generically", "E0624", "`groups_mut` is private"),
];

pub fn run(report: &mut Report) {
    for (case, code, words) in CASES {
        report.check("host, compile failures", case, || fails_with(case, code, words));
    }
}

fn fails_with(case: &str, code: &str, words: &str) -> Result<()> {
    let mut cargo = cargo_for(Arch::HOST)?;
    cargo.args(["rustc", "--package=bareperf-linking", "--bin=misuse", "--features=enabled"]);
    cargo.args(["--color=never", "--", "--cfg", &format!("misuse={case:?}")]);
    let complaint = cargo.read().err().map(|error| error.to_string()).unwrap_or_default();
    let mut errors = complaint.lines().filter(|line| line.starts_with("error["));
    ensure!(
        errors.all(|error| error.contains(code)) && complaint.contains(words),
        "expected {code} with {words:?}, and got:\n{complaint}"
    );
    Ok(())
}
