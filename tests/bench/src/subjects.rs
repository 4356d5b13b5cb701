//! The measured functions. Each calls the public API, handles the error, and stores the value.

use bareperf::{Count, Counter, Fixed, ThreadCounters};

fn or_abort<T>(result: Result<T, bareperf::Error>) -> T {
    result.unwrap_or_else(|_| std::process::abort())
}

#[inline(never)]
pub extern "C" fn read(counters: &ThreadCounters<Fixed<1>>, out: &mut u64) {
    [*out] = or_abort(counters.read_raw());
}

#[inline(never)]
pub extern "C" fn read_four(counters: &ThreadCounters<Fixed<4>>, out: &mut [u64; 4]) {
    *out = or_abort(counters.read_raw());
}

#[inline(never)]
pub extern "C" fn read_with_times(counters: &ThreadCounters<Fixed<1>>, out: &mut Count) {
    [*out] = or_abort(counters.read());
}

#[inline(never)]
pub extern "C" fn empty_region(counters: &ThreadCounters<Fixed<2>>, out: &mut [u64; 2]) {
    ((), *out) = or_abort(counters.measure(|| ()));
}

#[inline(never)]
pub extern "C" fn read_by_syscall(counter: &Counter, out: &mut u64) {
    *out = or_abort(counter.read_raw());
}

#[inline(never)]
pub extern "C" fn nothing<A, B>(_: &A, _: &mut B) {}

#[cfg(target_arch = "x86_64")]
#[inline(never)]
pub extern "C" fn thousand_instructions(_: &(), _: &mut ()) {
    bareperf_rig::workload::run_instructions(1000);
}
