//! The measured functions. Each calls the public API, handles the error, and returns the value.

use std::cell::RefCell;
use std::hint::black_box;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use bareperf::{Count, Counter, Error, Event, Fence, Fixed, Group, Target, ThreadCounters, Times};
use bareperf_probe::{Options, Probes, Recorder, RecorderRef, Scoped};

use crate::allocations::charged;

#[inline(always)]
fn or_abort<T>(result: Result<T, Error>) -> MaybeUninit<T> {
    // The value is returned as it would be bare. The wrapper lets an empty function have its type.
    MaybeUninit::new(result.unwrap_or_else(|_| std::process::abort()))
}

#[inline(never)]
pub(crate) fn read<F: Fence>(counters: &ThreadCounters<Fixed<1>, F>) -> MaybeUninit<u64> {
    or_abort(counters.read_raw().map(|[count]| count))
}

#[inline(never)]
pub(crate) fn read_group<const N: usize>(
    counters: &ThreadCounters<Fixed<N>>,
) -> MaybeUninit<[u64; N]> {
    or_abort(counters.read_raw())
}

#[inline(never)]
pub(crate) fn read_with_times(counters: &ThreadCounters<Fixed<1>>) -> MaybeUninit<Count> {
    or_abort(counters.read().map(|[count]| count))
}

#[inline(never)]
pub(crate) fn empty_region(counters: &ThreadCounters<Fixed<2>>) -> MaybeUninit<[u64; 2]> {
    or_abort(counters.measure(|| ()).map(|((), counts)| counts))
}

/// Stands for a sample that is dropped. A call of `abort` would give these functions the frame that they otherwise lack.
const DROPPED: u64 = u64::MAX;

#[inline(never)]
pub(crate) fn read_register(counters: &ThreadCounters<Fixed<1>>) -> MaybeUninit<u64> {
    MaybeUninit::new(counters.read_registers().map_or(DROPPED, |[count]| count))
}

#[inline(never)]
pub(crate) fn read_registers<const N: usize>(
    counters: &ThreadCounters<Fixed<N>>,
) -> MaybeUninit<[u64; N]> {
    MaybeUninit::new(counters.read_registers().unwrap_or([DROPPED; N]))
}

#[inline(never)]
pub(crate) fn read_register_timed(
    counters: &ThreadCounters<Fixed<1>>,
) -> MaybeUninit<([u64; 1], Times)> {
    MaybeUninit::new(counters.read_registers_timed().unwrap_or(([DROPPED], Times::ZERO)))
}

#[inline(never)]
pub(crate) fn empty_register_region(counters: &ThreadCounters<Fixed<2>>) -> MaybeUninit<[u64; 2]> {
    let ends =
        counters.read_registers().and_then(|begin| Some((begin, counters.read_registers()?)));
    MaybeUninit::new(ends.map_or([DROPPED; 2], |(begin, end)| {
        [end[0].wrapping_sub(begin[0]), end[1].wrapping_sub(begin[1])]
    }))
}

#[inline(never)]
pub(crate) fn read_by_syscall(counter: &Counter) -> MaybeUninit<u64> {
    or_abort(counter.read_raw())
}

#[inline(never)]
pub(crate) fn read_group_by_syscall(group: &Group<Fixed<4>>) -> MaybeUninit<[u64; 4]> {
    or_abort(group.read_raw())
}

#[inline(never)]
pub(crate) fn empty_scope(recorder: &Option<RecorderRef>) -> MaybeUninit<()> {
    bareperf_probe::scope!(in *recorder);
    MaybeUninit::new(())
}

/// So rare that the call which is counted is not the one.
#[inline(never)]
pub(crate) fn sampled_scope(recorder: &Option<RecorderRef>) -> MaybeUninit<()> {
    bareperf_probe::scope!(in *recorder, one_in = u32::MAX);
    MaybeUninit::new(())
}

#[inline(never)]
pub(crate) fn empty_probe_region(recorder: &Option<RecorderRef>) -> MaybeUninit<()> {
    bareperf_probe::region!(in *recorder).end();
    MaybeUninit::new(())
}

/// A future that is never ready, and that the compiler cannot see through.
pub(crate) struct NeverReady;

impl Future for NeverReady {
    type Output = ();

    #[inline(never)]
    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<()> {
        if black_box(false) { Poll::Ready(()) } else { Poll::Pending }
    }
}

pub(crate) fn never_ready_task() -> RefCell<Scoped<NeverReady>> {
    RefCell::new(bareperf_probe::scoped!("never ready", NeverReady))
}

#[inline(never)]
pub(crate) fn poll<F: Future<Output = ()> + Unpin>(future: &RefCell<F>) -> MaybeUninit<bool> {
    let mut context = Context::from_waker(Waker::noop());
    MaybeUninit::new(Pin::new(&mut *future.borrow_mut()).poll(&mut context).is_ready())
}

#[cfg(target_arch = "x86_64")]
#[inline(never)]
pub(crate) fn switch((recorder, fiber): &(RecorderRef, bareperf_probe::Fiber)) -> MaybeUninit<()> {
    recorder.switch_to(fiber);
    MaybeUninit::new(())
}

/// The short form, which finds the recorder in thread-local storage.
#[inline(never)]
pub(crate) fn empty_short_scope(_: &()) -> MaybeUninit<()> {
    bareperf_probe::scope!();
    MaybeUninit::new(())
}

pub(crate) fn in_user_space<const N: usize>(
    event: Event,
) -> Result<ThreadCounters<Fixed<N>>, Error> {
    ThreadCounters::open([event; N])?.require_user_space()
}

pub(crate) fn running(event: Event) -> Result<Counter, Error> {
    charged(|| {
        let counter = Counter::open(event, Target::calling_thread())?;
        counter.start().map(|()| counter)
    })
}

/// The rows for scopes with two events and some options.
pub(crate) const OPTION_ROWS: [(&str, Options<'static>); 3] = [
    ("scope2-histograms", Probes::options().histograms()),
    ("scope2-self-cost", Probes::options().self_cost()),
    ("scope2-all-options", Probes::options().histograms().self_cost().slowest(8).timeline(64)),
];

/// Sets the probes up, which a process can do once.
pub(crate) fn recorder(options: Options<'_>, events: &[Event]) -> Recorder {
    let recorder =
        options.events(events).set_up().and_then(|()| Recorder::attach()).expect("a recorder");
    assert!(recorder.handle().unavailable(0).is_none(), "the probe counts nothing");
    recorder
}
