//! Measures what this machine can, and prints a line for each figure: its name, a tab, its value.
//! `cargo xtask bench` runs it on the host and in guests, and makes the table.

mod drain;
mod subjects;

use bareperf::{Counter, Event, Target, ThreadCounters};
use bareperf_probe::{Recorder, RecorderRef};

fn report(name: &str, value: impl std::fmt::Display) {
    println!("{name}\t{value}");
}

fn running(event: Event) -> Result<Counter, bareperf::Error> {
    let counter = Counter::open(event, Target::calling_thread())?;
    counter.start()?;
    Ok(counter)
}

const FOUR: [Event; 4] =
    [Event::CYCLES, Event::INSTRUCTIONS, Event::CACHE_REFERENCES, Event::CACHE_MISSES];

fn probes<T: std::fmt::Display>(
    arch: &str,
    events: [Event; 2],
    cost: impl Fn(&Option<RecorderRef>) -> T,
) {
    report(&format!("idle-probe-{arch}"), cost(&None));
    let recorder =
        bareperf_probe::set_up(&events).and_then(|()| Recorder::attach()).expect("a recorder");
    assert!(recorder.handle().unavailable(0).is_none(), "the probe counts nothing");
    report(&format!("probe2-{arch}"), cost(&Some(recorder.handle())));
}

/// Single-steps each function against the emulated PMU.
#[cfg(target_arch = "x86_64")]
fn stepped() -> Result<(), bareperf::Error> {
    use bareperf_rig::emulator::{Config, count_instructions, install};
    install(Config::default());
    let [cycles, instructions, ..] = FOUR;
    let one = ThreadCounters::open([cycles])?.require_user_space()?;
    report("read-x86_64", count_instructions(subjects::read, &one));
    report("scaled-x86_64", count_instructions(subjects::read_with_times, &one));
    report("fenced-x86_64", count_instructions(subjects::read, &one.fenced()));
    let four = ThreadCounters::open(FOUR)?.require_user_space()?;
    report("read4-x86_64", count_instructions(subjects::read_four, &four));
    drop(four);
    let two = ThreadCounters::open([cycles, instructions])?.require_user_space()?;
    report("region2-x86_64", count_instructions(subjects::empty_region, &two));
    drop(two);
    probes("x86_64", [cycles, instructions], |recorder| {
        count_instructions(subjects::empty_scope, recorder)
    });
    Ok(())
}

/// The least that `clock` advances over a call, less what it does over a bare return.
fn least_cost<A, B>(
    clock: impl Fn() -> u64,
    function: subjects::Subject<A, B>,
    argument: &A,
) -> u64 {
    #[inline(never)]
    fn least<A, B>(
        clock: &impl Fn() -> u64,
        function: subjects::Subject<A, B>,
        argument: &A,
    ) -> u64 {
        let costs = (0..1000).map(|_| {
            let before = clock();
            std::hint::black_box(function(argument));
            clock() - before
        });
        costs.min().unwrap_or(0)
    }
    let [gross, bare] = [function, subjects::nothing]
        .map(|function| least(&clock, std::hint::black_box(function), argument));
    // The bare return is one instruction, which the function has too.
    gross - bare + 1
}

/// In a guest whose counter is exact, kernel included.
#[cfg(target_arch = "aarch64")]
fn emulated() -> Result<(), bareperf::Error> {
    let ruler = ThreadCounters::open([FOUR[1]])?.require_user_space()?;
    let clock = || ruler.read_raw().expect("the instruction counter")[0];
    let one = ThreadCounters::open([Event::CYCLES])?.require_user_space()?;
    report("read-aarch64", least_cost(clock, subjects::read, &one));
    report("scaled-aarch64", least_cost(clock, subjects::read_with_times, &one));
    let two = ThreadCounters::open([Event::CYCLES; 2])?.require_user_space()?;
    report("region2-aarch64", least_cost(clock, subjects::empty_region, &two));
    report("fenced-aarch64", least_cost(clock, subjects::read, &one.fenced()));
    drop(two);
    let four = ThreadCounters::open([Event::CYCLES; 4])?.require_user_space()?;
    report("read4-aarch64", least_cost(clock, subjects::read_four, &four));
    report(
        "syscall-aarch64",
        least_cost(clock, subjects::read_by_syscall, &running(Event::CYCLES)?),
    );
    drop(four);
    probes("aarch64", [Event::CYCLES; 2], |recorder| {
        least_cost(clock, subjects::empty_scope, recorder)
    });
    Ok(())
}

/// In a guest whose TSC advances by one for each instruction, kernel included.
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code, reason = "reads the TSC")]
fn emulated() -> Result<(), bareperf::Error> {
    // SAFETY: Linux lets user space run `rdtsc`.
    let clock = || unsafe { std::arch::x86_64::_rdtsc() };
    let one = least_cost(clock, subjects::thousand_instructions, &());
    assert!((1000..1005).contains(&one), "the TSC does not count instructions: {one} for 1,000");
    report(
        "syscall-x86_64",
        least_cost(clock, subjects::read_by_syscall, &running(Event::PAGE_FAULTS)?),
    );
    Ok(())
}

/// Nanoseconds on a real PMU: the median of batches that take turns.
fn hardware() -> Result<(), bareperf::Error> {
    const CALLS: u32 = 2000;
    let one = ThreadCounters::open([Event::CYCLES])?.require_user_space()?;
    let counter = running(Event::CYCLES)?;
    let time = |call: &dyn Fn()| {
        let start = std::time::Instant::now();
        (0..CALLS).for_each(|_| call());
        start.elapsed().as_secs_f64() * 1e9 / f64::from(CALLS)
    };
    let round =
        |_| (time(&|| _ = subjects::read(&one)), time(&|| _ = subjects::read_by_syscall(&counter)));
    let (user, syscall): (Vec<f64>, Vec<f64>) = (0..101).map(round).unzip();
    report("read-ns", format_args!("{:.1}", median(user)));
    report("syscall-ns", format_args!("{:.1}", median(syscall)));
    Ok(())
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn drains() -> Result<(), bareperf::Error> {
    for (name, [ours, bare]) in [
        ("drain", drain::nanoseconds::<false>()?),
        ("drain-callchain", drain::nanoseconds::<true>()?),
    ] {
        report(name, format_args!("{ours:>8.2}{bare:>9.2}{:>8.2}", ours / bare));
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    match std::env::args().nth(1).as_deref() {
        #[cfg(target_arch = "x86_64")]
        Some("stepped") => stepped()?,
        Some("drains") => drains()?,
        Some("emulated") => emulated()?,
        Some("hardware") => hardware().unwrap_or_else(|why| report("no-hardware", why)),
        _ => return Err("run this through `cargo xtask bench`".into()),
    }
    Ok(())
}
