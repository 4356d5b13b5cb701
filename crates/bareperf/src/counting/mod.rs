//! Counting on any target, read by system call.

mod counter;
mod group;
mod places;

pub use counter::Counter;
pub use group::Group;
