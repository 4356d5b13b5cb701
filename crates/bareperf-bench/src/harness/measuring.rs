//! Running workers for one benchmark, and gathering what they found.

use std::env;
use std::ffi::OsString;
use std::io::{BufReader, IsTerminal, Seek};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bareperf::metrics::Metrics;
use bareperf::{NamedEvent, Names};
use nix::unistd::Pid;

use super::arguments::Arguments;
use super::stepper::{self, Refusal};
use crate::results::text::{grouped, last_words, nanoseconds, tell};
use crate::results::{
    FEWEST_RUNS, Gate, Method, Pmu, Results, Series, Subject, count_the_same, steady,
};
use crate::suite::Listed;
use crate::worker::{Counting, Order, Plan, Reply};

const DURATION: Duration = Duration::from_millis(200);
/// What a benchmark needs to start, to find its package's files and programs, and to tell why it failed.
const KEPT_VARIABLES: [&str; 5] =
    ["CARGO_MANIFEST_DIR", "LD_LIBRARY_PATH", "PATH", "RUST_BACKTRACE", "TMPDIR"];
/// Stepping is slow, so it stops once this many runs have all agreed.
const AGREEING_STEPS: usize = 2;
/// Hardly any code takes longer for an instruction, unless the kernel or a string instruction does the work.
const SLOWEST_INSTRUCTION_NS: f64 = 2.0;
/// With more of the CPU time in other threads, the calling thread's counts would mislead.
const MOST_IN_OTHER_THREADS: f64 = 0.1;

pub(super) struct Measurer<'a> {
    events: &'a [NamedEvent],
    /// The event that is counted for one call, and not in batches.
    instructions: NamedEvent,
    metrics: &'a Metrics,
    pmu: Pmu,
    /// Why each event cannot be counted, if that is known beforehand.
    obstacles: Vec<Option<String>>,
    counting: Counting,
    plan: Plan,
    variables: Vec<(OsString, OsString)>,
    runs: usize,
    step_limit: u64,
}

/// What one benchmark's workers have found so far.
struct Runs {
    replies: Vec<Reply>,
    instructions: Result<Vec<f64>, String>,
    has_failed: bool,
}

impl<'a> Measurer<'a> {
    pub(super) fn new(
        arguments: &Arguments,
        gate: &'a Gate<'_>,
        metrics: &'a Metrics,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let events = gate.events();
        let instructions = Names::new().event("instructions:u")?;
        let is_user_instructions = |event: &NamedEvent| count_the_same(event, &instructions);
        let pmu = Pmu::tested_for(events, metrics, notes);
        let obstacles = Vec::from_iter(events.iter().map(|event| pmu.obstacle_to(event)));
        let counting = match &pmu {
            _ if !events.iter().any(is_user_instructions) => Counting::None,
            Pmu::Sound { interrupts } if !arguments.single_step => {
                // A raw event counts on one kind of core only.
                let interrupts = interrupts.filter(|_| instructions.other_cores().is_empty());
                interrupts.map_or(Counting::Counter, Counting::CounterLessInterrupts)
            }
            _ => Counting::Stepping,
        };
        if counting == Counting::Stepping {
            notes.push("instructions were counted exactly, by single-stepping".into());
        }
        if cfg!(debug_assertions) {
            notes.push("this build has debug assertions, and is probably not optimised".into());
        }
        notes.extend(steady::fix_addresses().err());

        let is_batched = |position: &usize| {
            !is_user_instructions(&events[*position]) && obstacles[*position].is_none()
        };
        let runs = arguments.gate.runs.unwrap_or(FEWEST_RUNS);
        let plan = Plan {
            events: gate.event_list().to_owned(),
            metrics: arguments.gate.metrics.join("\n"),
            counted: (0..events.len()).filter(is_batched).collect(),
            duration: arguments.gate.duration.unwrap_or(DURATION).div_f64(runs as f64),
        };
        let mut variables = Vec::new();
        for name in KEPT_VARIABLES.map(OsString::from).iter().chain(&arguments.variables) {
            // All are set, so that the environment is as long to search in every run.
            match env::var_os(name) {
                Some(value) => variables.push((name.clone(), value)),
                None => variables
                    .push((format!("BAREPERF_NO_{}", name.display()).into(), OsString::new())),
            }
        }
        Ok(Self {
            events,
            instructions,
            metrics,
            pmu,
            obstacles,
            counting,
            plan,
            variables,
            runs,
            step_limit: arguments.step_limit,
        })
    }

    /// The benchmarks take turns, so that each one's spread shows how the machine varied over all that time.
    pub(super) fn measure(&self, benchmarks: &[&Listed], results: &mut Results) {
        let shows_progress = std::io::stderr().is_terminal();
        let mut all = Vec::from_iter(benchmarks.iter().map(|_| Runs {
            replies: Vec::new(),
            instructions: Ok(Vec::new()),
            has_failed: false,
        }));
        for round in 1..=self.runs {
            for (benchmark, runs) in
                benchmarks.iter().zip(&mut all).filter(|(_, runs)| !runs.has_failed)
            {
                if shows_progress {
                    tell(format_args!(
                        "\x1b[Krun {round} of {}: {:.60}\r",
                        self.runs, benchmark.name
                    ));
                }
                if let Err(error) = self.run_again(benchmark, runs) {
                    results.failures.push(format!("{}: {error:#}", benchmark.name));
                    runs.has_failed = true;
                }
            }
        }
        if shows_progress {
            tell("\x1b[K");
        }
        for (benchmark, runs) in benchmarks.iter().zip(all).filter(|(_, runs)| !runs.has_failed) {
            let series = self.gather(&runs);
            results.subjects.push(Subject {
                name: benchmark.name.clone(),
                throughput: benchmark.throughput,
                under_shell: false,
                series,
            });
        }
    }

    fn run_again(&self, benchmark: &Listed, runs: &mut Runs) -> Result<()> {
        let counting = match (&runs.instructions, self.counting) {
            (Err(_), _) => Counting::None,
            // The first run shows how long stepping would take.
            (Ok(counts), Counting::Stepping) if runs.replies.is_empty() || agree(counts) => {
                Counting::None
            }
            (_, counting) => counting,
        };
        let time = runs.replies.iter().map(|reply| reply.nanoseconds).fold(f64::INFINITY, f64::min);
        let reply = self.run_worker(Order::new(&benchmark.name, counting), time)?;
        ensure!(
            reply.throughput == benchmark.throughput,
            "its size differs in the process that measures it; pass on the variable that sets it with --env NAME"
        );
        match (&reply.instructions, &mut runs.instructions) {
            (Ok(count), Ok(counts)) => counts.extend(count.map(|count| count as f64)),
            (Err(why), _) => runs.instructions = Err(why.clone()),
            (Ok(_), Err(_)) => {}
        }
        runs.replies.push(reply);
        Ok(())
    }

    fn gather(&self, Runs { replies, instructions, .. }: &Runs) -> Vec<Series> {
        let mut series =
            vec![Series::of_time(replies.iter().map(|reply| reply.nanoseconds).collect())];
        let elsewhere = replies.iter().map(|reply| reply.in_other_threads).fold(1.0, f64::min);
        for (position, event) in self.events.iter().enumerate() {
            let (method, values) =
                match self.plan.counted.iter().position(|counted| *counted == position) {
                    Some(place) => (
                        Method::Counter,
                        replies.iter().map(|reply| reply.counts[place].clone()).collect(),
                    ),
                    None if count_the_same(event, &self.instructions) => {
                        (self.method(), instructions.clone())
                    }
                    None => {
                        (Method::Counter, Err(self.obstacles[position].clone().unwrap_or_default()))
                    }
                };
            series.push(Series::of_event(event, method, values));
        }
        for (position, metric) in self.metrics.iter().enumerate() {
            let mut of_metric = Series::of_metric(metric);
            let mut obstacle = self.pmu.obstacle_to_metric(metric);
            if let (Some(why), Counting::Stepping) = (&mut obstacle, self.counting) {
                why.insert_str(0, "formulas cannot use single-stepped counts, and ");
            }
            for reply in replies {
                of_metric.add_figure(
                    obstacle.clone().map_or_else(|| reply.figures[position].clone(), Err),
                );
            }
            series.push(of_metric);
        }
        if elsewhere > MOST_IN_OTHER_THREADS {
            let percent = 100.0 * elsewhere;
            for counted in series[1..].iter_mut().filter(|series| series.values.is_ok()) {
                counted.values = Err(format!(
                    "other threads used {percent:.0}% of the CPU time, and only the calling thread is counted"
                ));
            }
        }
        series
    }

    fn method(&self) -> Method {
        match self.counting {
            Counting::Stepping => Method::SingleStep,
            Counting::CounterLessInterrupts(_) => Method::CounterLessInterrupts,
            Counting::Counter | Counting::None => Method::Counter,
        }
    }

    /// `time` is the nanoseconds that an iteration is known to take.
    fn run_worker(&self, order: Order, time: f64) -> Result<Reply> {
        let mut answer = steady::file_in_memory()?;
        // The program's own path would move the stack by its length.
        let mut command = Command::new("/proc/self/exe");
        // A benchmark that prints would do so many thousand times.
        let mut errors = steady::file_in_memory()?;
        command.stdin(answer.try_clone()?).stdout(Stdio::null()).stderr(errors.try_clone()?);
        let orders = [order.variable(), self.plan.variable()?]
            .map(|(name, value)| (name.into(), value.into()));
        steady::set_environment(&mut command, self.variables.iter().cloned().chain(orders));
        let mut worker = command.spawn().context("cannot start this program again")?;

        let mut stepped = None;
        let mut status = None;
        if order.counting == Counting::Stepping {
            // What takes that long is almost surely too much, so it gets only a short try.
            let is_slow = time > self.step_limit as f64 * SLOWEST_INSTRUCTION_NS;
            let limit = if is_slow { self.step_limit / 25 } else { self.step_limit };
            let outcome = stepper::count(Pid::from_raw(worker.id().cast_signed()), limit)?;
            status = outcome.ended;
            stepped = outcome
                .count
                .map(|count| count.map_err(|why| self.explain(why, is_slow.then_some(time))));
        }
        let status = match status {
            Some(status) => status,
            None => worker.wait()?,
        };
        ensure!(status.success(), "it failed, with {status}{}", last_words(&mut errors)?);
        answer.rewind()?;
        let mut reply: Reply = serde_json::from_reader(BufReader::new(answer))
            .ok()
            .context("it exited before it was measured")?;
        if let Some(stepped) = stepped {
            reply.instructions = stepped.map(Some);
        }
        Ok(reply)
    }

    fn explain(&self, refusal: Refusal, too_long: Option<f64>) -> String {
        let limit = grouped(&self.step_limit.to_string());
        let cause = match (refusal, too_long) {
            (Refusal::ExclusiveStore, _) => {
                return "an atomic loop of exclusive loads and stores never ends when single-stepped; \
                    build with -C target-feature=+lse, or use a machine with a PMU"
                    .into();
            }
            (Refusal::TooLong, Some(time)) => {
                format!(
                    "an iteration takes {}, too long for the {limit} instructions that are single-stepped",
                    nanoseconds(time)
                )
            }
            (Refusal::TooLong, None) => {
                format!(
                    "an iteration has more than the {limit} instructions that are single-stepped"
                )
            }
        };
        format!(
            "{cause}; use a smaller input, a higher --step-limit, a machine with a PMU, or Valgrind"
        )
    }
}

fn agree(counts: &[f64]) -> bool {
    counts.len() >= AGREEING_STEPS && counts.iter().all(|count| *count == counts[0])
}
