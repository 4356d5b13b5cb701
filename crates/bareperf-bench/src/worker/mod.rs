//! A process that measures one benchmark once.
//!
//! What a call costs depends on the state of the heap and the stack. So that this is the same in every run, a worker is a fresh
//! process that does the same things in the same order until it has counted instructions, whatever the flags were. Only then
//! does it read the rest of its order, and do what depends on time.

mod batches;
mod instructions;
mod protocol;

use std::fs::File;
use std::os::fd::AsFd;

use anyhow::Result;
pub(crate) use instructions::MARKER;
pub(crate) use protocol::{Counting, Order, Plan, Reply};

use crate::Suite;
use crate::results::{FAILED, Throughput, report_error};
use crate::suite::Task;

/// The first call fills lazy statics, and the second finds the allocator as the first left it.
const WARM_UP_CALLS: usize = 2;

/// A benchmark's code.
pub(crate) trait Routine {
    /// Drops the old inputs, and makes one for each iteration.
    fn prepare(&mut self, iterations: usize);
    /// One iteration for each input. An idle one leaves out the work, and so shows the cost of measuring.
    fn run(&mut self, is_idle: bool);
}

/// Returns only if the benchmark is not there.
pub(crate) fn serve(order: Order, define: impl FnOnce(&mut Suite)) -> u8 {
    define(&mut Suite { task: Task::Measure(order) });
    eprintln!(
        "the benchmark is not defined in the process that is to measure it. If that depends on \
         an environment variable, pass it on with --env NAME"
    );
    FAILED
}

pub(crate) fn measure_and_exit(
    order: &Order,
    throughput: Option<Throughput>,
    routine: &mut dyn Routine,
) -> ! {
    let status =
        measure(order, throughput, routine).map_or_else(|error| report_error(&error), |()| 0);
    routine.prepare(0);
    std::process::exit(status.into())
}

fn measure(order: &Order, throughput: Option<Throughput>, routine: &mut dyn Routine) -> Result<()> {
    for _ in 0..WARM_UP_CALLS {
        routine.prepare(1);
        routine.run(false);
    }
    let instructions = instructions::count(order.counting, routine);
    let mut reply = batches::measure(&Plan::received()?, routine)?;
    reply.instructions = instructions.map_err(|why| format!("{why:#}"));
    reply.throughput = throughput;
    // Standard input is a file for this, which leaves the other two to the benchmark.
    let file = File::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    Ok(serde_json::to_writer(file, &reply)?)
}
