//! `cargo bench -p bareperf-bench`

use std::hint::black_box;

fn main() {
    bareperf_bench::main(|suite| {
        suite.bench("parse").run(|| black_box("1234.5678").parse::<f64>());
        for len in [100, 1000] {
            let shuffled = || Vec::from_iter((0..len).map(|n: u64| n * 7919 % 1009));
            suite
                .bench(format!("sort/{len}"))
                .elements(len)
                .run_with(shuffled, |data| data.sort_unstable());
        }
    });
}
