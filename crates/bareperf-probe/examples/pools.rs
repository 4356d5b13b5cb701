//! Measuring a parallel phase in rayon, and what a scope around `join` really counts.

use std::hint::black_box;

use bareperf::{Counter, Event, Target};
use bareperf_probe::{Format, Probes, Report, scope};

const LEAVES: usize = 32;

/// Too large for the allocator to keep, so that every leaf takes its own page faults.
fn leaf() {
    scope!("leaf");
    black_box(vec![1u8; 33 << 20]);
}

fn split(leaves: usize) {
    if leaves == 1 {
        leaf();
    } else {
        rayon::join(|| split(leaves / 2), || split(leaves - leaves / 2));
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    Probes::options().events(&[Event::PAGE_FAULTS]).attach_on_first_hit().set_up()?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build()?;

    let whole_process =
        Counter::open(Event::PAGE_FAULTS, Target::process(bareperf::current_pid()))?;
    whole_process.start()?;
    pool.install(|| {
        scope!("around join");
        split(LEAVES);
    });
    whole_process.stop()?;

    println!("{}", Report::take()?.display(Format::Table));
    println!(
        "The whole process took {} page faults in the phase, and the leaves add up to that.",
        whole_process.read()?
    );
    println!("The scope around join has only the leaves that its own thread happened to run.");
    Ok(())
}
