//! The profiler, judged by `perf` and by an independent parser.

mod command;
mod flags;
mod library;
pub mod unwinding;

use std::collections::BTreeMap;
use std::fs::File;
use std::process::Command;

use bareperf::{Event, Rate};
use bareperf_profile::{Profile, ProfileOptions, Profiler};
use linux_perf_data::linux_perf_event_reader::EventRecord;
use linux_perf_data::{PerfFile, PerfFileReader, PerfFileRecord};

use crate::command::{bareperf, outcome};
use crate::workloads::with_workload;

fn every_fault() -> ProfileOptions {
    Profiler::options().event(Event::PAGE_FAULTS.user()).rate(Rate::Period(1)).ring_bytes(128 << 10)
}

fn folded(profile: &Profile) -> String {
    let mut text = Vec::new();
    profile.write_folded(&mut text).unwrap();
    String::from_utf8(text).unwrap()
}

/// The events of the stacks that have all these frames, in this order.
fn events_under(folded: &str, frames: &[&str]) -> u64 {
    let has_them = |stack: &str| {
        frames.iter().try_fold(stack, |rest, frame| Some(rest.split_once(frame)?.1)).is_some()
    };
    let lines = folded.lines().map(|line| line.rsplit_once(' ').unwrap());
    lines
        .filter(|(stack, _)| has_them(stack))
        .map(|(_, events)| events.parse::<u64>().unwrap())
        .sum()
}

fn record(arguments: &str, workload: &str) -> (i32, String, String) {
    outcome(with_workload(&mut bareperf(&format!("record {arguments}")), workload))
}

/// Moves this process to an empty directory, which lasts as long as the result.
fn in_empty_directory() -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    std::env::set_current_dir(&directory).unwrap();
    directory
}

struct Parsed {
    file: PerfFile,
    samples: u64,
    lost: u64,
    names: Vec<String>,
    paths: Vec<String>,
}

fn parse(path: &str) -> Parsed {
    let reader = std::io::BufReader::new(File::open(path).unwrap());
    let PerfFileReader { perf_file, mut record_iter } = PerfFileReader::parse_file(reader).unwrap();
    let mut parsed =
        Parsed { file: perf_file, samples: 0, lost: 0, names: Vec::new(), paths: Vec::new() };
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    while let Some(record) = record_iter.next_record(&mut parsed.file).unwrap() {
        let PerfFileRecord::EventRecord { record, .. } = record else { continue };
        match record.parse().unwrap() {
            EventRecord::Sample(_) => parsed.samples += 1,
            EventRecord::Lost(lost) => parsed.lost += lost.count,
            EventRecord::Comm(comm) => parsed.names.push(text(&comm.name.as_slice())),
            EventRecord::Mmap2(mapping) => parsed.paths.push(text(&mapping.path.as_slice())),
            _ => {}
        }
    }
    parsed
}

/// What `perf` prints, which must come with no warning.
fn perf(arguments: &str) -> String {
    let output = Command::new("perf").args(arguments.split(' ')).env("HOME", ".").output().unwrap();
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && complaints.is_empty(), "perf {arguments}: {complaints}");
    String::from_utf8(output.stdout).unwrap()
}

/// The events of each innermost frame.
fn folded_leaves(folded: &str) -> BTreeMap<String, f64> {
    let mut leaves = BTreeMap::new();
    for (stack, events) in folded.lines().map(|line| line.rsplit_once(' ').unwrap()) {
        // With debug information, inlined frames follow the function.
        let leaf = ["three_quarters", "one_quarter"].into_iter().find(|name| stack.contains(name));
        *leaves.entry(leaf.unwrap_or("other").to_owned()).or_default() +=
            events.parse::<f64>().unwrap();
    }
    leaves
}

#[track_caller]
fn assert_75_and_25(weights: impl IntoIterator<Item = (String, f64)>) {
    let weights: Vec<_> = weights.into_iter().collect();
    let sum = |part: &str| {
        weights
            .iter()
            .filter(|(name, _)| name.contains(part))
            .map(|(_, weight)| weight)
            .sum::<f64>()
    };
    let shares = ["three_quarters", "one_quarter"].map(|name| 100.0 * sum(name) / sum(""));
    assert!(
        (shares[0] - 75.0).abs() < 5.0 && (shares[1] - 25.0).abs() < 5.0,
        "{shares:?} in {weights:?}"
    );
}

/// By `perf report`, and by `perf script`.
#[track_caller]
fn assert_perf_finds_75_and_25() {
    let report = perf("report --stdio --no-children -g none --sort symbol");
    let rows = report
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split_once('%'));
    assert_75_and_25(rows.map(|(share, name)| (name.to_owned(), share.trim().parse().unwrap())));
    let script = perf("script -G -F period,ip,sym");
    let samples = script.lines().map(|line| line.trim().split_once(' ').unwrap());
    assert_75_and_25(samples.map(|(period, name)| (name.to_owned(), period.parse().unwrap())));
    assert!(perf("script").contains("three_quarters"));
}
