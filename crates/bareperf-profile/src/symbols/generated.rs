//! The names that a runtime gives to the code that it generates, in a perf map or a jitdump file.
//!
//! A runtime may put new code where old code was. A jitdump file tells when, and a map does not. An
//! address that may have held several functions while it was sampled is named after them all.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use std::time::Duration;

use bareperf_linux::process::CLOCK_MONOTONIC;

use super::{Found, Symbol};
use crate::code::Runtime;
use crate::procfs::ClockId;

const MOST_ALTERNATIVES: usize = 3;

/// A function that lay at an address, from a time if that is known.
#[derive(Clone, Debug)]
struct Occupant {
    name: Arc<str>,
    since: Option<Duration>,
}

/// For each of some addresses, all that lay there, the earliest first.
struct History<'a> {
    addresses: &'a [u64],
    occupants: Vec<Vec<Occupant>>,
}

impl History<'_> {
    fn add(&mut self, code: Range<u64>, occupant: impl FnOnce() -> Occupant) {
        let [first, end] = [code.start, code.end]
            .map(|limit| self.addresses.partition_point(|address| *address < limit));
        if first < end {
            let occupant = occupant();
            for occupants in &mut self.occupants[first..end] {
                occupants.push(occupant.clone());
            }
        }
    }
}

/// The addresses are in rising order.
pub(crate) fn look_up(runtime: &Runtime, addresses: &[u64], clock: ClockId) -> Found {
    let mut history = History { addresses, occupants: vec![Vec::new(); addresses.len()] };
    let map = runtime.read_map();
    for function in map.iter().flatten() {
        history.add(function.addresses.clone(), || Occupant {
            name: function.name.as_str().into(),
            since: None,
        });
    }
    if let Some(dump) = &runtime.dump {
        // It may end in the middle of a record.
        let _ = read_dump(dump, clock, &mut history);
    }
    let symbol = |(address, occupants): (&u64, &Vec<Occupant>)| Symbol {
        function: name_during(occupants, &runtime.sampled[address]),
        ..Symbol::default()
    };
    let symbols = addresses.iter().zip(&history.occupants).map(symbol).collect();
    let program = &runtime.program;
    let fault = map.err().unwrap_or("does not list all of it");
    let gap = format!(
        "{program} generates code, and its /tmp/perf-PID.map {fault}; {}",
        how_to_get_a_map(program)
    );
    Found { symbols, gap, ..Found::default() }
}

fn how_to_get_a_map(program: &str) -> &'static str {
    match program {
        _ if program.starts_with("node") => "run it with --perf-basic-prof",
        "java" => {
            "run it with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer"
        }
        "dotnet" => "run it with DOTNET_PerfMapEnabled=1",
        _ => "have it write that perf map, or a jitdump file",
    }
}

fn name_during(occupants: &[Occupant], sampled: &RangeInclusive<Duration>) -> Option<Arc<str>> {
    let came_by = |time: &Duration| {
        let is_in_time = |occupant: &Occupant| occupant.since.is_some_and(|since| since <= *time);
        occupants.iter().rposition(is_in_time)
    };
    // A runtime may log a function a moment after it starts to run.
    let first_dated = occupants.iter().position(|occupant| occupant.since.is_some());
    let possible = match first_dated {
        Some(first) => {
            let [start, end] = [sampled.start(), sampled.end()].map(came_by);
            &occupants[start.unwrap_or(first)..=end.unwrap_or(first)]
        }
        None => occupants,
    };
    let mut names: Vec<&str> = Vec::new();
    for occupant in possible {
        if !names.contains(&&*occupant.name) {
            if names.len() == MOST_ALTERNATIVES {
                names.push("others");
                break;
            }
            names.push(&occupant.name);
        }
    }
    (!names.is_empty()).then(|| names.join(" or ").into())
}

/// After a header, each record has its kind, its size and its time.
fn read_dump(file: &File, clock: ClockId, history: &mut History<'_>) -> Option<()> {
    const MAGIC: u32 = 0x4a69_5444;
    const LOAD: u32 = 0;
    const MOVE: u32 = 1;
    const HAS_THE_CPUS_CLOCK: u64 = 1;
    const LONGEST_NAME: u64 = 4096;
    let half = |bytes: &[u8], at: usize| Some(u32::from_ne_bytes(*bytes.get(at..)?.first_chunk()?));
    let word = |bytes: &[u8], at: usize| Some(u64::from_ne_bytes(*bytes.get(at..)?.first_chunk()?));
    let mut file = BufReader::new(file);
    // Gives the start of the next `len` bytes. The rest is code.
    let mut read = |len: u64| {
        let mut bytes = Vec::new();
        let mut part = file.by_ref().take(len);
        part.by_ref().take(LONGEST_NAME).read_to_end(&mut bytes).ok()?;
        io::copy(&mut part, &mut io::sink()).ok().map(|_| bytes)
    };

    let header = read(40).filter(|header| half(header, 0) == Some(MAGIC))?;
    let has_our_clock = word(&header, 32)? & HAS_THE_CPUS_CLOCK == 0 && clock.0 == CLOCK_MONOTONIC;
    read(u64::from(half(&header, 8)?).checked_sub(40)?)?;
    let mut names = HashMap::<u64, Arc<str>>::new();
    loop {
        let head = read(16)?;
        let body = read(u64::from(half(&head, 4)?).checked_sub(16)?)?;
        let (start, size, index) = match half(&head, 0)? {
            LOAD => {
                let name = body.get(40..)?.split(|byte| *byte == 0).next()?;
                names.insert(word(&body, 32)?, String::from_utf8_lossy(name).into());
                (word(&body, 16)?, word(&body, 24)?, word(&body, 32)?)
            }
            MOVE => (word(&body, 24)?, word(&body, 32)?, word(&body, 40)?),
            _ => continue,
        };
        let since = has_our_clock.then_some(Duration::from_nanos(word(&head, 8)?));
        if let Some(name) = names.get(&index) {
            history
                .add(start..start.saturating_add(size), || Occupant { name: name.clone(), since });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn with_no_times_a_reused_address_gets_every_name() {
        let occupants =
            ["a", "b", "a", "c", "d"].map(|name| Occupant { name: name.into(), since: None });
        let name = |count| name_during(&occupants[..count], &(Duration::ZERO..=Duration::MAX));
        let expected = [None, Some("a"), Some("a or b"), Some("a or b or c or others")];
        assert_eq!([0, 1, 3, 5].map(name), expected.map(|name| name.map(Arc::from)));
    }

    #[test]
    fn times_tell_which_function_an_address_held() {
        let second = Duration::from_secs;
        let occupants = [("a", 10), ("b", 20), ("c", 30)]
            .map(|(name, since)| Occupant { name: name.into(), since: Some(second(since)) });
        let during = |start, end| {
            name_during(&occupants, &(second(start)..=second(end))).unwrap().to_string()
        };
        assert_eq!(
            [during(9, 9), during(11, 19), during(21, 35), during(40, 50)],
            ["a", "a", "b or c", "c"]
        );
    }
}
