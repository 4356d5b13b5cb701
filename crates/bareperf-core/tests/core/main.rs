//! Tests of the core, through its public API.

#[cfg(all(target_os = "linux", target_endian = "little"))]
mod abi;
mod count;
mod event;
mod page;
mod read_format;
mod record;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(0xba5e),
        failure_persistence: None,
        cases: 2000,
        ..Config::default()
    }
}

fn bytes(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_ne_bytes()).collect()
}
