//! `cargo xtask test`.

mod checks;
mod guests;
mod host;
mod misuse;
mod probes;
mod report;
mod shipping;
mod suite;

use anyhow::Result;

use crate::guest::{GUESTS, Guest};
use report::Report;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Part {
    /// Format, lints and docs
    Checks,
    /// The tests on this machine
    Host,
    /// The tests in QEMU
    Guests,
    /// Packaging and installing, with the oldest supported Rust. Runs only when named
    Shipping,
}

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Run just this part
    part: Option<Part>,
    /// Boot just this guest
    #[arg(long, value_parser = Guest::named)]
    on: Option<Guest>,
    /// Run just the kernel tests whose names contain this
    #[arg(long)]
    filter: Option<String>,
    /// Run every test in every guest as both users, and every lint for both architectures
    #[arg(long)]
    thorough: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let wants = |part: Part| {
        options.part.or(options.on.map(|_| Part::Guests)).is_none_or(|only| only == part)
    };
    let filter = options.filter.as_deref();
    // Two lanes, so that one builds while the other fetches, links or waits.
    let (mut report, mut beside) = (Report::default(), Report::default());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            if wants(Part::Checks) && filter.is_none() {
                checks::run(&mut beside, options.thorough);
            }
            if wants(Part::Host) && filter.is_none() {
                beside.part("host", host::run_unit_tests);
            }
            if options.part == Some(Part::Shipping) {
                shipping::run(&mut beside);
            }
        });
        if wants(Part::Host) {
            report.part("host", |report| host::run_kernel_tests(report, filter));
        }
        if wants(Part::Guests) {
            guests::run(
                &mut report,
                options.on.as_ref().map_or(&GUESTS, std::slice::from_ref),
                filter,
                !options.thorough && options.on.is_none() && filter.is_none(),
            );
        }
    });
    report.merge(beside);
    if options.part.is_none() && options.on.is_none() {
        report.require_every_test_to_run_somewhere();
    }
    report.finish(std::env::var("CI").is_ok_and(|ci| ci == "true"))
}
