//! Counting the instructions of one call, by a counter or under the harness's single-stepping.

use std::hint::black_box;

use anyhow::{Context, Result};
use bareperf::{Event, Fenced, Shape, ThreadCounters};
use nix::sys::ptrace;
use nix::sys::signal::{Signal, raise};

use super::{Counting, Routine};

/// Raised before and after each stretch that is to be stepped. Linux itself never sends it.
pub(crate) const MARKER: Signal = Signal::SIGSTKFLT;

pub(super) fn count(counting: Counting, routine: &mut dyn Routine) -> Result<Option<u64>> {
    let instructions = Event::INSTRUCTIONS.user();
    routine.prepare(1);
    match counting {
        Counting::None => Ok(None),
        Counting::Stepping => {
            ptrace::traceme().context(
                "single-stepping needs ptrace, which a debugger, seccomp or kernel.yama.ptrace_scope denies here",
            )?;
            // The first stretch pays for binding `raise`, and the harness drops it.
            for is_idle in [true, true, false] {
                stepped(routine, black_box(is_idle))?;
            }
            Ok(None)
        }
        Counting::Counter => by_counter(&ThreadCounters::open([instructions])?.fenced(), routine),
        Counting::CounterLessInterrupts(event) => {
            let interrupts = Event::raw(event.into()).user();
            by_counter(&ThreadCounters::open([instructions, interrupts])?.fenced(), routine)
        }
    }
}

#[inline(never)]
fn stepped(routine: &mut dyn Routine, is_idle: bool) -> nix::Result<()> {
    raise(MARKER)?;
    routine.run(is_idle);
    raise(MARKER)
}

fn by_counter<S: Shape>(
    counters: &ThreadCounters<S, Fenced>,
    routine: &mut dyn Routine,
) -> Result<Option<u64>> {
    // A read that an interrupt falls into takes longer.
    let mut overhead = u64::MAX;
    for _ in 0..5 {
        overhead = overhead.min(counted(counters, routine, black_box(true))?);
    }
    Ok(Some(counted(counters, routine, black_box(false))?.saturating_sub(overhead)))
}

/// The first event, less any other.
#[inline(never)]
fn counted<S: Shape>(
    counters: &ThreadCounters<S, Fenced>,
    routine: &mut dyn Routine,
    is_idle: bool,
) -> Result<u64> {
    let region = counters.start()?;
    routine.run(is_idle);
    let counts = region.stop()?;
    Ok(counts.as_ref().iter().copied().reduce(u64::saturating_sub).unwrap_or(0))
}
