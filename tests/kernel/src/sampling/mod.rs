//! Samplers and their rings.

mod bpf;
mod control;
mod fields;
mod overflow;
mod ring;
mod throttling;

use bareperf::record::{Record, Sample};
use bareperf::*;

use crate::support::ME;

pub fn sampler(event: impl AsEvent, sampling: Sampling) -> Sampler {
    let sampler = Sampler::open(event, ME, &sampling).unwrap();
    sampler.start().unwrap();
    sampler
}

fn records<T>(sampler: &mut Sampler, mut pick: impl FnMut(Record<'_>) -> Option<T>) -> Vec<T> {
    sampler.drain().unwrap().records().filter_map(|record| pick(record.unwrap())).collect()
}

pub fn samples<T>(sampler: &mut Sampler, mut pick: impl FnMut(Sample<'_>) -> T) -> Vec<T> {
    records(sampler, |record| record.sample().unwrap().map(&mut pick))
}

pub fn count_samples(sampler: &mut Sampler) -> u64 {
    samples(sampler, |_| ()).len() as u64
}
