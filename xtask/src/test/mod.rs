//! `cargo xtask test`.

mod c;
mod checks;
mod guests;
mod host;
mod misuse;
mod preload;
mod probes;
mod report;
mod shipping;
mod suite;

use anyhow::Result;

use crate::guest::{GUESTS, Guest, Qemu};
use report::Report;
use suite::{Depth, Selection};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Part {
    /// The unit tests and the quicker kernel tests on this machine, for use after each change
    Quick,
    /// Format, lints and docs
    Checks,
    /// The tests on this machine
    Host,
    /// Just those of the C libraries on this machine
    C,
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
    /// Also run the slow tests, the x86 guests with a PMU, both users everywhere, and every lint
    #[arg(long)]
    thorough: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let wants = |part: Part| {
        options.part.or(options.on.map(|_| Part::Guests)).is_none_or(|only| only == part)
    };
    let filter = options.filter.as_deref();
    // Whoever names a guest or a test wants all of it.
    let is_thorough = options.thorough || options.on.is_some() || filter.is_some();
    let depth = if is_thorough { Depth::Thorough } else { Depth::Usual };
    let selection = Selection { depth, filter };
    // Two lanes, so that one builds while the other fetches, links or waits.
    let mut report = Report::default();
    let mut beside = Report::default();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            if wants(Part::Checks) && filter.is_none() {
                checks::run(&mut beside, depth);
            }
            if wants(Part::Host) && filter.is_none() {
                beside.part("host", |report| host::run_unit_tests(report, depth));
            }
            if (wants(Part::Host) || wants(Part::C)) && filter.is_none() {
                beside.part("host, C", |report| c::run(report, depth));
            }
            match options.part {
                Some(Part::Shipping) => shipping::run(&mut beside),
                Some(Part::Quick) if filter.is_none() => {
                    beside.part("host", |report| host::run_quick_unit_tests(report, depth));
                }
                _ => {}
            }
        });
        if options.part == Some(Part::Quick) {
            report.part("host", |report| host::run_quick_kernel_tests(report, filter));
        }
        if wants(Part::Host) {
            report.part("host", |report| host::run_kernel_tests(report, selection));
        }
        if wants(Part::Guests) {
            let is_wanted = |guest: &Guest| match options.on {
                Some(named) => guest.name == named.name,
                None => options.thorough || guest.qemu == Qemu::Packaged,
            };
            let guests: Vec<Guest> = GUESTS.into_iter().filter(is_wanted).collect();
            guests::run(&mut report, &guests, selection);
        }
    });
    report.merge(beside);
    if options.part.is_none() && options.on.is_none() && filter.is_none() {
        report.require_every_test_to_run_somewhere(depth);
    }
    report.finish(std::env::var("CI").is_ok_and(|ci| ci == "true"))
}
