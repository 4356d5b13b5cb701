//! Whatever goes wrong, the result is the right count or a clear error, and nothing leaks.

mod load;
mod machine;
mod opening;

use bareperf::*;
use bareperf_rig::workload::*;

use crate::support::ME;

const FAULTS: Event = Event::PAGE_FAULTS.user();

/// Counts the faults of 100 fresh pages.
type Measure = Box<dyn FnMut() -> Result<u64, Error>>;
type Open = fn() -> Result<Measure, Error>;

fn around_the_pages(
    mut read: impl FnMut() -> Result<u64, Error> + 'static,
) -> Result<Measure, Error> {
    Ok(Box::new(move || {
        let before = read()?;
        touch_pages(100);
        Ok(read()? - before)
    }))
}

fn sampling() -> Sampling {
    Sampling::period(1).ring_bytes(16 << 10)
}

/// Every kind of handle, opened and started.
const HANDLES: [(&str, Open); 7] = [
    ("thread counters", || {
        let counters = ThreadCounters::open([FAULTS; 2])?;
        around_the_pages(move || Ok(counters.read_raw()?[1]))
    }),
    ("multiplexed counters", || {
        let counters = MultiplexedCounters::open([FAULTS; 2])?;
        around_the_pages(move || Ok(counters.read()?[1].value().exact().unwrap()))
    }),
    ("a counter", || {
        let counter = Counter::open(FAULTS, ME)?;
        counter.start()?;
        around_the_pages(move || counter.read_raw())
    }),
    ("a group on a process", || {
        let group = Group::open([FAULTS; 2], Target::process(current_pid()))?;
        group.start()?;
        around_the_pages(move || Ok(group.read_raw()?[1]))
    }),
    ("every CPU", || {
        let all = PerCpu::open([FAULTS; 2], CpuScope::target(ME))?;
        all.start()?;
        around_the_pages(move || Ok(all.read_total()?[1].value().exact().unwrap_or(0)))
    }),
    ("a sampler", || {
        let mut sampler = Sampler::open(FAULTS, ME, &sampling())?;
        sampler.start()?;
        let mut samples = 0;
        around_the_pages(move || {
            samples += sampler.drain()?.records().count() as u64;
            Ok(samples)
        })
    }),
    ("samplers on every CPU", || {
        let mut sampler = PerCpuSampler::open(FAULTS, CpuScope::target(ME), &sampling())?;
        sampler.start()?;
        let mut samples = 0;
        around_the_pages(move || {
            sampler.stop()?;
            sampler.drain(|_, _| samples += 1)?;
            sampler.start().map(|()| samples)
        })
    }),
];
