//! Timing contenders in turns, so that a change in the machine's speed falls on all alike.

use std::fmt;
use std::hint::black_box;
use std::time::Instant;

use crate::allocations::charged;
use crate::{Role, report};

const ROUNDS: usize = 301;
const CALLS: u64 = 1000;

/// Runs what it is given, which returns how many things it did, and measures that.
pub type Stopwatch<'a> = &'a mut dyn FnMut(&mut dyn FnMut() -> u64);

/// One way to do a row's work.
pub struct Contender {
    role: Role,
    round: Box<dyn FnMut(Stopwatch<'_>)>,
}

impl Contender {
    /// Each round prepares, and then runs its work under the stopwatch.
    pub fn new(role: Role, round: impl FnMut(Stopwatch<'_>) + 'static) -> Self {
        Self { role, round: Box::new(round) }
    }

    /// The work is one call.
    pub fn calling<R>(role: Role, mut call: impl FnMut() -> R + 'static) -> Self {
        Self::new(role, move |stopwatch| stopwatch(&mut || repeat(&mut call)))
    }
}

/// Calls it many times, and returns how many.
pub fn repeat<R>(mut call: impl FnMut() -> R) -> u64 {
    for _ in 0..CALLS {
        _ = black_box(call());
    }
    CALLS
}

impl fmt::Debug for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.role.fmt(f)
    }
}

/// The middle one.
pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Reports each contender's median nanoseconds.
pub fn race(row: &str, contenders: &mut [Contender]) {
    let start = Instant::now();
    race_by(row, "ns", &|| start.elapsed().as_nanos() as u64, contenders);
}

pub(crate) fn race_by(
    row: &str,
    unit: &str,
    clock: &dyn Fn() -> u64,
    contenders: &mut [Contender],
) {
    let mut costs: Vec<Vec<f64>> = contenders.iter().map(|_| Vec::with_capacity(ROUNDS)).collect();
    for _ in 0..ROUNDS {
        for (Contender { role, round }, costs) in contenders.iter_mut().zip(&mut costs) {
            let mut run = || {
                round(&mut |work| {
                    let begin = clock();
                    let things = work();
                    let end = clock();
                    costs.push((end - begin) as f64 / things as f64);
                })
            };
            if *role == Role::Ours { charged(run) } else { run() }
        }
    }
    for (contender, costs) in contenders.iter().zip(costs) {
        report(row, contender.role, unit, median(costs));
    }
}
