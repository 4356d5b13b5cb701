//! The command line, with what cargo and nextest pass to any harness.

use std::env;
use std::ffi::OsString;

use anyhow::Result;
use clap::Parser;

use crate::results::{GateOptions, bad_input};

/// For where flags cannot be passed, as under nextest, or would also reach other harnesses.
const MORE_FLAGS: &str = "BAREPERF_BENCH_FLAGS";

/// Benchmarks that count instructions and other events. Under `cargo bench`, the flags go after `--`, or into the variable
/// BAREPERF_BENCH_FLAGS.
#[derive(Debug, Parser)]
#[command(args_override_self = true)]
pub(super) struct Arguments {
    #[command(flatten)]
    pub(super) selection: Selection,
    /// Measure. `cargo bench` passes this; without it or a baseline, each benchmark runs once, as a test
    #[arg(long)]
    bench: bool,
    /// Run each benchmark once, as a test
    #[arg(long, conflicts_with_all = ["baseline", "save_baseline", "limits"])]
    test: bool,
    /// List the benchmarks
    #[arg(long)]
    pub(super) list: bool,
    #[command(flatten)]
    pub(super) gate: GateOptions,
    /// Count instructions by single-stepping, even if there is a PMU
    #[arg(long)]
    pub(super) single_step: bool,
    /// Single-step at most this many instructions of one iteration
    #[arg(long, value_name = "N", default_value_t = 250_000)]
    pub(super) step_limit: u64,
    /// Pass this environment variable on to the benchmarks
    #[arg(long = "env", value_name = "NAME")]
    pub(super) variables: Vec<OsString>,
    #[command(flatten)]
    _of_libtest: Ignored,
}

/// Which benchmarks to run.
#[derive(Clone, Debug, clap::Args)]
pub(crate) struct Selection {
    /// Run just the benchmarks whose names contain one of these
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// Leave out the benchmarks whose names contain this
    #[arg(long, value_name = "FILTER")]
    skip: Vec<String>,
    /// Filters must match whole names
    #[arg(long)]
    exact: bool,
    /// No benchmark is ever ignored, so this selects none.
    #[arg(long, hide = true)]
    ignored: bool,
}

/// Flags of libtest that change nothing here.
#[derive(Debug, clap::Args)]
struct Ignored {
    #[arg(long, hide = true, aliases = ["no-capture", "show-output", "include-ignored"])]
    nocapture: bool,
    #[arg(short, long, hide = true)]
    quiet: bool,
    #[arg(short = 'Z', long, hide = true, alias = "logfile")]
    test_threads: Option<String>,
}

impl Arguments {
    /// Exits after `--help`, or a mistake.
    pub(super) fn of_this_process() -> Result<Self> {
        let arguments = Self::parse();
        let Some(more) = env::var_os(MORE_FLAGS) else { return Ok(arguments) };
        if !arguments.measures() {
            if !arguments.list {
                eprintln!("note: {MORE_FLAGS} is left out, since this run only tests");
            }
            return Ok(arguments);
        }
        let more = shlex::split(&more.to_string_lossy())
            .ok_or_else(|| bad_input(format!("{MORE_FLAGS} has a quote that is not closed")))?;
        let mut words = Vec::from_iter(env::args_os());
        words.splice(1..1, more.into_iter().map(OsString::from));
        Ok(Self::parse_from(words))
    }

    /// A gate must not pass just because `--bench` is missing.
    pub(super) fn measures(&self) -> bool {
        self.bench && !self.test || self.gate.needs_figures()
    }
}

impl Selection {
    pub(super) fn includes(&self, name: &str) -> bool {
        let matches =
            |filter: &String| if self.exact { name == filter } else { name.contains(filter) };
        !self.ignored
            && (self.filters.is_empty() || self.filters.iter().any(matches))
            && !self.skip.iter().any(matches)
    }
}
