//! Counting the calling thread, read from user space.

mod backing;
mod compare;
mod counters;
mod fence;
mod internal;
mod iterations;
mod multiplexed;
mod overhead;
mod path;
mod reader;
mod registers;

pub use compare::Shuffler;
pub use counters::{Region, ThreadCounters};
pub use fence::{Fence, Fenced, Unfenced};
pub use iterations::Iteration;
pub use multiplexed::{MultiplexedCounters, MultiplexedRegion};
pub use overhead::Overhead;
pub use path::{Fallback, ReadPath};
