//! The steps of the test.

use core::hint::black_box;
use core::time::Duration;

use bareperf_linux::{arch, process};

use super::PmuFault;
use crate::{Error, Event, Fence, ReadPath, Sampler, Sampling, Shape, Target, ThreadCounters};

pub(super) const INSTRUCTIONS: Event = Event::INSTRUCTIONS.user();
const TURNS: u32 = 10_000;
/// A register takes some tens of nanoseconds to read, and a trap about a microsecond.
const TRAP: Duration = Duration::from_nanos(300);

/// Returns the time of one read.
pub(super) fn run_all(found: &mut dyn FnMut(PmuFault)) -> Result<Duration, Error> {
    let counters = ThreadCounters::open([INSTRUCTIONS])?.fenced();
    // The difference between two lengths leaves out the cost of measuring.
    let [short] = least_for_loop(&counters, TURNS)?;
    let [long] = least_for_loop(&counters, 2 * TURNS)?;
    let expected = u64::from(TURNS) * arch::INSTRUCTIONS_PER_TURN;
    let counted = long.saturating_sub(short);
    // On some CPUs a read's own instructions overlap the loop's by a few.
    if counted.abs_diff(expected) > expected / 1000 {
        found(PmuFault::WrongInstructions { expected, counted });
    }

    let [before] = counters.read_raw()?;
    process::sleep(Duration::from_millis(1));
    let [after] = counters.read_raw()?;
    // A signal handler may have run meanwhile, but a lost register shows as billions.
    if after.wrapping_sub(before) > 1 << 30 {
        found(PmuFault::ChangedInSleep);
    }

    if !register_agrees_with_the_kernel(&counters)? {
        found(PmuFault::RegisterDisagrees);
    }
    let read_time = time_of_a_read(&counters);
    if counters.read_path() == ReadPath::UserSpace && read_time > TRAP {
        found(PmuFault::ReadsTrap);
    }
    drop(counters);

    for (event, fault) in
        [(Event::CYCLES, PmuFault::NoCycles), (Event::BRANCHES, PmuFault::NoBranches)]
    {
        if stays_at_zero(event.user()) {
            found(fault);
        }
    }
    if !takes_samples().unwrap_or(false) {
        found(PmuFault::NoSamples);
    }
    Ok(read_time)
}

#[inline(never)]
pub(super) fn count_loop<S: Shape, F: Fence>(
    counters: &ThreadCounters<S, F>,
    turns: u32,
) -> Result<S::Each<u64>, Error> {
    let region = counters.start()?;
    arch::run_known_loop(black_box(turns));
    region.stop()
}

/// An interrupt can only add.
pub(super) fn least_for_loop<S: Shape, F: Fence>(
    counters: &ThreadCounters<S, F>,
    turns: u32,
) -> Result<S::Each<u64>, Error> {
    let mut least = count_loop(counters, turns)?;
    for _ in 0..4 {
        let counts = count_loop(counters, turns)?;
        for (least, count) in least.as_mut().iter_mut().zip(counts.as_ref()) {
            *least = (*least).min(*count);
        }
    }
    Ok(least)
}

/// Alone, or on a second counter. An event that does not open misleads nobody.
fn stays_at_zero(event: Event) -> bool {
    let last_is_zero = |events: &[Event]| {
        let counts = ThreadCounters::open(events).and_then(|counters| count_loop(&counters, TURNS));
        counts.is_ok_and(|counts| counts.last() == Some(&0))
    };
    last_is_zero(&[event]) || last_is_zero(&[INSTRUCTIONS, event])
}

fn register_agrees_with_the_kernel<F: Fence>(
    counters: &ThreadCounters<crate::Fixed<1>, F>,
) -> Result<bool, Error> {
    let [before] = counters.read_by_system_call()?;
    let [between] = counters.read_raw()?;
    let [after] = counters.read_by_system_call()?;
    Ok((before..=after).contains(&between))
}

fn time_of_a_read<S: Shape, F: Fence>(counters: &ThreadCounters<S, F>) -> Duration {
    const READS: u32 = 100;
    let batch = |_| {
        let start = now();
        for _ in 0..READS {
            let _ = black_box(counters.read_raw());
        }
        now().saturating_sub(start) / READS
    };
    (0..5).map(batch).min().unwrap_or_default()
}

pub(super) fn now() -> Duration {
    process::clock_time(process::CLOCK_MONOTONIC)
}

fn takes_samples() -> Result<bool, Error> {
    let sampling = Sampling::period(100_000).ring_bytes(4096);
    let mut sampler = Sampler::open(INSTRUCTIONS, Target::calling_thread(), &sampling)?;
    sampler.start()?;
    arch::run_known_loop(500_000);
    sampler.stop()?;
    let mut batch = sampler.drain()?;
    Ok(batch.records().flatten().any(|record| matches!(record.sample(), Ok(Some(_)))))
}
