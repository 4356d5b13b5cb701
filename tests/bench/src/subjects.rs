//! The measured functions. Each calls the public API, handles the error, and returns the value.

use std::mem::MaybeUninit;

use bareperf::{Count, Counter, Fence, Fixed, ThreadCounters};
use bareperf_probe::RecorderRef;

/// The value is returned as it would be bare. The wrapper lets [`nothing`] have the same type.
pub type Subject<A, R> = fn(&A) -> MaybeUninit<R>;

#[inline(always)]
fn or_abort<T>(result: Result<T, bareperf::Error>) -> MaybeUninit<T> {
    MaybeUninit::new(result.unwrap_or_else(|_| std::process::abort()))
}

#[inline(never)]
pub fn read<F: Fence>(counters: &ThreadCounters<Fixed<1>, F>) -> MaybeUninit<u64> {
    or_abort(counters.read_raw().map(|[count]| count))
}

#[inline(never)]
pub fn read_four(counters: &ThreadCounters<Fixed<4>>) -> MaybeUninit<[u64; 4]> {
    or_abort(counters.read_raw())
}

#[inline(never)]
pub fn read_with_times(counters: &ThreadCounters<Fixed<1>>) -> MaybeUninit<Count> {
    or_abort(counters.read().map(|[count]| count))
}

#[inline(never)]
pub fn empty_region(counters: &ThreadCounters<Fixed<2>>) -> MaybeUninit<[u64; 2]> {
    or_abort(counters.measure(|| ()).map(|((), counts)| counts))
}

#[inline(never)]
pub fn read_by_syscall(counter: &Counter) -> MaybeUninit<u64> {
    or_abort(counter.read_raw())
}

#[inline(never)]
pub fn empty_scope(recorder: &Option<RecorderRef>) -> MaybeUninit<()> {
    bareperf_probe::scope!(in *recorder);
    MaybeUninit::new(())
}

#[inline(never)]
pub fn nothing<A, R>(_: &A) -> MaybeUninit<R> {
    MaybeUninit::uninit()
}

#[cfg(target_arch = "x86_64")]
#[inline(never)]
pub fn thousand_instructions(_: &()) -> MaybeUninit<()> {
    bareperf_rig::workload::run_instructions(1000);
    MaybeUninit::new(())
}
