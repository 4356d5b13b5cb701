//! Counting a command, some processes or whole CPUs.

mod counters;
mod cpu_time;
mod defined_probes;
mod detached;
mod scope;

pub use counters::{Counters, Failure, Label, Measurement, Part};
pub use cpu_time::{CpuClock, CpuTime, NoCpuTime};
pub use defined_probes::DefinedProbes;
pub use detached::{Loss, Witness};
pub use scope::Scope;
