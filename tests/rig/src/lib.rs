//! What the tests and the benchmark stand on. It does not use bareperf, so it can judge it.

pub mod bpf;
#[cfg(target_arch = "x86_64")]
pub mod emulator;
pub mod harness;
mod need;
pub mod os;
pub mod reference;
pub mod workload;

pub use need::Need;
