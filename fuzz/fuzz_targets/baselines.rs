#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    bareperf_properties::baselines(input);
});
