//! The peers' drains. `perf-event` has none.

use std::os::fd::AsRawFd;

use bareperf_figures::Result;
use bareperf_figures::drain::{FRAMES, RING_BYTES, Ring, checked, fault};
use bareperf_figures::timing::Contender;
use perf_event_open::config::{CallChain, SampleOn};
use perf_event_open::sample::record::{Record, sample};
use perf_event_two::{SampleFlag, data};

use crate::reads::{open_faults, options, second_faults};
use crate::{OPEN, SECOND};

pub fn contenders(chains: bool) -> Result<Vec<Contender>> {
    Ok(vec![second(chains)?, open(chains)?])
}

fn add<'a>(
    (sum, samples): (u64, u64),
    fields: [Option<u64>; 4],
    frames: impl Iterator<Item = &'a u64>,
) -> (u64, u64) {
    (fields.into_iter().flatten().chain(frames.copied()).fold(sum, u64::wrapping_add), samples + 1)
}

fn second(chains: bool) -> Result<Contender> {
    let mut builder = second_faults();
    builder
        .sample_period(1)
        .sample(SampleFlag::IP | SampleFlag::TID | SampleFlag::TIME | SampleFlag::PERIOD);
    if chains {
        builder
            .sample(SampleFlag::CALLCHAIN)
            .sample_max_stack(FRAMES)
            .exclude_callchain_kernel(true);
    }
    let mut sampler = builder.build()?.sampled(RING_BYTES)?;
    let ring = Ring::of(sampler.as_raw_fd());
    Ok(Contender::new(SECOND, move |stopwatch| {
        sampler.enable().map(|()| fault()).and_then(|()| sampler.disable()).expect("sampling");
        ring.warm();
        stopwatch(&mut || {
            let mut total = (0, 0);
            while let Some(record) = sampler.next_record() {
                if let data::Record::Sample(sample) = record.parse_record().expect("a record") {
                    let fields =
                        [sample.ip(), sample.tid().map(u64::from), sample.time(), sample.period()];
                    total = add(total, fields, sample.callchain().into_iter().flatten());
                }
            }
            checked(total)
        });
    }))
}

fn open(chains: bool) -> Result<Contender> {
    let mut options = options();
    options.sample_on = SampleOn::Count(1);
    (options.record_id_format.task, options.record_id_format.time) = (true, true);
    (options.sample_format.code_addr, options.sample_format.period) = (true, true);
    options.sample_format.call_chain = chains.then_some(CallChain {
        exclude_user: false,
        exclude_kernel: true,
        defer_user: false,
        max_stack_frames: FRAMES,
    });
    let counter = open_faults(options)?;
    let sampler =
        counter.sampler((RING_BYTES / bareperf_rig::workload::page_size()).ilog2() as u8)?;
    let ring = Ring::of(counter.file().as_raw_fd());
    Ok(Contender::new(OPEN, move |stopwatch| {
        counter.enable().map(|()| fault()).and_then(|()| counter.disable()).expect("sampling");
        ring.warm();
        stopwatch(&mut || {
            let mut total = (0, 0);
            for (_, record) in sampler.iter().expect("the only reader") {
                let Record::Sample(sample) = record else { continue };
                let tid = sample.record_id.task.as_ref().map(|task| task.tid.into());
                let fields =
                    [sample.code_addr.map(|(ip, _)| ip), tid, sample.record_id.time, sample.period];
                let frames = sample.call_chain.iter().flatten().flat_map(|chain| match chain {
                    sample::CallChain::User(frames) => &frames[..],
                    _ => &[],
                });
                total = add(total, fields, frames);
            }
            checked(total)
        });
    }))
}
