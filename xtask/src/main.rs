//! `cargo xtask`: tests and measurements, on the host and in QEMU guests.

mod allocators;
mod api;
mod arch;
mod bench;
mod build;
mod c;
mod fuzz;
mod gate;
mod guest;
mod provision;
mod shell;
mod test;

use anyhow::Result;
use clap::{Parser, Subcommand};

#[derive(Debug, Parser)]
#[command(bin_name = "cargo xtask", about)]
struct Arguments {
    #[command(subcommand)]
    task: Task,
}

#[derive(Debug, Subcommand)]
enum Task {
    /// Check the format, lints and docs, then run the tests on the host and in every guest
    Test(test::Options),
    /// Run an example in a guest that has a PMU
    Guest(guest::example::Options),
    /// Measure each read, probe and drain, beside its floor and its peers
    Bench(bench::Options),
    /// Hold some instruction counts to their baseline, with the benchmark harness
    Gate(gate::Options),
    /// Build and install the libraries and the header for C and C++
    C(c::Options),
    /// Compare glibc, jemalloc and mimalloc on a program
    Allocators(allocators::Options),
    /// Fuzz the decoders and parsers
    Fuzz(fuzz::Options),
    /// Record the public API in api/
    Api(api::Options),
}

fn main() -> Result<()> {
    match Arguments::parse().task {
        Task::Test(options) => test::run(&options),
        Task::Guest(options) => guest::example::run(&options),
        Task::Bench(options) => bench::run(&options),
        Task::Gate(options) => gate::run(&options),
        Task::C(options) => c::run(&options),
        Task::Allocators(options) => allocators::run(&options),
        Task::Fuzz(options) => fuzz::run(&options),
        Task::Api(options) => api::write(&options),
    }
}
