//! Events that write records to a ring.

mod batch;
mod options;
mod overflow;
mod per_cpu;
mod sampler;
mod source;
mod throttling;
mod wait;

pub use batch::{Batch, BatchIter, Snapshot};
pub use options::{Clock, Rate, Sampling, SideRecords};
pub use overflow::Signal;
pub use per_cpu::PerCpuSampler;
pub use sampler::Sampler;
pub use wait::Wake;
