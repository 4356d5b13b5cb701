//! Linux performance counters with no std, no libc, no heap and no locks.
//!
//! ```
//! use bareperf::{Event, ThreadCounters};
//!
//! // Use CYCLES and INSTRUCTIONS where the machine has a PMU.
//! let counters = ThreadCounters::open([Event::TASK_CLOCK, Event::PAGE_FAULTS])?;
//! let (buffer, [nanoseconds, faults]) = counters.measure(|| vec![1u8; 1 << 20])?;
//! println!("{} bytes: {nanoseconds} ns, {faults} page faults", buffer.len());
//! # assert!(faults > 0);
//! # Ok::<(), bareperf::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Measure code on this thread, in about twenty instructions a read | [`ThreadCounters`] |
//! | Run a closure many times, with a count for each | [`ThreadCounters::iterate`] |
//! | Tell whether one closure is faster than another | [`ThreadCounters::compare`] |
//! | Find out whether a virtual machine's counters can be trusted | [`SelfTest`] |
//! | Measure with more events than the CPU has counters | [`MultiplexedCounters`] |
//! | Count another thread, a process or a CPU; start and stop | [`Counter`], [`Group`] |
//! | Count on every CPU: the system, a process or a cgroup | [`PerCpu`] |
//! | Take samples | [`Sampler`], [`PerCpuSampler`] |
//! | Filter, move a breakpoint, attach BPF | [`Control`] |
//! | Name events as `perf` does | [`Names`] |
//! | Learn why code is slow: top-down analysis, ratios and formulas of your own | [`Session::with_metrics`] |
//! | Count a named list, and get whatever works | [`Session`] |
//!
//! No result is silently wrong. A bare `u64` is a whole count; a [`Count`] says whether it is
//! exact, scaled, partial or not counted; anything else is an [`Error`] that names its cause.
//!
//! # Features
//! - `std`: conversions to the fd and error types of std, and a session's results as a map.
//! - `serde`: serialising a session's results.

#![no_std]
#![deny(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)]
#![allow(clippy::result_large_err, reason = "with no heap, an error holds its text inline")]

#[cfg(feature = "std")]
extern crate std;

mod comparison;
mod control;
mod counting;
mod derived;
mod descriptor;
mod error;
mod fd_ref;
mod list;
mod names;
mod open;
mod sampling;
mod self_test;
mod session;
mod shape;
mod target;
mod thread;

pub use bareperf_core::abi::{Attr, AttrFlags, Times};
pub use bareperf_core::names::{NameError, NameErrorKind, NameKind, NamedEvent};
pub use bareperf_core::record;
pub use bareperf_core::record::{BranchFilter, SampleFields};
pub use bareperf_core::sysfs::{Root, Tree, TreeError};
pub use bareperf_core::{
    Access, BpfProgramId, Cache, CacheOp, CacheResult, CgroupId, Count, Cpu, CpuSet, CpuSetError,
    DecodeError, Event, EventId, Pid, PmuType, Precision, ReadFormat, ReadValue, ReadValues,
    Reading, Status, Tid, Total, TracepointId, Unit, Value, WatchLen,
};
pub use bareperf_linux::Sysfs;
pub use bareperf_linux::process::{current_pid, current_tid};
#[doc(no_inline)]
pub use bareperf_metrics as metrics;
pub use comparison::Comparison;
pub use control::Control;
pub use counting::{Counter, CpuScope, Group, PerCpu};
pub use derived::{Derived, Ratio};
pub use descriptor::{Descriptor, guard_descriptors, set_descriptor_floor};
pub use error::{Error, ErrorKind, Operation};
pub use fd_ref::FdRef;
pub use list::{AsEvent, Events, MAX_EVENTS};
pub use names::{EventList, Names};
pub use sampling::{
    Batch, BatchIter, Clock, PerCpuSampler, Rate, Sampler, Sampling, SideRecords, Signal, Snapshot,
    Wake,
};
#[doc(hidden)]
pub use self_test::PmuFault;
pub use self_test::SelfTest;
pub use session::{Outcome, Session, SessionError};
pub use shape::{Dynamic, Fixed, List, ListIntoIter, Shape};
pub use target::Target;
pub use thread::{
    Fallback, Fence, Fenced, Iteration, MultiplexedCounters, MultiplexedRegion, Overhead, ReadPath,
    Region, ThreadCounters, Unfenced,
};

/// For the harness and the command.
#[doc(hidden)]
pub mod __private {
    pub use bareperf_core::names::{ShownName, modifiers_of};

    pub use crate::comparison::{Median, Percent};
    pub use crate::session::plan_for_this_machine;
    pub use crate::thread::Shuffler;
}

/// Keeps the crate's traits closed, so that they can grow.
mod sealed {
    pub trait Sealed {}
}
