//! What a user defines benchmarks with.

use std::hint::black_box;

use crate::results::Throughput;
use crate::worker::{self, Order, Routine};

/// The benchmarks of one program. [`main`](crate::main) lends it.
///
/// ```no_run
/// bareperf_bench::main(|suite| {
///     suite.bench("parse").run(|| std::hint::black_box("12.5").parse::<f64>());
/// })
/// ```
#[derive(Debug)]
pub struct Suite {
    pub(crate) task: Task,
}

/// What this process does with each benchmark.
#[derive(Debug)]
pub(crate) enum Task {
    List(Vec<Listed>),
    /// Runs once each that the function wants, as a test.
    Try(crate::harness::Trials),
    /// Measures one, and exits.
    Measure(Order),
}

#[derive(Debug)]
pub(crate) struct Listed {
    pub(crate) name: String,
    pub(crate) throughput: Option<Throughput>,
}

/// A benchmark that has its name, and waits for its code.
///
/// ```no_run
/// # bareperf_bench::main(|suite| {
/// let reversed = || Vec::from_iter((0..1000).rev());
/// suite.bench("sort").elements(1000).run_with(reversed, |data| data.sort_unstable());
/// # })
/// ```
#[derive(Debug)]
#[must_use = "a benchmark does nothing until `run` or `run_with` is called"]
pub struct Benchmark<'a> {
    suite: &'a mut Suite,
    about: Listed,
}

impl Suite {
    /// Begins a benchmark. Its name must differ from all others, so put any parameter in it, as in `format!("sort/{len}")`.
    pub fn bench(&mut self, name: impl Into<String>) -> Benchmark<'_> {
        Benchmark { suite: self, about: Listed { name: name.into(), throughput: None } }
    }
}

impl Benchmark<'_> {
    /// Each iteration handles this many bytes. The results then also show bytes a second.
    pub fn bytes(mut self, bytes: u64) -> Self {
        self.about.throughput = Some(Throughput::Bytes(bytes));
        self
    }

    /// Each iteration handles this many elements. The results then also show elements a second.
    pub fn elements(mut self, elements: u64) -> Self {
        self.about.throughput = Some(Throughput::Elements(elements));
        self
    }

    /// Measures `work`. What it returns is kept from the optimiser, and dropping that counts too. Pass constant inputs
    /// through [`black_box`].
    pub fn run<R>(self, mut work: impl FnMut() -> R) {
        self.run_with(
            || (),
            #[inline(always)]
            move |()| work(),
        );
    }

    /// Measures `work` on a fresh input from `set_up` in each iteration. Making and dropping the input are not counted.
    pub fn run_with<I, R>(self, set_up: impl FnMut() -> I, work: impl FnMut(&mut I) -> R) {
        let mut routine = Closures { set_up, work, inputs: Vec::new() };
        match &mut self.suite.task {
            Task::List(all) => all.push(self.about),
            Task::Try(trials) => trials.run(&self.about.name, &mut routine),
            Task::Measure(order) if order.is_for(&self.about.name) => {
                worker::measure_and_exit(order, self.about.throughput, &mut routine)
            }
            Task::Measure(_) => {}
        }
    }
}

struct Closures<S, W, I> {
    set_up: S,
    work: W,
    inputs: Vec<I>,
}

impl<S: FnMut() -> I, W: FnMut(&mut I) -> R, I, R> Routine for Closures<S, W, I> {
    fn prepare(&mut self, iterations: usize) {
        self.inputs.clear();
        self.inputs.extend(std::iter::repeat_with(&mut self.set_up).take(iterations));
    }

    // An idle run takes the very same instructions but for the work's own, so their difference is exact.
    #[inline(never)]
    fn run(&mut self, is_idle: bool) {
        let steps: [fn(&mut W, &mut I); 2] = [
            |work, input| {
                let result = work(input);
                if size_of::<R>() != 0 {
                    black_box(result);
                }
            },
            |_, _| (),
        ];
        let step = black_box(steps)[usize::from(is_idle)];
        for input in &mut self.inputs {
            step(&mut self.work, input);
        }
    }
}
