fn main() {
    bareperf_bench::main(|suite| {
        macro_rules! define {
            ($($name:ident),+) => {{$(
                suite.bench(stringify!($name)).run_with(bareperf_harnesses::numbers, |numbers| bareperf_harnesses::$name(numbers));
            )+}};
        }
        bareperf_harnesses::with_all! { define }
    });
}
