//! The peers' reads of counts. Those by system call ask for both times, as ours do.

use bareperf_figures::Result;
use bareperf_figures::timing::Contender;
use perf_event_open::config::{Cpu, Opts, Proc};
use perf_event_open::count::Counter;
use perf_event_open::count::group::CounterGroup;
use perf_event_open::event::sw::Software;
use perf_event_two::Sampler;
use perf_event_two::events::Hardware;

use crate::{FIRST, OPEN, SECOND};

pub fn options() -> Opts {
    let mut options = Opts::default();
    (options.exclude.kernel, options.exclude.hv) = (true, true);
    (options.stat_format.time_enabled, options.stat_format.time_running) = (true, true);
    options
}

pub fn open_faults(options: Opts) -> std::io::Result<Counter> {
    Counter::new(Software::PageFault, (Proc::CURRENT, Cpu::ALL), options)
}

pub fn second_faults() -> perf_event_two::Builder<'static> {
    perf_event_two::Builder::new(perf_event_two::events::Software::PAGE_FAULTS)
}

fn first_faults<'a>() -> perf_event::Builder<'a> {
    perf_event::Builder::new().kind(perf_event::events::Software::PAGE_FAULTS)
}

pub fn one_by_syscall() -> Result<Vec<Contender>> {
    let (mut first, mut second, open) =
        (first_faults().build()?, second_faults().build()?, open_faults(options())?);
    first.enable().and(second.enable()).and(open.enable())?;
    Ok(vec![
        Contender::calling(FIRST, move || first.read().expect("a count")),
        Contender::calling(SECOND, move || second.read().expect("a count")),
        Contender::calling(OPEN, move || open.stat().expect("a count").count),
    ])
}

/// The first two lead each group with a dummy event, so three members make four events.
pub fn four_by_syscall() -> Result<Vec<Contender>> {
    let (mut first, mut second) = (perf_event::Group::new()?, perf_event_two::Group::new()?);
    let mut leader = options();
    leader.stat_format.siblings = true;
    let mut open = CounterGroup::from(open_faults(leader)?);
    for _ in 1..4 {
        let sibling = perf_event_open::config::sibling::Opts {
            exclude: options().exclude,
            ..Default::default()
        };
        open.add(Software::PageFault, sibling)?;
        // Closing a member would take it out of its group.
        std::mem::forget((
            first_faults().group(&mut first).build()?,
            second.add(&second_faults())?,
        ));
    }
    first.enable().and(second.enable()).and(open.enable())?;
    Ok(vec![
        Contender::calling(FIRST, move || first.read().expect("counts")),
        Contender::calling(SECOND, move || second.read().expect("counts")),
        Contender::calling(OPEN, move || open.leader().stat().expect("counts")),
    ])
}

fn mapped_cycles() -> Result<Sampler> {
    let mut sampler = perf_event_two::Builder::new(Hardware::CPU_CYCLES).build()?.sampled(4096)?;
    sampler.enable()?;
    Ok(sampler)
}

#[inline(never)]
fn read(sampler: &Sampler) -> u64 {
    sampler.read_user().count().unwrap_or_else(|| std::process::abort())
}

/// Only one peer reads registers, and only on x86.
pub fn in_user_space() -> Result<Vec<Contender>> {
    let sampler = cfg!(target_arch = "x86_64").then(mapped_cycles).transpose()?;
    Ok(Vec::from_iter(sampler.map(|sampler| Contender::calling(SECOND, move || read(&sampler)))))
}

#[cfg(target_arch = "x86_64")]
pub fn step(row: &str) -> Result {
    use bareperf_rig::emulator::count_instructions;

    // With a clock on offer, the same call works out the times too.
    bareperf_figures::report(
        row,
        SECOND,
        "instructions",
        count_instructions(read, &mapped_cycles()?),
    );
    Ok(())
}
