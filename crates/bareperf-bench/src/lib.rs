//! A harness for `cargo bench` and nextest that counts instructions exactly, also with no PMU, and fails on a regression.
//!
//! Declare the benchmark in `Cargo.toml`:
//!
//! ```toml
//! [[bench]]
//! name = "sorting"
//! harness = false
//! ```
//!
//! Then write `benches/sorting.rs`:
//!
//! ```no_run
//! use std::hint::black_box;
//!
//! bareperf_bench::main(|suite| {
//!     suite.bench("parse").run(|| black_box("1234.5678").parse::<f64>());
//!     for len in [100, 1000] {
//!         let backwards = || Vec::from_iter((0..len).rev());
//!         suite.bench(format!("sort/{len}")).elements(len).run_with(backwards, |data| data.sort());
//!     }
//! });
//! ```
//!
//! Save a baseline, change the code, and check it. A regression exits with 3.
//!
//! ```sh
//! cargo bench --bench sorting -- --save-baseline baseline.json
//! cargo bench --bench sorting -- --baseline baseline.json --limit instructions=0.5%
//! ```
//!
//! `--help` lists the other flags.

#![forbid(unsafe_code)]

mod harness;
#[doc(hidden)]
pub mod results;
mod suite;
mod worker;

pub use suite::{Benchmark, Suite};

/// Runs the benchmarks that `define` adds to the suite, as the command line says, and then exits.
///
/// Each benchmark is measured in several fresh processes, in which `main` runs again up to this call, and `define` skips the
/// other benchmarks. So whatever else `define` does is done many times. Make costly input in a benchmark's set-up, or in a
/// [`LazyCell`](std::cell::LazyCell).
///
/// The exit status is 0 if all is well, 1 if a benchmark fails, 2 for a mistake in the flags or the baseline, and 3 if a
/// limit is exceeded or cannot be checked.
pub fn main<F: FnOnce(&mut Suite)>(define: F) -> ! {
    let status = match worker::Order::received() {
        Some(order) => worker::serve(order, define),
        None => {
            // The closure's type is named after the target, whatever the program's file is called.
            let target = std::any::type_name::<F>().split("::").next().unwrap_or_default();
            harness::run(target, define)
        }
    };
    std::process::exit(status.into())
}
