//! Getting what the guests need. Nothing is installed on the system: Debian packages are unpacked
//! under `target/rig`, and found there the next time.

mod apt;
mod debian;
mod libraries;
mod rust;
mod tools;
mod x86_pmu;

pub use debian::{Kernel, kernel, perf};
pub use libraries::{ALLOCATORS, allocator, libperf, musl, papi};
pub use rust::{add_target, cargo_for, oldest_cargo};
pub use tools::{cross_linker, objcopy, promtool, qemu, tool};
pub use x86_pmu::qemu_with_x86_pmu;
