//! Profiles one function, by hand and with `bareperf-profile`.

use std::error::Error;
use std::hint::black_box;

use bareperf::{CpuScope, Event, PerCpuSampler, Sampling, current_pid};
use bareperf_profile::Profiler;

#[inline(never)]
fn spin() {
    let mut number = 0u64;
    while number < 60_000_000 {
        number = black_box(number) + 1;
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut sampler = PerCpuSampler::open(
        Event::CPU_CLOCK,
        CpuScope::process(current_pid()),
        &Sampling::frequency(999),
    )?;
    let profiler = Profiler::options().start()?;
    sampler.start()?;
    spin();
    sampler.stop()?;
    let profile = profiler.finish()?;

    let mut addresses = Vec::new();
    sampler.try_drain(|_, record| -> Result<(), bareperf::Error> {
        addresses.extend(record.sample()?.and_then(|sample| sample.ip()));
        Ok(())
    })?;
    println!(
        "{} samples by hand, and {} of {}",
        addresses.len(),
        profile.samples(),
        profile.event_name()
    );
    assert!(addresses.len() > 10);
    assert!(profile.functions().iter().take(2).any(|function| function.name.ends_with("::spin")));
    Ok(())
}
