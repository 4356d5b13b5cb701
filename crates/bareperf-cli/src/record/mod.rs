//! `bareperf record`.

mod options;
mod output;
mod summary;

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use bareperf::ErrorKind;
use bareperf_profile::{ProfileError, Profiler, Subject};
use indicatif::{ProgressBar, ProgressFinish};
pub use options::Options;
use output::{Output, Stage};

use crate::counting::{DefinedProbes, Loss, Witness};
use crate::sys::Supervisor;
use crate::text::printable;
use crate::watched::{self, Watched};
use crate::{bad_input, streams, unless_reader_left};

/// How often to look whether the recording has failed.
const POLL: Duration = Duration::from_millis(100);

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
    let paths: Vec<&Path> = options.stack_outputs().chain([&*options.output]).collect();
    output::ensure_seekable(&options.output)?;
    output::ensure_distinct(&paths)?;
    // Opening a pipe can wait, so Ctrl-C must still work here.
    let create = |path: &Path| Output::create(path, &paths);
    let mut folded = options.folded.as_deref().map(create).transpose()?;
    let mut flame_graph = options.flamegraph.as_deref().map(create).transpose()?;
    // Before the profiler's thread starts, so that it takes no signal.
    let supervisor = Supervisor::new()?;
    let mut perf_data = Output::make_room(&options.output, &paths)?;

    let subject = options.subject();
    let profiler = Profiler::launch(&settings, &subject).map_err(refusal)?;
    perf_data.stage = Stage::Created;
    let mut witness = match subject {
        Subject::Machine(_) => None,
        _ => Witness::new(&watched::processes(options.pids(), options.tids())),
    };
    let mut command = watched::command(&options.command);
    if let Some(command) = &mut command
        && options.stack_outputs().any(streams::is_dash)
    {
        // Its output would spoil ours.
        command.stdout(std::io::stderr());
    }
    let mut watched = match Watched::start(command, options.pids(), options.tids(), supervisor) {
        Ok(watched) => watched,
        Err(status) => return Ok(status.into()),
    };
    perf_data.stage = Stage::Kept;
    let status = loop {
        match watched.wait(POLL)? {
            Some(ending) => break ending.status,
            None if options.command.is_empty() && profiler.has_ended() => break 0,
            None => {}
        }
        if let Some(witness) = &mut witness {
            witness.look();
        }
    };

    let spinner = spinner(options);
    let mut show = |step: String| spinner.set_message(printable(&step));
    let profiles = profiler.finish_each(&mut show).map_err(|error| perf_data.cut_short(&error))?;
    let mut report: String = profiles.iter().map(summary::format).collect();
    let profile = &profiles[0];
    if profiles.len() > 1 && options.stack_outputs().next().is_some() {
        let name = printable(profile.event_name());
        report += &format!("note: the stacks are those of the first event, {name}\n");
    }
    show("writing the stacks".into());
    if options.stack_outputs().any(streams::is_stream) {
        spinner.finish_and_clear();
    }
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
    spinner.finish_and_clear();
    if !options.quiet {
        unless_reader_left(std::io::stderr().write_all(report.as_bytes()).map_err(Into::into))?;
    }
    Ok(status.into())
}

/// It shows only on a terminal.
fn spinner(options: &Options) -> ProgressBar {
    if options.quiet {
        return ProgressBar::hidden();
    }
    let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(POLL);
    spinner
}
