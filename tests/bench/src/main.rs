//! The benchmark with no peers, which is what CI checks.

struct Alone;

impl bareperf_bench::Peers for Alone {}

fn main() -> bareperf_bench::Result {
    bareperf_bench::main(&Alone)
}
