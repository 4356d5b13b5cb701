//! A dependency that has probes.

#![forbid(unsafe_code)]

pub use bareperf_probe;
use bareperf_probe::{branch, scope};

/// Generic, so that the program compiles it.
pub fn hit<T>(_: T) {
    scope!("generic in a dependency");
}

/// No program calls this.
pub fn unused() -> bool {
    branch!(true, "unused in a dependency")
}

/// Not generic, so that its site stays in this library.
pub fn hit_here(recorder: bareperf_probe::RecorderRef) {
    scope!(in recorder, "in the library");
}
