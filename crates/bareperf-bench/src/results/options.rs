//! The flags that the harness and `bareperf compare` have in common.

use std::path::PathBuf;
use std::time::Duration;

use clap::ColorChoice;

use super::FEWEST_RUNS;
use super::limit::Limit;

const MOST_RUNS: u64 = 100_000;
const LONGEST: Duration = Duration::from_secs(24 * 3600);

#[derive(Debug, clap::Args)]
pub struct GateOptions {
    /// The events to count, as `perf stat -e` takes them. Without :k or :uk, an event counts user space alone
    #[arg(short, long = "event", value_name = "EVENTS")]
    pub(super) events: Vec<String>,
    /// Also show these metrics or formulas, such as ipc or 'ratio = cache-misses / instructions'
    #[arg(short = 'M', long = "metrics", value_name = "METRICS")]
    pub metrics: Vec<String>,
    /// Store the figures in this file, unless a limit fails
    #[arg(long, value_name = "FILE")]
    pub(super) save_baseline: Option<PathBuf>,
    /// Show the change from the figures in this file
    #[arg(long, value_name = "FILE")]
    pub(super) baseline: Option<PathBuf>,
    /// Exit with 3 if an event rises by over a share (instructions=1%) or an amount (page-faults=+5), is over a ceiling (time=2ms), or falls by over a share (ipc=-2%)
    #[arg(long = "limit", value_name = "EVENT=LIMIT")]
    pub(super) limits: Vec<Limit>,
    /// Do not fail a benchmark just because it is not in the baseline yet
    #[arg(long, requires = "baseline")]
    pub(super) allow_new: bool,
    /// Measure each in this many processes, from 7 to 100,000 [default: 7 for a benchmark]
    #[arg(long, value_name = "N", value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(FEWEST_RUNS as u64..=MOST_RUNS))]
    pub runs: Option<usize>,
    /// Measure each for about this long, such as 2 or 500ms [default: 0.2 seconds for a benchmark, 2 for a command]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub duration: Option<Duration>,
    /// What to print on standard output. With any but the first, the table for people goes to standard error
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Pretty)]
    pub(super) format: Format,
    /// When to use colour
    #[arg(long, value_name = "WHEN", ignore_case = true, default_value_t = ColorChoice::Auto)]
    pub(super) color: ColorChoice,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Format {
    /// A table for people
    #[value(alias = "terse")]
    Pretty,
    /// A table for a pull request
    Markdown,
    /// JSON for Bencher's adapter `json`
    Bencher,
    /// JSON for that action's tool `customSmallerIsBetter`
    GithubActionBenchmark,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let (digits, factor) = text
        .strip_suffix("ms")
        .map_or((text.strip_suffix('s').unwrap_or(text), 1.0), |digits| (digits, 1e-3));
    let duration = digits
        .parse()
        .ok()
        .and_then(|number: f64| Duration::try_from_secs_f64(number * factor).ok());
    duration
        .filter(|duration| *duration <= LONGEST)
        .ok_or("expected a number of seconds, up to a day")
}

impl GateOptions {
    pub(crate) fn needs_figures(&self) -> bool {
        self.save_baseline.is_some() || self.baseline.is_some() || !self.limits.is_empty()
    }
}
