//! `rdpmc` under Linux's own AMD, Intel and hybrid drivers, on the PMU of `tests/x86-pmu`.

mod disturbed;
mod hybrid;
mod settings;

use bareperf::*;
use bareperf_rig::reference;
use bareperf_rig::workload::run_instructions;

const INSTRUCTIONS: Event = Event::INSTRUCTIONS.user();
const CYCLES: Event = Event::CYCLES.user();
const BRANCHES: Event = Event::BRANCHES.user();

/// The kernel's own reading of the only group that is open.
struct Kernel<const N: usize>(Vec<i32>);

impl<const N: usize> Kernel<N> {
    fn new() -> Self {
        Self(reference::event_fds().into_iter().step_by(N).collect())
    }

    fn read(&self) -> [u64; N] {
        let mut sums = [0; N];
        for leader in &self.0 {
            let words = reference::read_words(*leader);
            let counts = words[if N == 1 { 0 } else { 3 }..].iter().step_by(2);
            sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
        }
        sums
    }

    /// The first read comes straight after `what`, with no `read(2)` to refresh the pages.
    #[track_caller]
    fn assert_agrees(&self, counters: &ThreadCounters<Fixed<N>>, what: impl std::fmt::Debug) {
        let timed = || counters.read().unwrap().map(|count| count.value().exact().unwrap());
        let reads = [
            counters.read_raw().unwrap(),
            self.read(),
            counters.read_raw().unwrap(),
            timed(),
            self.read(),
        ];
        for event in 0..N {
            let seen = reads.map(|counts| counts[event]);
            assert!(
                seen.is_sorted() && seen[4] - seen[0] < 100_000,
                "{what:?}, event {event}: {seen:x?}"
            );
        }
    }
}

/// What a loop counts beyond its own instructions.
#[inline(never)]
fn excess<const N: usize>(counters: &ThreadCounters<Fixed<N>>, instructions: u64) -> [u64; N] {
    let region = counters.start().unwrap();
    run_instructions(instructions);
    region.stop().unwrap().map(|count| count - instructions)
}
