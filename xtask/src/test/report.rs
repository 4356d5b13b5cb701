//! Collecting results, and the closing table.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::suite::Depth;
use crate::shell::{Run, Transcript};

/// The reason that the harness gives for a test that only `--thorough` runs.
const LEFT_FOR_LATER: &str = "needs a thorough run";

const TIME_LIMIT: Duration = Duration::from_secs(900);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Verdict {
    Passed,
    Failed,
    Skipped(String),
}

#[derive(Debug)]
struct Entry {
    place: String,
    name: String,
    verdict: Verdict,
}

#[derive(Debug, Default)]
pub struct Report {
    entries: Vec<Entry>,
    /// What could not be set up, with the cure.
    not_run: Vec<String>,
}

fn timed(label: &str, command: &mut Command) -> Transcript {
    let started = Instant::now();
    let transcript = command.transcript(TIME_LIMIT);
    eprintln!("{label}: {} s", started.elapsed().as_secs());
    transcript.unwrap_or_else(|error| Transcript { text: format!("{error:#}"), success: false })
}

/// The name and verdict on one of libtest's result lines.
fn parse(line: &str) -> Option<(&str, Verdict)> {
    let (name, result) = line.strip_prefix("test ")?.split_once(" ... ")?;
    let verdict = match result.strip_prefix("ignored") {
        Some(reason) => Verdict::Skipped(reason.trim_matches([',', ' ', '(', ')']).to_owned()),
        None if result == "ok" => Verdict::Passed,
        None => Verdict::Failed,
    };
    Some((name.trim(), verdict))
}

impl Report {
    fn add(&mut self, place: &str, name: &str, verdict: Verdict) {
        self.entries.push(Entry { place: place.into(), name: name.into(), verdict });
    }

    /// Runs some tests. An error on the way is one more failure.
    pub fn part(&mut self, place: &str, run: impl FnOnce(&mut Self) -> Result<()>) {
        if let Err(error) = run(self) {
            self.failure(place, "preparing", &format!("{error:#}"));
        }
    }

    /// Runs a function that is one test.
    pub fn check(&mut self, place: &str, name: &str, check: impl FnOnce() -> Result<()>) {
        match check() {
            Ok(()) => self.add(place, name, Verdict::Passed),
            Err(error) => self.failure(place, name, &format!("{error:#}")),
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.entries.extend(other.entries);
        self.not_run.extend(other.not_run);
    }

    /// Runs a command that is one test.
    pub fn command(&mut self, place: &str, name: &str, command: &mut Command) {
        self.add_command(place, name, &timed(name, command));
    }

    pub fn add_command(&mut self, place: &str, name: &str, transcript: &Transcript) {
        if transcript.success {
            self.add(place, name, Verdict::Passed)
        } else {
            self.failure(place, name, &transcript.text)
        }
    }

    /// Runs a command that prints results as libtest does.
    pub fn tests(&mut self, place: &str, command: &mut Command) {
        self.add_tests(place, &timed(place, command));
    }

    pub fn add_tests(&mut self, place: &str, transcript: &Transcript) {
        let results: Vec<(&str, Verdict)> = transcript.text.lines().filter_map(parse).collect();
        let any_failed = results.iter().any(|(_, verdict)| *verdict == Verdict::Failed);
        let is_detail =
            |line: &&str| parse(line).is_none_or(|(_, verdict)| verdict == Verdict::Failed);
        let details = transcript.text.lines().filter(is_detail).collect::<Vec<&str>>().join("\n");
        if any_failed {
            println!("\n==== {place}\n{details}\n");
        } else if !transcript.success || results.is_empty() {
            self.failure(place, "the test program failed or ran nothing", &details);
        }
        for (name, verdict) in results {
            self.add(place, name, verdict);
        }
    }

    pub fn failure(&mut self, place: &str, name: &str, details: &str) {
        println!("\n==== {place}: {name}\n{details}\n");
        self.add(place, name, Verdict::Failed);
    }

    pub fn not_run(&mut self, what: &str, why: &anyhow::Error) {
        self.not_run.push(format!("{what}: {why:#}"));
    }

    pub fn could_not_run(&self, prefix: &str) -> bool {
        self.never_run(Depth::Usual).iter().any(|name| name.starts_with(prefix))
    }

    /// The kernel tests that have passed so far.
    pub fn passed(&self) -> BTreeSet<&str> {
        let passed = self.entries.iter().filter(|entry| entry.verdict == Verdict::Passed);
        passed.map(|entry| entry.name.as_str()).filter(|name| name.contains("::")).collect()
    }

    /// The tests that a run of this depth should have run, and only skipped.
    fn never_run(&self, depth: Depth) -> BTreeSet<&str> {
        let mut skipped = BTreeSet::new();
        let mut ran = BTreeSet::new();
        for Entry { name, verdict, .. } in &self.entries {
            match verdict {
                Verdict::Skipped(why) if depth == Depth::Usual && why == LEFT_FOR_LATER => false,
                Verdict::Skipped(_) => skipped.insert(name.as_str()),
                Verdict::Passed | Verdict::Failed => ran.insert(name.as_str()),
            };
        }
        &skipped - &ran
    }

    /// Holds only when every guest has run.
    pub fn require_every_test_to_run_somewhere(&mut self, depth: Depth) {
        if self.not_run.is_empty() {
            for name in Vec::from_iter(self.never_run(depth).into_iter().map(String::from)) {
                let details = "this test is skipped on the host and in every guest";
                self.failure("everywhere", &name, details);
            }
        }
    }

    /// Prints the table. In CI, whatever was not run is a failure.
    pub fn finish(self, in_ci: bool) -> Result<()> {
        let mut places: Vec<(&str, [usize; 3])> = Vec::new();
        let mut reasons = BTreeMap::<&str, usize>::new();
        let mut total = [0; 3];
        for Entry { place, verdict, .. } in &self.entries {
            let column = match verdict {
                Verdict::Passed => 0,
                Verdict::Failed => 1,
                Verdict::Skipped(reason) => {
                    *reasons.entry(reason).or_default() += 1;
                    2
                }
            };
            let row = places.iter().position(|(known, _)| known == place).unwrap_or_else(|| {
                places.push((place, [0; 3]));
                places.len() - 1
            });
            places[row].1[column] += 1;
            total[column] += 1;
        }
        println!("\n{:<36}{:>8}{:>8}{:>9}", "", "passed", "failed", "skipped");
        for (place, [passed, failed, skipped]) in places.iter() {
            println!("{place:<36}{passed:>8}{failed:>8}{skipped:>9}");
        }
        println!();
        for (reason, times) in reasons.iter() {
            println!("skipped {times:>3} times: {reason}");
        }
        let failures = self.entries.iter().filter(|entry| entry.verdict == Verdict::Failed);
        for Entry { place, name, .. } in failures {
            println!("FAILED: {place}: {name}");
        }
        for what in self.not_run.iter() {
            println!("NOT RUN: {what}");
        }
        let [passed, failed, skipped] = total;
        println!("\n{passed} passed, {failed} failed, {skipped} skipped");
        ensure!(failed == 0, "tests failed");
        ensure!(!in_ci || self.not_run.is_empty(), "with CI=true, everything must run");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(runs: &[(&str, bool)]) -> Report {
        let mut report = Report::default();
        runs.iter().for_each(|(text, success)| {
            report.add_tests("here", &Transcript { text: text.to_string(), success: *success })
        });
        report.require_every_test_to_run_somewhere(Depth::Usual);
        report
    }

    #[test]
    fn a_test_must_pass_somewhere() {
        let skipped = ("test a   ... ignored (needs a PMU)", true);
        assert!(report(&[skipped]).finish(false).is_err());
        assert!(report(&[skipped, ("test a ... ok", true)]).finish(false).is_ok());
    }

    #[test]
    fn a_crash_or_an_empty_run_fails() {
        for run in [("test a ... FAILED", true), ("test a ... ok", false), ("", true)] {
            assert!(report(&[run]).finish(false).is_err(), "{run:?}");
        }
    }

    #[test]
    fn a_missing_guest_fails_only_in_ci() {
        for in_ci in [false, true] {
            let mut report = Report::default();
            report.not_run("guest", &anyhow::anyhow!("no QEMU"));
            assert_eq!(report.finish(in_ci).is_err(), in_ci);
        }
    }

    #[test]
    fn only_the_usual_run_may_leave_a_test_for_later() {
        let mut report = report(&[("test a ... ignored (needs a thorough run)", true)]);
        assert!(report.entries.iter().all(|entry| entry.verdict != Verdict::Failed));
        report.require_every_test_to_run_somewhere(Depth::Thorough);
        assert!(report.finish(false).is_err());
    }
}
