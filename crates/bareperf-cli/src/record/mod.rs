//! `bareperf record`.

mod output;
mod summary;

use std::ffi::OsString;
use std::io::Write;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use bareperf::{ErrorKind, Pid, Rate};
use bareperf_profile::{ProfileError, ProfileOptions, Profiler};
use output::{Output, Stage};

use crate::catalog::TableOptions;
use crate::counting::{DefinedProbes, Loss, Witness};
use crate::sys::Supervisor;
use crate::watched::{Watched, process_of};
use crate::{bad_input, unless_reader_left};

/// How often to look whether the recording has failed.
const POLL: Duration = Duration::from_millis(100);

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true))]
pub struct Options {
    /// The event to sample [default: cycles, or failing that cpu-clock]
    #[arg(short, long)]
    event: Option<String>,
    /// Take about this many samples a second [default: 999]
    #[arg(short = 'F', long, value_name = "HZ")]
    freq: Option<NonZeroU64>,
    /// Take a sample every N events
    #[arg(short, long, value_name = "N", conflicts_with = "freq")]
    count: Option<NonZeroU64>,
    /// Record each sample's callers. --folded and --flamegraph imply this
    #[arg(short = 'g')]
    stacks: bool,
    /// Profile this running process, until it ends, or with a command until that does
    #[arg(short, long, value_parser = process_of, group = "what")]
    pid: Option<Pid>,
    /// The file for `perf report`
    #[arg(short, long, value_name = "FILE", default_value = "perf.data")]
    output: PathBuf,
    /// Also write folded stacks
    #[arg(long, value_name = "FILE")]
    folded: Option<PathBuf>,
    /// Also draw a flame graph, as SVG
    #[arg(long, value_name = "FILE")]
    flamegraph: Option<PathBuf>,
    /// Replace earlier files, instead of keeping each as FILE.old
    #[arg(long)]
    overwrite: bool,
    /// The size of each CPU's ring [default: 256]
    #[arg(long, value_name = "KIB")]
    ring_size: Option<u32>,
    #[command(flatten)]
    table: TableOptions,
    /// The command to run
    #[arg(trailing_var_arg = true, group = "what")]
    command: Vec<OsString>,
}

impl Options {
    fn for_profiler(&self, probes: &mut DefinedProbes) -> Result<ProfileOptions> {
        let wants_stacks = self.stacks || self.folded.is_some() || self.flamegraph.is_some();
        let mut options = Profiler::options().stacks(wants_stacks).perf_data(&self.output);
        let frequency = self.freq.map(|hertz| Rate::Frequency(hertz.get()));
        let mut rate = frequency.or(self.count.map(|events| Rate::Period(events.get())));
        if let Some(text) = &self.event {
            let [event] = &self.table.catalog()?.resolve(text)?[..] else {
                return Err(bad_input("that names several events, and a recording samples one"));
            };
            rate = event.period().map(|period| Rate::Period(period.get())).or(rate);
            let inheritable = probes.inheritable(std::slice::from_ref(event));
            options = options.event(&inheritable.map_err(|error| refusal(error.into()))?[0]);
        }
        if let Some(rate) = rate {
            options = options.rate(rate);
        }
        Ok(self
            .ring_size
            .into_iter()
            .fold(options, |options, kib| options.ring_bytes(kib as usize * 1024)))
    }
}

fn refusal(error: ProfileError) -> anyhow::Error {
    match &error {
        ProfileError::Sampling(why)
            if matches!(why.kind(), ErrorKind::InvalidInput | ErrorKind::NoSuchTarget) =>
        {
            bad_input(error)
        }
        ProfileError::Create { .. } => bad_input(error),
        _ => error.into(),
    }
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let mut probes = DefinedProbes::default();
    let settings = options.for_profiler(&mut probes)?;
    let paths: Vec<&Path> =
        [Some(&*options.output), options.folded.as_deref(), options.flamegraph.as_deref()]
            .into_iter()
            .flatten()
            .collect();
    output::ensure_distinct(&paths)?;
    // Opening a pipe can wait, so Ctrl-C must still work here.
    let create = |path: &Path| Output::create(path, &paths);
    let mut folded = options.folded.as_deref().map(create).transpose()?;
    let mut flame_graph = options.flamegraph.as_deref().map(create).transpose()?;
    // Before the profiler's thread starts, so that it takes no signal.
    let supervisor = Supervisor::new()?;
    let mut perf_data = Output::make_room(&options.output, &paths)?;

    let started = options.pid.map_or_else(|| settings.start_at_exec(), |pid| settings.attach(pid));
    let profiler = started.map_err(refusal)?;
    perf_data.stage = Stage::Created;
    let mut witness = Witness::new(options.pid.as_slice());
    let mut watched = match Watched::start(&options.command, options.pid.as_slice(), supervisor) {
        Ok(watched) => watched,
        Err(status) => return Ok(status.into()),
    };
    perf_data.stage = Stage::Kept;
    let status = loop {
        match watched.wait(POLL)? {
            Some(ending) => break ending.status,
            None if options.command.is_empty() && profiler.has_ended() => break 0,
            None => witness.iter_mut().for_each(Witness::look),
        }
    };

    let profile = profiler.finish().map_err(|error| perf_data.cut_short(&error))?;
    let mut report = summary::format(&profile);
    // A profile with no samples has a warning of its own.
    if let Some(Loss::Part(reason)) = witness.and_then(|mut witness| witness.loss(true)) {
        report += &format!("warning: {reason}\n");
    }
    report += &perf_data.finish(options.overwrite)?;
    if let Some((output, file)) = &mut folded {
        report += &output.fill(|| profile.write_folded(file), options.overwrite)?;
    }
    match &mut flame_graph {
        Some((output, _)) if profile.samples() == 0 => {
            report += &output.not_written("there are no samples to draw")
        }
        Some((output, file)) => {
            report += &output.fill(|| profile.write_flame_graph(file), options.overwrite)?
        }
        None => {}
    }
    unless_reader_left(std::io::stderr().write_all(report.as_bytes()).map_err(Into::into))?;
    Ok(status.into())
}
