//! The data of Linux performance counters: event encodings, the kernel's structures, and decoders
//! for what it returns.
//!
//! This crate makes no system call and builds for any target. To count something, use `bareperf`,
//! which re-exports the types it needs from here.

#![no_std]
#![forbid(unsafe_code)]
#![deny(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)]
#![allow(clippy::result_large_err, reason = "with no heap, an error holds its text inline")]

pub mod abi;
mod count;
mod cpu_set;
mod decode_error;
mod event;
mod ids;
pub mod names;
mod read_format;
pub mod record;
mod status;
pub mod sysfs;
mod text;
mod total;
mod value;
mod words;

pub use count::Count;
pub use cpu_set::{CpuSet, CpuSetError};
pub use decode_error::DecodeError;
pub use event::{Access, Cache, CacheOp, CacheResult, Event, Precision, Unit, WatchLen};
pub use ids::{BpfProgramId, CgroupId, Cpu, EventId, Pid, PmuType, Tid, TracepointId};
pub use read_format::{ReadFormat, ReadValue, ReadValues, Reading};
pub use status::Status;
pub use total::Total;
pub use value::Value;
