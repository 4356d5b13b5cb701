//! A dependency that has probes.

#![forbid(unsafe_code)]

use bareperf_probe::{branch, scope};

/// Generic, so that the program compiles it.
pub fn hit<T>(_: T) {
    scope!("generic in a dependency");
}

/// No program calls this.
pub fn unused() -> bool {
    branch!(true, "unused in a dependency")
}
