//! The flags of `bareperf record`.

use std::ffi::OsString;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bareperf::{Clock, CpuSet, Pid, Rate, Tid};
use bareperf_profile::{CallGraph, ProfileOptions, Profiler, Subject};

use super::refusal;
use crate::catalog::TableOptions;
use crate::counting::DefinedProbes;
use crate::sys::page_size;
use crate::watched::{process_of, thread_of};

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true))]
pub struct Options {
    /// The events to sample; may be repeated [default: cycles, or failing that cpu-clock]
    #[arg(short, long = "event", value_name = "EVENTS")]
    events: Vec<String>,
    /// Take about this many samples a second, or `max` [default: 999, or every hit of a tracepoint, breakpoint or probe]
    #[arg(short = 'F', long, value_name = "HZ", value_parser = frequency)]
    freq: Option<NonZeroU64>,
    /// Take a sample every N events
    #[arg(short, long, value_name = "N", conflicts_with = "freq")]
    count: Option<NonZeroU64>,
    /// Record each sample's callers by frame pointers. --folded and --flamegraph unwind them instead
    #[arg(short = 'g')]
    stacks: bool,
    /// Record them in this way: `fp`, or `dwarf` with the bytes of stack to copy, as in dwarf,16384
    #[arg(long, value_name = "METHOD", value_parser = call_graph)]
    call_graph: Option<Method>,
    /// Profile these running processes, until they end, or with a command until that does
    #[arg(short, long = "pid", value_name = "PID", value_delimiter = ',', value_parser = process_of, group = "what")]
    pids: Vec<Pid>,
    /// Profile just these threads
    #[arg(short, long = "tid", value_name = "TID", value_delimiter = ',', value_parser = thread_of, group = "what", conflicts_with = "pids")]
    tids: Vec<Tid>,
    /// Profile everything on every CPU
    #[arg(short, long, group = "what", conflicts_with_all = ["pids", "tids"])]
    all_cpus: bool,
    /// Profile everything on these CPUs, such as 0,2-3
    #[arg(short = 'C', long = "cpu", value_name = "CPUS", group = "what", conflicts_with_all = ["pids", "tids"])]
    cpus: Option<CpuSet>,
    /// The file for `perf report`
    #[arg(short, long, value_name = "FILE", default_value = "perf.data")]
    pub output: PathBuf,
    /// Also write folded stacks; `-` is standard output
    #[arg(long, value_name = "FILE")]
    pub folded: Option<PathBuf>,
    /// Also draw a flame graph, as SVG; `-` is standard output
    #[arg(long, value_name = "FILE")]
    pub flamegraph: Option<PathBuf>,
    /// Replace earlier files, instead of keeping each as FILE.old
    #[arg(long)]
    pub overwrite: bool,
    /// Print nothing but errors
    #[arg(short, long)]
    pub quiet: bool,
    /// The size of each CPU's ring [default: 256, or for unwinding up to 8192]
    #[arg(long, value_name = "KIB")]
    ring_size: Option<u32>,
    /// The same in pages, or with a unit, as in 512K or 16M
    #[arg(short, long, value_name = "PAGES", value_parser = ring_bytes, conflicts_with = "ring_size")]
    mmap_pages: Option<usize>,
    /// The clock of the timestamps: monotonic (the default), monotonic_raw, realtime, boottime or tai
    #[arg(short = 'k', long, value_name = "CLOCK", value_parser = clock)]
    clockid: Option<Clock>,
    #[command(flatten)]
    table: TableOptions,
    /// The command to run
    #[arg(trailing_var_arg = true, group = "what")]
    pub command: Vec<OsString>,
}

/// A value of --call-graph.
#[derive(Clone, Copy, Debug)]
enum Method {
    FramePointers,
    Dwarf { stack_bytes: u32 },
}

impl Options {
    pub fn for_profiler(&self, probes: &mut DefinedProbes) -> Result<ProfileOptions> {
        let wants_stacks = self.stack_outputs().next().is_some();
        let mut options = Profiler::options()
            .stacks(self.stacks || self.call_graph.is_some() || wants_stacks)
            .clock(self.clockid.unwrap_or_default())
            .perf_data(&self.output);
        match self.call_graph {
            Some(Method::Dwarf { stack_bytes }) => {
                options = options
                    .call_graph(CallGraph::Unwound)
                    .stack_bytes(stack_bytes)
                    .keep_stack_copies();
            }
            None if wants_stacks => options = options.call_graph(CallGraph::Unwound),
            None | Some(Method::FramePointers) => {}
        }
        if !self.events.is_empty() {
            let mut events = Vec::new();
            for event in &self.table.catalog()?.resolve(&self.events.join(","))? {
                let inheritable = probes.inheritable(std::slice::from_ref(event));
                events.extend(inheritable.map_err(|error| refusal(error.into()))?);
            }
            options = options.events(events);
        }
        if let Some(hertz) = self.freq {
            options = options.rate(Rate::Frequency(hertz.get()));
        } else if let Some(events) = self.count {
            options = options.rate(Rate::Period(events.get()));
        }
        if let Some(bytes) = self.mmap_pages.or(self.ring_size.map(|kib| kib as usize * 1024)) {
            options = options.ring_bytes(bytes);
        }
        Ok(options)
    }

    pub fn subject(&self) -> Subject {
        if self.all_cpus || self.cpus.is_some() {
            Subject::Machine(self.cpus.clone().map(Box::new))
        } else if !self.tids.is_empty() {
            let mut tids = self.tids.clone();
            tids.sort_unstable();
            tids.dedup();
            Subject::Threads(tids)
        } else if !self.pids.is_empty() {
            Subject::Processes(self.pids.clone())
        } else {
            Subject::Children
        }
    }

    pub fn pids(&self) -> &[Pid] {
        &self.pids
    }

    pub fn tids(&self) -> &[Tid] {
        &self.tids
    }

    pub fn stack_outputs(&self) -> impl Iterator<Item = &Path> {
        [self.folded.as_deref(), self.flamegraph.as_deref()].into_iter().flatten()
    }
}

fn frequency(text: &str) -> Result<NonZeroU64, String> {
    const LIMIT: &str = "/proc/sys/kernel/perf_event_max_sample_rate";
    if text.eq_ignore_ascii_case("max") {
        let limit = std::fs::read_to_string(LIMIT).map_err(|why| format!("{LIMIT}: {why}"))?;
        return frequency(limit.trim());
    }
    text.parse().map_err(|_| "expected a whole number above 0, or `max`".into())
}

fn call_graph(text: &str) -> Result<Method, &'static str> {
    const PERFS_DEFAULT: u32 = 8192;
    let text = text.to_ascii_lowercase();
    match text.split_once(',').unwrap_or((&text, "")) {
        ("fp", "") => Ok(Method::FramePointers),
        ("fp", _) => Err(
            "a depth is perf's, and bareperf does not have it; the limit is kernel.perf_event_max_stack",
        ),
        ("dwarf", "") => Ok(Method::Dwarf { stack_bytes: PERFS_DEFAULT }),
        ("dwarf", bytes) => match bytes.parse::<u32>() {
            Ok(bytes @ 1..=65528) => Ok(Method::Dwarf { stack_bytes: bytes }),
            _ => Err("the size must be from 1 to 65528 bytes"),
        },
        ("lbr", _) => Err("that method is perf's, and bareperf does not have it; use `dwarf`"),
        _ => Err("expected `fp`, `dwarf` or `dwarf,BYTES`"),
    }
}

fn ring_bytes(text: &str) -> Result<usize, &'static str> {
    const EXPECTED: &str = "expected a number of pages, or a size such as 512K or 16M";
    let digits = text.trim_end_matches(char::is_alphabetic);
    let unit = match text[digits.len()..].to_ascii_uppercase().as_str() {
        "" => page_size(),
        "B" => 1,
        "K" => 1 << 10,
        "M" => 1 << 20,
        "G" => 1 << 30,
        _ => return Err(EXPECTED),
    };
    digits
        .parse::<usize>()
        .ok()
        .filter(|count| *count != 0)
        .map(|count| count.saturating_mul(unit))
        .ok_or(EXPECTED)
}

/// By perf's names, or the kernel's numbers.
fn clock(text: &str) -> Result<Clock, &'static str> {
    match text.to_ascii_lowercase().trim_start_matches("clock_") {
        "monotonic" | "mono" | "1" => Ok(Clock::Monotonic),
        "monotonic_raw" | "raw" | "4" => Ok(Clock::MonotonicRaw),
        "realtime" | "real" | "0" => Ok(Clock::Realtime),
        "boottime" | "boot" | "7" => Ok(Clock::Boottime),
        "tai" | "11" => Ok(Clock::Tai),
        _ => Err("expected monotonic, monotonic_raw, realtime, boottime or tai"),
    }
}
