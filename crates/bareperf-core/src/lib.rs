//! The data of Linux performance counters: event encodings, the kernel's structures, and decoders
//! for what it returns.
//!
//! This crate makes no system call and builds for any target. To count something, use `bareperf`,
//! which re-exports the types it needs from here.

#![no_std]
#![forbid(unsafe_code)]
#![deny(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)]

pub mod abi;
mod bytes;
mod count;
mod event;
mod ids;
mod read_format;
pub mod sysfs;

pub use bytes::DecodeError;
pub use count::{Count, Value};
pub use event::{Access, Cache, CacheOp, CacheResult, Event, Precision, Unit, WatchLen};
pub use ids::{Cpu, EventId, Pid, PmuType, Tid, TracepointId};
pub use read_format::{ReadFormat, ReadValue, ReadValues, Reading};
