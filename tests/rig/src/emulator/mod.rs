//! An x86 PMU, and the kernel's side of it, emulated inside the test's own process.
//!
//! The code under test runs unchanged. A seccomp filter turns its `perf_event_open`, `read` and
//! `ioctl` calls into signals, and `rdpmc` and `rdtsc` fault by themselves; the handlers answer from
//! a model. The trap flag and breakpoints then let the model act between any two instructions.

mod config;
mod explore;
mod model;
mod stepper;
mod syscalls;
mod sysfs;
mod traps;

pub use config::{Config, Cores};
pub use explore::{Exploration, Interruption, explore, explore_singly, is_interrupting};
pub use model::{Machine, Moment};
pub use stepper::count_instructions;
pub(crate) use traps::rdpmc_faults;
pub use traps::{install, machine};
