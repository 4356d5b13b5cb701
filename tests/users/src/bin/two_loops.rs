//! Compares two loops, on software events if there is no PMU.

use std::hint::black_box;

use bareperf::{Error, ErrorKind, Event, Fixed, ThreadCounters};

fn median(counters: &ThreadCounters<Fixed<2>>, work: impl Fn() -> u64) -> Result<[u64; 2], Error> {
    let mut runs = counters.iterate(11, |_| work())?.collect::<Result<Vec<[u64; 2]>, Error>>()?;
    runs.sort_unstable();
    Ok(runs[runs.len() / 2])
}

fn main() -> Result<(), Error> {
    let counters = match ThreadCounters::open([Event::CYCLES.user(), Event::INSTRUCTIONS.user()]) {
        Err(why) if why.kind() == ErrorKind::NotSupported => {
            ThreadCounters::open([Event::TASK_CLOCK, Event::PAGE_FAULTS])
        }
        opened => opened,
    }?;
    let by_formula = median(&counters, || black_box(100_000) * 99_999 / 2)?;
    let one_by_one = median(&counters, || (0..100_000).map(black_box).sum())?;
    for (index, event) in counters.events().iter().enumerate() {
        println!("{event:>16} {:>10} {:>10}", by_formula[index], one_by_one[index]);
    }
    assert!(by_formula[0] < one_by_one[0]);
    Ok(())
}
