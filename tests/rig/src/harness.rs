//! Runs each test in a process of its own, or skips it with the reason.
//!
//! Tests fork, drop privileges, count descriptors and install seccomp filters, none of which can
//! share a process. A crash is then just a failed test.

use std::process::ExitCode;

use libtest_mimic::{Arguments, Completion, Trial};
#[doc(hidden)]
pub use linkme;

use crate::{Need, os};

/// A test, as [`tests!`](crate::tests) registers it.
#[derive(Debug)]
pub struct Test {
    /// Its module path and name.
    pub path: &'static str,
    /// What the machine must offer.
    pub needs: &'static [Need],
    /// Panics to fail.
    pub run: fn(),
}

/// Every test of the program.
#[linkme::distributed_slice]
pub static TESTS: [Test];

/// Defines tests, each with an optional `#[needs(..)]` of [`Need`]s.
#[macro_export]
macro_rules! tests {
    ($($(#[doc = $doc:literal])* $(#[needs($($need:ident),+)])? fn $name:ident() $body:block)*) => {$(
        $(#[doc = $doc])*
        fn $name() $body

        const _: () = {
            #[$crate::harness::linkme::distributed_slice($crate::harness::TESTS)]
            #[linkme(crate = $crate::harness::linkme)]
            static TEST: $crate::harness::Test = $crate::harness::Test {
                path: concat!(module_path!(), "::", stringify!($name)),
                needs: &[$crate::Need::PerfEvents, $($($crate::Need::$need),+)?],
                run: $name,
            };
        };
    )*};
}

/// Runs the tests, with the command line of libtest. `--include-ignored` makes the run thorough.
pub fn main() -> ExitCode {
    // `cargo xtask test` runs them apart, as each user and in each guest.
    if std::env::var_os("BAREPERF_SKIP_KERNEL_TESTS").is_some() {
        return ExitCode::SUCCESS;
    }
    os::disable_huge_pages();
    let mut arguments = Arguments::from_args();
    // Forking is safe only while this is the one thread.
    arguments.test_threads = Some(1);
    let mut trials: Vec<Trial> = TESTS.iter().map(trial).collect();
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    if let Some(promised) = Need::promised() {
        trials.insert(
            0,
            Trial::test("the_guest_offers_what_it_declares", move || check_promises(&promised)),
        );
    }
    libtest_mimic::run(&arguments, trials).exit_code()
}

fn trial(test: &'static Test) -> Trial {
    let name = test.path.split_once("::").map_or(test.path, |(_, name)| name);
    Trial::ignorable_test(name, move || {
        if let Some(missing) = test.needs.iter().find(|need| !need.is_met()) {
            return Ok(Completion::ignored_with(format!("needs {}", missing.description())));
        }
        let (outcome, output) = os::captured(test.run);
        match outcome {
            os::Outcome::Exited(0) => Ok(Completion::Completed),
            outcome => Err(format!("{outcome:?}\n{output}").into()),
        }
    })
}

fn check_promises(promised: &[String]) -> Result<(), libtest_mimic::Failed> {
    let broken: Vec<&String> =
        promised.iter().filter(|name| !Need::named(name).is_some_and(Need::is_met)).collect();
    if broken.is_empty() { Ok(()) } else { Err(format!("this guest lacks {broken:?}").into()) }
}
