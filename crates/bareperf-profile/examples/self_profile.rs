//! A program that profiles itself, and writes a flame graph to standard output.
//!
//! Build it with `--release --features flamegraph`.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::thread;

use bareperf_profile::{CallGraph, Profiler};

fn numbers(count: u64) -> impl Iterator<Item = u64> {
    (0..count).map(|number| number.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29))
}

#[inline(never)]
fn sort_numbers() {
    let mut list: Vec<u64> = numbers(8_000_000).collect();
    list.sort_unstable();
    black_box(list);
}

#[inline(never)]
fn count_remainders() {
    let mut counts = BTreeMap::<u64, u32>::new();
    for number in numbers(3_000_000) {
        *counts.entry(number % 50_000).or_default() += 1;
    }
    black_box(counts);
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let profiler = Profiler::options().call_graph(CallGraph::Unwound).start()?;
    let sorter = thread::Builder::new().name("sorter".into()).spawn(sort_numbers)?;
    count_remainders();
    sorter.join().map_err(|_| "the sorter panicked")?;
    let profile = profiler.finish()?;

    profile.write_flame_graph(std::io::stdout())?;
    for warning in profile.warnings() {
        eprintln!("warning: {warning}");
    }
    Ok(())
}
