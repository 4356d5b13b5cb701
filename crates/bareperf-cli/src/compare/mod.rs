//! `bareperf compare`.

mod contender;
mod words;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use bareperf::__private::Shuffler;
use bareperf_bench::results::{FEWEST_RUNS, Gate, GateOptions, Kind, Pmu, Results, steady};
use contender::{Contender, Ending};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::catalog::TableOptions;
use crate::sys::Supervisor;
use crate::text::tell;
use crate::watched::KILLED;

const DEFAULT_EVENTS: &str =
    "task-clock,cycles,instructions,branch-misses,cache-misses,page-faults";
const DURATION: Duration = Duration::from_secs(2);
/// More would hardly narrow an interval.
const MOST_UNASKED_RUNS: usize = 2000;
/// The progress bar's steps.
const WHOLE: f64 = 1000.0;

#[derive(Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    gate: GateOptions,
    #[command(flatten)]
    table: TableOptions,
    /// The commands, each in quotes. With no baseline, the others are compared with the first
    #[arg(required = true, value_name = "COMMAND")]
    commands: Vec<String>,
}

impl Options {
    /// From 0 to 1.
    fn progress(&self, rounds: usize, elapsed: Duration) -> f64 {
        let of = |runs: usize| rounds as f64 / runs as f64;
        let by_time = |duration: Duration| {
            elapsed.as_secs_f64() / (duration.as_secs_f64() * self.commands.len() as f64)
        };
        match (self.gate.runs, self.gate.duration) {
            (Some(runs), None) => of(runs),
            (Some(runs), Some(duration)) => of(runs).min(by_time(duration)),
            (None, duration) => of(FEWEST_RUNS)
                .min(by_time(duration.unwrap_or(DURATION)).max(of(MOST_UNASKED_RUNS))),
        }
    }
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let catalog = options.table.catalog()?;
    let kind = Kind::Commands(options.commands.len());
    let plan = catalog.plan(&options.gate.metrics, false)?;
    let gate = Gate::new(&options.gate, kind, DEFAULT_EVENTS, plan.metrics(), &|text: &str| {
        catalog.resolve(text)
    })?;
    let mut notes = Vec::new();
    let pmu = Pmu::tested_for(gate.events(), plan.metrics(), &mut notes);
    let mut contenders = Contender::all(&options.commands, gate.events(), &plan, &pmu, &mut notes)?;
    notes.extend(steady::fix_addresses().err());

    if let Ending::Interrupted(signal) = take_turns(options, &mut contenders)? {
        tell("bareperf: interrupted; nothing was compared or saved\n");
        return Ok((KILLED + signal as u8).into());
    }
    let subjects = Vec::from_iter(contenders.into_iter().map(Contender::into_subject));
    let known = subjects.iter().map(|subject| subject.name.clone()).collect();
    Ok(gate.conclude(Results { known, subjects, failures: Vec::new(), notes })?.into())
}

fn take_turns(options: &Options, contenders: &mut [Contender<'_>]) -> Result<Ending> {
    let supervisor = Supervisor::new()?;
    let style = ProgressStyle::with_template("{bar:40} {percent:>3}%  {msg}")?;
    let bar =
        ProgressBar::new(WHOLE as u64).with_style(style).with_finish(ProgressFinish::AndClear);
    bar.set_message("warming up");
    let mut order = Vec::from_iter(0..contenders.len());
    let mut shuffler = Shuffler::new();
    let mut start = Instant::now();
    // Round 0 fills the caches, and does not count.
    for round in 0.. {
        shuffler.shuffle(&mut order);
        for turn in &order {
            if let interrupted @ Ending::Interrupted(_) =
                contenders[*turn].run(supervisor, round != 0)?
            {
                return Ok(interrupted);
            }
        }
        if round == 0 {
            start = Instant::now();
        }
        let progress = options.progress(round, start.elapsed());
        if progress >= 1.0 {
            break;
        }
        bar.set_position((progress * WHOLE) as u64);
        bar.set_message(format!("run {}", round + 1));
    }
    Ok(Ending::Finished)
}
