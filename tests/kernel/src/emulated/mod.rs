//! The shipped x86 code against an emulated PMU.

mod broken_readers;
mod exhaustive;
mod hybrid;
mod kernels;
mod paths;
mod scopes;

use bareperf::Event;
use bareperf_rig::emulator::Moment;

const ONE: [Event; 1] = [Event::CYCLES];
const TWO: [Event; 2] = [Event::CYCLES, Event::INSTRUCTIONS];

/// Each count was the truth at some moment of the read.
fn was_true<const N: usize>(counts: &[u64; N], moments: &[Moment]) -> bool {
    counts
        .iter()
        .enumerate()
        .all(|(event, count)| moments.iter().any(|moment| moment.counts[event] == *count))
}
