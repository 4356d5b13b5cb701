//! Measuring time and events over batches of iterations.

use std::time::{Duration, Instant};

use anyhow::Result;
use bareperf::__private::{Median, plan_for_this_machine};
use bareperf::metrics::__private::{Amount, Plan as MetricPlan};
use bareperf::{Error, MAX_EVENTS, NamedEvent, Names, Status, ThreadCounters, Unit};
use nix::time::{ClockId, clock_gettime};

use super::{Plan, Reply, Routine};
use crate::results::value_of;

/// Long enough to hide the cost of reading, and short enough that most batches meet no interrupt, and that their inputs
/// stay in the cache.
const BATCH: Duration = Duration::from_micros(100);
const LARGEST_BATCH: usize = 1 << 20;
const MOST_BATCHES: u128 = 100_000;

/// Events that fit on the PMU together, so that none is multiplexed. They go by their places in the reply.
type Pass = Vec<usize>;

/// Nanoseconds, and then each event's count.
type Reading = [u64; 1 + MAX_EVENTS];

pub(super) fn measure(plan: &Plan, routine: &mut dyn Routine) -> Result<Reply> {
    let mut events = Vec::<NamedEvent>::new();
    if !plan.counted.is_empty() {
        let list = Names::new().list(&plan.events)?;
        events.extend(plan.counted.iter().map(|position| list[*position].clone().in_user_space()));
    }
    let mut counts = vec![Ok(0.0); events.len()];
    let mut passes = plan_passes(&events, &mut counts);
    // Each group that the metrics need is a pass too.
    let shown = events.len();
    let for_metrics = if plan.metrics.is_empty() {
        MetricPlan::EMPTY
    } else {
        plan_for_this_machine(plan.metrics.parse()?)?
    };
    for group in for_metrics.events().chunk_by(|_, next| next.joins_group()) {
        passes.push((events.len()..events.len() + group.len()).collect());
        events.extend(group.iter().map(|event| event.clone().in_user_space()));
    }
    counts.resize(events.len(), Ok(0.0));
    let iterations = size_of_a_batch(routine);
    let duration = plan.duration / passes.len() as u32;
    let cpu_time_before = cpu_times()?;
    let mut times = Vec::new();
    for pass in passes {
        let counted = open(&events, &pass)
            .and_then(|counters| repeat_batches(counters.as_ref(), routine, iterations, duration));
        let mut series = match counted {
            Ok(series) => series,
            Err(error) => {
                for event in &pass {
                    counts[*event] = Err(error.reason().to_string());
                }
                repeat_batches(None, routine, iterations, duration)?
            }
        };
        times.append(&mut series[0]);
        for (event, values) in pass.into_iter().zip(&mut series[1..]) {
            counts[event] = Ok(typical(&events[event], values));
        }
    }
    let [all_before, own_before] = cpu_time_before;
    let [all, own] = cpu_times()?;
    let in_other_threads = 1.0 - (own - own_before) / (all - all_before).max(f64::MIN_POSITIVE);
    let nanoseconds = median(&mut times).max(0.0);
    let of_metrics = counts.split_off(shown);
    let amount = |position: usize| match &of_metrics[position] {
        Ok(count) => Amount { number: Ok(*count), status: Status::Exact },
        Err(why) => Amount::missing(Status::NotCounted, Some(why)),
    };
    let time = Some((nanoseconds, Status::Exact));
    let figures = for_metrics
        .metrics()
        .iter()
        .map(|metric| {
            value_of(&for_metrics.evaluate_mean(metric, time, iterations as f64, &amount))
        })
        .collect();
    Ok(Reply {
        instructions: Ok(None),
        nanoseconds,
        counts,
        figures,
        in_other_threads,
        throughput: None,
    })
}

fn open(events: &[NamedEvent], pass: &[usize]) -> Result<Option<ThreadCounters>, Error> {
    let chosen = Vec::from_iter(pass.iter().map(|event| &events[*event]));
    (!chosen.is_empty()).then(|| ThreadCounters::open(chosen)).transpose()
}

/// There is always one pass, for the time. An event that does not open even alone gets its reason in `counts`.
fn plan_passes(events: &[NamedEvent], counts: &mut [Result<f64, String>]) -> Vec<Pass> {
    let mut passes = Vec::<Pass>::new();
    for (event, count) in counts.iter_mut().enumerate() {
        let has_room = |pass: &&mut Pass| open(events, &[pass, &[event][..]].concat()).is_ok();
        if let Some(pass) = passes.iter_mut().find(has_room) {
            pass.push(event);
        } else if let Err(error) = open(events, &[event]) {
            *count = Err(error.reason().to_string());
        } else {
            passes.push(vec![event]);
        }
    }
    if passes.is_empty() {
        passes.push(Pass::new());
    }
    passes
}

/// Set-up is timed too, which bounds the memory that the inputs take.
fn size_of_a_batch(routine: &mut dyn Routine) -> usize {
    let mut is_long_enough = |iterations: usize| {
        let start = Instant::now();
        routine.prepare(iterations);
        routine.run(false);
        start.elapsed() >= BATCH
    };
    let mut iterations = 1;
    // Asked twice, since one interrupt can make a short batch look long.
    while iterations < LARGEST_BATCH && !(is_long_enough(iterations) && is_long_enough(iterations))
    {
        iterations *= 2;
    }
    iterations
}

/// For each part of a [`Reading`], what one iteration cost in each batch.
fn repeat_batches(
    counters: Option<&ThreadCounters>,
    routine: &mut dyn Routine,
    iterations: usize,
    duration: Duration,
) -> Result<Vec<Vec<f64>>, Error> {
    // If we allocated between batches, the benchmark's own allocations would move to fresh pages.
    let most = (2 * duration.as_nanos() / BATCH.as_nanos()).clamp(1, MOST_BATCHES) as usize;
    let mut readings = Vec::<[Reading; 2]>::with_capacity(most);
    let start = Instant::now();
    // Unless it is slow, one batch runs uncounted, to touch the pages that it has moved to since.
    routine.prepare(iterations);
    if iterations > 1 {
        routine.run(false);
        routine.prepare(iterations);
    }
    loop {
        readings
            .push([read_batch(counters, routine, true)?, read_batch(counters, routine, false)?]);
        if readings.len() == most || start.elapsed() >= duration {
            break;
        }
        routine.prepare(iterations);
    }
    let series = |part: usize| {
        let overhead =
            median(&mut Vec::from_iter(readings.iter().map(|[idle, _]| idle[part] as f64)));
        readings
            .iter()
            .map(|[_, busy]| (busy[part] as f64 - overhead) / iterations as f64)
            .collect()
    };
    Ok((0..=counters.map_or(0, |counters| counters.events().len())).map(series).collect())
}

#[inline(never)]
fn read_batch(
    counters: Option<&ThreadCounters>,
    routine: &mut dyn Routine,
    is_idle: bool,
) -> Result<Reading, Error> {
    let mut reading = [0; _];
    let region = counters.map(ThreadCounters::start).transpose()?;
    let start = Instant::now();
    routine.run(is_idle);
    reading[0] = start.elapsed().as_nanos() as u64;
    if let Some(region) = region {
        let counts = region.stop()?;
        reading[1..=counts.len()].copy_from_slice(&counts);
    }
    Ok(reading)
}

/// Noise adds to times and hardware events, which the median leaves out. It would also leave out a page fault that comes
/// only now and then, so what the kernel counts exactly gets the mean.
fn typical(event: &NamedEvent, values: &mut [f64]) -> f64 {
    let event = event.event();
    let is_exact = event.unit() != Unit::NANOSECONDS && !event.is_counted_by_hardware();
    let value =
        if is_exact { values.iter().sum::<f64>() / values.len() as f64 } else { median(values) };
    value.max(0.0) * event.scale()
}

fn median(values: &mut [f64]) -> f64 {
    Median::of(values).map_or(0.0, |median| median.value)
}

/// The seconds of the process, and of this thread.
fn cpu_times() -> nix::Result<[f64; 2]> {
    let seconds =
        |clock: ClockId| clock_gettime(clock).map(|time| Duration::from(time).as_secs_f64());
    Ok([seconds(ClockId::CLOCK_PROCESS_CPUTIME_ID)?, seconds(ClockId::CLOCK_THREAD_CPUTIME_ID)?])
}
