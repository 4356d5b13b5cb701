use std::hint::black_box;

use gungraun::{library_benchmark, library_benchmark_group, main};

macro_rules! define {
    ($($name:ident),+) => {
        $(
            #[library_benchmark]
            #[bench::only(bareperf_harnesses::numbers())]
            fn $name(mut numbers: Vec<u32>) -> Vec<u32> {
                let _ = black_box(bareperf_harnesses::$name(black_box(&mut numbers)));
                numbers
            }
        )+
        library_benchmark_group!(name = ten, benchmarks = [$($name),+]);
    };
}

bareperf_harnesses::with_all! { define }

main!(library_benchmark_groups = ten);
