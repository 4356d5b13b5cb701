//! Counting on any target, read by system call.

mod counter;
mod group;
mod per_cpu;
mod places;
mod scope;

pub use counter::Counter;
pub use group::Group;
pub use per_cpu::PerCpu;
pub use scope::CpuScope;
