//! Links only if no open, read or drop can reach a panic: the panic handler calls a function that
//! does not exist, and the optimiser must prove it dead.

#![no_std]
#![no_main]

use core::hint::black_box;

use bareperf::{
    Derived, Error, Event, Group, MultiplexedCounters, Session, Target, ThreadCounters,
};
use bareperf_no_libc::entry;

entry!(main);

fn main() -> u8 {
    // Opaque, so that every path stays in the program.
    let events = black_box(&[Event::TASK_CLOCK, Event::PAGE_FAULTS][..]);
    count(events, black_box(Target::calling_thread())).map_or(1, |()| 0)
}

fn count(events: &[Event], target: Target) -> Result<(), Error> {
    let mut group = Group::open(events, target)?;
    group.start()?;
    group.reset()?;
    group.stop()?;
    black_box((
        group.read_raw()?,
        group.read()?.first().map(|count| (count.value(), count.quantity())),
    ));

    let counters = ThreadCounters::open(events)?;
    black_box((counters.read()?, counters.read_path(), counters.calibrate()?));
    black_box(MultiplexedCounters::open(events)?.measure(|| ())?);

    let mut session = Session::new(target);
    black_box(session.add(black_box("task-clock,{faults,software/config=5/}:u")).is_ok());
    session.start();
    session.stop();
    black_box((
        session.by_name(black_box("faults:u")),
        session.derived(black_box(Derived::Gigahertz)),
    ));
    Ok(())
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    unsafe extern "C" {
        safe fn bareperf_can_reach_a_panic() -> !;
    }
    bareperf_can_reach_a_panic()
}
