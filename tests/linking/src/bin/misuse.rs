//! Compiles as it is. With `--cfg 'misuse="NAME"'` it must not, and `cargo xtask test` checks the error.

use std::thread;

use bareperf::{Control, Event, Group, Sampler, Sampling, Target, ThreadCounters};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let counters = ThreadCounters::open([Event::TASK_CLOCK])?;
    let recorder = bareperf_probe::Recorder::attach()?;
    let handle = recorder.handle();
    thread::scope(|_threads| {
        #[cfg(misuse = "move-counters")]
        _threads.spawn(move || counters.read_raw());
        #[cfg(misuse = "share-counters")]
        _threads.spawn(|| counters.read_raw());
        #[cfg(misuse = "move-recorder")]
        _threads.spawn(move || handle.unavailable(0));
    });
    let _ = (counters, handle);

    let inherited = Group::open([Event::TASK_CLOCK], Target::calling_thread().inherit())?;
    #[cfg(misuse = "inherit-with-registers")]
    let inherited = inherited.require_user_space()?;
    drop(inherited);

    let open = || Sampler::open(Event::DUMMY, Target::calling_thread(), &Sampling::period(1));
    let mut sampler = open()?;
    let record = sampler.next_record()?;
    #[cfg(misuse = "record-past-the-next")]
    sampler.next_record()?;
    #[cfg(misuse = "record-past-its-ring")]
    drop(sampler);
    println!("{record:?}");

    let mut sampler = open()?;
    let mut batch = sampler.drain()?;
    let record = batch.records().next();
    #[cfg(misuse = "record-past-its-batch")]
    drop(batch);
    println!("{record:?}");

    // A ring that got another sampler's event could be written while it is read.
    let mut other = open()?;
    #[cfg(misuse = "swap-groups")]
    other.groups_mut();
    reach_inside(&mut other);
    Ok(())
}

fn reach_inside(_handle: &mut impl Control) {
    #[cfg(misuse = "swap-groups-generically")]
    _handle.groups_mut();
}
