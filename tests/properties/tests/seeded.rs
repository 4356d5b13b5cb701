//! The fuzzer's properties on seeded input, and on its seeds, among which are its findings.

use std::cell::Cell;

use bareperf_properties::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};

fn holds(property: fn(&[u8]) -> bool, input: impl Strategy<Value = Vec<u8>>) {
    let config = Config {
        rng_seed: RngSeed::Fixed(0xba5e),
        failure_persistence: None,
        cases: 1000,
        ..Config::default()
    };
    let deep = Cell::new(0);
    let case = |input: Vec<u8>| {
        deep.set(deep.get() + u32::from(property(&input)));
        Ok(())
    };
    TestRunner::new(config).run(&input, case).unwrap();
    assert!(deep.get() >= 50, "only {} inputs were well-formed", deep.get());
}

/// Some bytes, and then words, most of them plausible as a length or a header.
fn words_after(bytes: usize) -> impl Strategy<Value = Vec<u8>> {
    let word = prop_oneof![4 => 0..4u64, 2 => (1..4u64).prop_map(|words| 9 | words << 51), 1 => any::<u64>()];
    let sparse = prop_oneof![Just(0), any::<u8>()];
    (vec(sparse, bytes), vec(word, 0..12)).prop_map(|(start, words)| {
        start.into_iter().chain(words.into_iter().flat_map(u64::to_ne_bytes)).collect()
    })
}

/// The seeds as they are, and then with pieces of each in the others.
fn holds_near_seeds(property: fn(&[u8]) -> bool, target: &str) {
    let files =
        std::fs::read_dir(format!("{}/../../fuzz/seeds/{target}", env!("CARGO_MANIFEST_DIR")))
            .unwrap();
    let mut seeds: Vec<_> =
        files.map(|file| std::fs::read(file.unwrap().path()).unwrap()).collect();
    seeds.sort();
    seeds.iter().for_each(|seed| _ = property(seed));
    let spliced = (any::<[Index; 4]>(), 0..4usize, 0..6usize).prop_map(
        move |([into, at, from, start], removed, added)| {
            let (into, from) = (into.get(&seeds), from.get(&seeds));
            let (at, start) = (at.index(into.len()), start.index(from.len()));
            into[..at]
                .iter()
                .chain(from[start..].iter().take(added))
                .chain(into[at..].iter().skip(removed))
                .copied()
                .collect()
        },
    );
    holds(property, spliced);
}

#[test]
fn reads() {
    holds(read_format, words_after(1));
}

#[test]
fn single_records() {
    holds(records, words_after(11));
}

#[test]
fn rings() {
    holds(ring_walk, words_after(2));
}

#[test]
fn rings_of_call_chains() {
    const IP_AND_CALLCHAIN: u8 = 0x21;
    // Some have a length that their number of frames does not fit.
    let sample = (0..4u64, prop_oneof![5 => Just(0), 1 => Just(1)]).prop_map(|(frames, excess)| {
        let words = 3 + frames + excess;
        [9 | words << 51, 0x1000, frames].into_iter().chain(3..words)
    });
    let ring = (any::<u8>(), vec(sample, 0..6)).prop_map(|(cut, samples)| {
        let words = samples.into_iter().flatten().flat_map(u64::to_ne_bytes);
        [IP_AND_CALLCHAIN, cut].into_iter().chain(words).collect()
    });
    holds(ring_walk, ring);
}

#[test]
fn pages() {
    holds(page_arithmetic, words_after(7));
}

#[test]
fn names() {
    holds_near_seeds(event_strings, "event_strings");
}

#[test]
fn metrics() {
    holds_near_seeds(formulas, "formulas");
}

#[test]
fn sysfs() {
    holds_near_seeds(sysfs_text, "sysfs_text");
}

#[test]
fn tables() {
    holds_near_seeds(vendor_tables, "vendor_tables");
}

#[test]
fn stored_figures() {
    holds_near_seeds(baselines, "baselines");
    holds_near_seeds(saved_counts, "saved_counts");
}

#[test]
fn variables() {
    holds_near_seeds(environment, "environment");
}
