//! Links only if no open, read, drain, probe or drop can reach a panic: the panic handler calls a function that
//! does not exist, and the optimiser must prove it dead.

#![no_std]
#![no_main]

use core::future::poll_fn;
use core::hint::black_box;
use core::pin::pin;
use core::task::{Context, Poll, Waker};
use core::time::Duration;

use bareperf::record::Record;
use bareperf::*;
use bareperf_no_libc::{entry, touch_pages};
use bareperf_probe::{
    Fiber, History, ProbeError, Probes, Recorder, Report, Site, Tallies, Watchdog, branch, counted,
    region, scope, scoped,
};

entry!(main);

fn main() -> u8 {
    // Opaque, so that every path stays in the program.
    let events = black_box(&[Event::TASK_CLOCK, Event::PAGE_FAULTS][..]);
    u8::from(count(events, black_box(Target::calling_thread())).is_err() || probe(events).is_err())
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
    black_box((counters.read_raw()?, counters.measure(|| ())?));
    let paused =
        counters.iterate(black_box(2), |iteration| (iteration.pause(), iteration.resume()));
    paused?.try_for_each(|counts| counts.map(|counts| _ = black_box(counts)))?;
    black_box(counters.compare(black_box(6), |_| (), |_| ())?);
    black_box(SelfTest::run().is_ok_and(|test| test.counts_are_right()));
    black_box(ThreadCounters::open_lean(black_box([Event::TASK_CLOCK; 2]))?.read()?);
    black_box(MultiplexedCounters::open(events)?.measure(|| ())?);

    let mut session = Session::new(target);
    black_box(session.add(black_box("task-clock,{faults,software/config=5/}:u")).is_ok());
    session.start();
    session.stop();
    black_box((
        session.by_name(black_box("faults:u")),
        session.derived(black_box(Derived::Gigahertz)),
    ));
    sample(events, target)
}

fn sample(events: &[Event], target: Target) -> Result<(), Error> {
    let sampling =
        black_box(Sampling::period(1).fields(SampleFields::IDENTIFIER | SampleFields::CALLCHAIN));
    let mut sampler = Sampler::open(Event::PAGE_FAULTS, target, &sampling)?;
    sampler.add(Event::MINOR_FAULTS, &sampling)?;
    sampler.refresh(9)?;
    black_box((touch_pages(3), sampler.wait(black_box(Some(Duration::ZERO)))?, sampler.lost()?));
    sampler.next_record()?.map(decode).transpose()?;
    sampler.drain()?.records().try_for_each(|record| decode(record?))?;
    black_box(sampler.snapshot().map(|snapshot| snapshot.records().count()).is_ok());
    black_box((
        sampler.attach_bpf(FdRef::STDERR).is_ok(),
        sampler.move_breakpoint(black_box(Event::DUMMY)).is_ok(),
    ));

    let scope = black_box(CpuScope::process(current_pid()));
    black_box(PerCpu::open(events, scope)?.read_total()?.first().map(Total::value));
    PerCpuSampler::open(Event::PAGE_FAULTS, scope, &sampling)?
        .drain(|_, record| _ = black_box(record))
}

fn decode(record: Record<'_>) -> Result<(), Error> {
    black_box((record.decode()?, record.origin()?));
    if let Some(sample) = record.sample()? {
        black_box((
            sample.callchain().map(|chain| chain.frames().count()),
            sample.raw(),
            sample.user_stack(),
            sample.aux(),
        ));
        black_box((
            sample.branch_stack().map(|stack| stack.iter().count()),
            sample.user_registers().map(|all| all.get(black_box(7))),
        ));
    }
    Ok(())
}

fn probe(events: &[Event]) -> Result<(), ProbeError> {
    static TALLIES: Tallies<2> = Tallies::new();
    static HISTORY: History<2, 2> = History::new();
    static WATCHDOG: Watchdog = Watchdog::new();
    let options =
        Probes::options().events(events).histograms().self_cost().slowest(2).timeline(4).fibers();
    black_box(options.subtract_overhead()).set_up()?;
    let recorder = Recorder::attach()?;
    let site = Site::register(black_box(Word("registered")))?;
    region!(in recorder.handle(), site = site, tag = 1).end();
    scope!(in recorder.handle(), keys = 3, key = black_box(1), one_in = black_box(2));
    let fiber = Fiber::new(site)?;
    recorder.handle().switch_to(&fiber);
    black_box(fiber.end(recorder.handle()));
    let task = pin!(counted(scoped!("task", poll_fn(|_| black_box(Poll::Ready(()))))));
    black_box(task.poll(&mut Context::from_waker(Waker::noop())).is_ready());
    scope!(in black_box(recorder.handle()));
    branch!(black_box(true));
    TALLIES.create(black_box("tally"))?.add(black_box(1));
    HISTORY.record(black_box(Word("entry")))?;
    WATCHDOG.set_status(black_box(Word("status")));
    let mut report = Report::take_and_reset()?;
    report.add_tallies(TALLIES.snapshot_and_reset())?;
    report.add_history(&HISTORY)?;
    if let Some(totals) = report.scope(black_box("registered")).cloned() {
        black_box(
            totals
                .time_histogram()
                .map(|times| (times.quantile(black_box(0.5)), times.buckets().count())),
        );
        black_box((totals.self_cost(), totals.slowest().last(), report.timeline().last()));
    }
    black_box((report, WATCHDOG.poll(black_box(Duration::MAX))));
    Ok(())
}

/// The optimiser cannot rule out a panic in core's padding of a `str`.
struct Word(&'static str);

impl core::fmt::Display for Word {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.write_str(self.0)
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    unsafe extern "C" {
        safe fn bareperf_can_reach_a_panic() -> !;
    }
    bareperf_can_reach_a_panic()
}
