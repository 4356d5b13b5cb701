//! The flags of `bareperf stat`.

use std::ffi::OsString;
use std::num::NonZeroU32;
use std::os::fd::RawFd;
use std::path::PathBuf;
use std::time::Duration;

use crate::catalog::TableOptions;
use crate::counting::Scope;

const DEFAULT_EVENTS: &str =
    "context-switches,cpu-migrations,page-faults,cycles,instructions,branches,branch-misses";
/// What each -d adds, as in perf.
const DETAILED_EVENTS: [&str; 3] = [
    "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
    "L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses",
    "L1-dcache-prefetches,L1-dcache-prefetch-misses",
];

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true))]
#[command(group = clap::ArgGroup::new("machine").multiple(true))]
#[command(group = clap::ArgGroup::new("tasks"))]
pub struct Options {
    /// The events to count, as `perf stat -e` takes them, with duration_time, user_time and system_time
    #[arg(short, long = "event", value_name = "EVENTS")]
    events: Vec<String>,
    /// Metrics or groups by name, or formulas such as 'ratio = cache-misses / instructions'
    #[arg(short = 'M', long = "metrics", value_name = "METRICS")]
    metrics: Vec<String>,
    /// Tell what the core's time went to, and what to look at next. The same as -M topdown
    #[arg(long)]
    topdown: bool,
    /// Also count the data caches; twice, the instruction cache and TLBs; three times, prefetches
    #[arg(short, long, action = clap::ArgAction::Count)]
    detailed: u8,
    /// Run the command N times, and give the mean with its standard error
    #[arg(short, long, value_name = "N", requires = "command", conflicts_with = "interval_print")]
    pub repeat: Option<NonZeroU32>,
    /// Print the counts of every MS milliseconds
    #[arg(short = 'I', long, value_name = "MS")]
    interval_print: Option<NonZeroU32>,
    /// Stop after N of those intervals, and end the command
    #[arg(long, value_name = "N", requires = "interval_print")]
    pub interval_count: Option<NonZeroU32>,
    /// Leave out the first MS milliseconds
    #[arg(short = 'D', long, value_name = "MS", allow_negative_numbers = true, value_parser = delay)]
    delay: Option<u32>,
    /// Stop after counting for MS milliseconds, and end the command
    #[arg(long, value_name = "MS")]
    timeout: Option<NonZeroU32>,
    #[command(flatten)]
    pub scope: Scope,
    /// Print perf's columns, with SEP between them
    #[arg(short = 'x', long, value_name = "SEP", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub field_separator: Option<String>,
    /// Print a JSON object a line, with perf's keys
    #[arg(short, long, conflicts_with = "field_separator")]
    pub json: bool,
    /// Print numbers without separators
    #[arg(long)]
    pub no_big_num: bool,
    /// Print numbers with separators, which is the default
    #[arg(short = 'B', long, overrides_with = "no_big_num")]
    big_num: bool,
    /// Write the report to this file, not to standard error; `-` is standard output
    #[arg(short, long, value_name = "FILE", group = "destination")]
    pub output: Option<PathBuf>,
    /// Add to that file, instead of replacing what it holds
    #[arg(long, requires = "destination")]
    pub append: bool,
    /// Write the report to this open descriptor
    #[arg(long, value_name = "FD", group = "destination")]
    pub log_fd: Option<RawFd>,
    #[command(flatten)]
    pub table: TableOptions,
    /// The command to run
    #[arg(trailing_var_arg = true, group = "what")]
    pub command: Vec<OsString>,
}

impl Options {
    pub fn metric_lists(&self) -> Vec<String> {
        self.topdown
            .then(|| "topdown".into())
            .into_iter()
            .chain(self.metrics.iter().cloned())
            .collect()
    }

    /// Apart from those that the metrics need.
    pub fn event_list(&self) -> Vec<&str> {
        let clock = if self.scope.is_system_wide() { "cpu-clock" } else { "task-clock" };
        let mut lists = Vec::from_iter(self.events.iter().map(String::as_str));
        if lists.is_empty() && self.metric_lists().is_empty() {
            lists = vec![clock, DEFAULT_EVENTS];
        }
        lists.extend(DETAILED_EVENTS.iter().take(self.detailed.into()));
        lists
    }

    pub fn interval(&self) -> Option<Duration> {
        self.interval_print.map(|ms| Duration::from_millis(ms.get().into()))
    }

    pub fn delay(&self) -> Duration {
        Duration::from_millis(self.delay.unwrap_or(0).into())
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.timeout.map(|ms| Duration::from_millis(ms.get().into()))
    }

    /// Whether the scheduler's user and system time may be of other tasks or another time than the counts.
    pub fn may_split_cpu_time(&self) -> bool {
        let is_whole_run =
            self.interval_print.is_none() && self.delay.is_none() && self.timeout.is_none();
        let is_whole_command =
            self.scope.is_the_command() && !self.scope.no_inherit && is_whole_run;
        !is_whole_command && !self.scope.is_system_wide()
    }

    pub fn subject(&self) -> String {
        self.scope
            .name()
            .unwrap_or_else(|| format!("'{}'", self.command.join(" ".as_ref()).display()))
    }
}

fn delay(text: &str) -> Result<u32, &'static str> {
    if text == "-1" {
        return Err("that waits for perf's --control, which bareperf does not have");
    }
    text.parse().map_err(|_| "expected a whole number of milliseconds")
}
