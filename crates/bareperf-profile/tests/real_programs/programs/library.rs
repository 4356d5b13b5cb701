//! A shared library for the tests to profile.

#[unsafe(no_mangle)]
pub extern "C" fn in_the_library(rounds: u64) {
    for round in 0..rounds {
        std::hint::black_box(round);
    }
}
