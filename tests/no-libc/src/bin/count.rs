//! Opens a group, reads it and prints it; then does the same by name, by sampling and from user space.

#![no_std]
#![no_main]

use core::fmt::Write;

use bareperf::{
    Error, Event, Group, Names, Sampler, Sampling, Target, ThreadCounters, current_tid,
};
use bareperf_no_libc::{Stdout, entry, exit, touch_pages};

entry!(main);

macro_rules! say {
    ($($argument:tt)*) => { assert!(writeln!(Stdout, $($argument)*).is_ok()) };
}

fn main() -> u8 {
    run().inspect_err(|error| say!("{error}")).map_or(1, |()| 0)
}

fn run() -> Result<(), Error> {
    let group = Group::open([Event::TASK_CLOCK, Event::PAGE_FAULTS], Target::calling_thread())?;
    group.start()?;
    assert!(touch_pages(100));
    group.stop()?;
    let counts = group.read()?;
    group.events().iter().zip(counts).for_each(|(event, count)| say!("{event:<16}{count}"));
    assert!(matches!(counts[1].value().exact(), Some(100..110)));

    let Ok(named) = Names::new().event("Minor-Faults:u") else { panic!("an unknown name") };
    let (touched, [faults]) = ThreadCounters::open([&named])?.measure(|| touch_pages(50))?;
    say!("{named:<16}{faults}");
    assert!(touched && (50..60).contains(&faults));

    let mut sampler =
        Sampler::open(Event::PAGE_FAULTS, Target::calling_thread(), &Sampling::period(10))?;
    sampler.start()?;
    assert!(touch_pages(100));
    sampler.stop()?;
    let mut samples = 0;
    for record in &mut sampler.drain()? {
        samples += u32::from(
            record?
                .sample()?
                .and_then(|sample| sample.thread())
                .is_some_and(|thread| thread.tid == current_tid()),
        );
    }
    say!("samples         {samples}");
    assert!(samples == 10 && sampler.lost()? == 0);

    match ThreadCounters::open([Event::CYCLES.user()]) {
        Ok(counters) => {
            let (touched, [cycles]) = counters.measure(|| touch_pages(100))?;
            say!("cycles:u        {cycles}, read from {}", counters.read_path());
            assert!(touched && cycles > 0);
        }
        Err(why) => say!("{why}"),
    }
    Ok(())
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    let _ = writeln!(Stdout, "{info}");
    exit(101)
}
