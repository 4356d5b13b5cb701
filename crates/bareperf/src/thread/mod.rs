//! Counting the calling thread, read from user space.

mod backing;
mod counters;
mod fence;
mod iterations;
mod multiplexed;
mod overhead;
mod path;
mod reader;
mod registers;

pub use counters::{Region, ThreadCounters};
pub use fence::{Fence, Fenced, Unfenced};
pub use iterations::Iteration;
pub use multiplexed::{MultiplexedCounters, MultiplexedRegion};
pub use overhead::Overhead;
pub use path::{Fallback, ReadPath};
