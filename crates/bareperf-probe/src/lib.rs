//! Probes that can live inside an allocator or a signal handler: no std, no heap, no locks.
//!
//! ```
//! use bareperf::Event;
//! use bareperf_probe::{Format, Report, branch, scope};
//!
//! fn parse(text: &str) -> Option<u32> {
//!     scope!();
//!     if branch!(text.is_empty(), "empty input") {
//!         return None;
//!     }
//!     text.parse().ok()
//! }
//!
//! bareperf_probe::set_up(&[Event::CYCLES, Event::INSTRUCTIONS])?;
//! bareperf_probe::attach_thread()?;
//! parse("42");
//! println!("{}", Report::take()?.display(Format::Table));
//! # Ok::<(), bareperf_probe::ProbeError>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Total a block's calls, time and events | [`scope!`] |
//! | The same, where the begin and the end are apart | [`region!`] |
//! | The same for a future, across its polls and threads | [`scoped!`], [`counted`] |
//! | The same for a fiber | [`Fiber`] |
//! | The same for each operation of an allocator | [`Measured`] |
//! | Get quantiles, self cost, the slowest calls or a trace | [`Probes`] |
//! | Count how a condition falls | [`branch!`] |
//! | Count things that come and go | [`Tallies`] |
//! | Keep each thread's last few doings | [`History`] |
//! | Learn where a task got stuck | [`Watchdog`] |
//! | Print any of it | [`Report`] |
//!
//! # Features
//! - `enabled` (default): without it, all of the above compile to nothing.
//! - `threads`: each thread keeps its [`Recorder`] in thread-local storage, and can attach by itself. It
//!   needs a C library, but not std.
//! - `std`: the same, and a thread for the watchdog.

#![no_std]
#![deny(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[cfg(feature = "std")]
extern crate std;

mod allocation;
mod allocator;
mod attach;
mod branch;
mod budget;
mod clock;
mod cost;
mod current;
mod entry_cell;
mod environment;
mod equipment;
mod error;
mod findings;
#[cfg(feature = "threads")]
mod foreign;
#[cfg(feature = "threads")]
mod foreign_scope;
mod frame;
mod gate;
mod histogram;
mod history;
mod host;
mod macros;
mod on_fiber;
mod options;
mod overhead;
mod published;
mod quick;
mod reads;
mod recorder;
mod region;
mod registry;
mod report;
mod report_file;
mod sampling;
mod scope;
mod section;
mod settle;
mod setup;
mod site;
mod store;
mod sync;
mod tallies;
mod tally;
mod task;
mod text;
#[cfg(feature = "threads")]
mod this_thread;
mod thread_events;
#[cfg(feature = "threads")]
mod thread_storage;
mod totals;
mod watchdog;
#[cfg(feature = "std")]
mod watchdog_thread;

pub use allocator::Measured;
#[doc(no_inline)]
pub use bareperf;
pub use clock::now;
pub use cost::{Call, Cost};
pub use current::set_recorder_lookup;
pub use entry_cell::Entry;
pub use error::ProbeError;
pub use histogram::Histogram;
pub use history::{History, ThreadHistory};
pub use options::{Options, Probes};
pub use overhead::Overhead;
pub use recorder::{Recorder, RecorderRef};
pub use region::Region;
pub use report::{Format, Report};
pub use setup::{MAX_EVENTS, set_up, set_up_named, shut_down};
pub use site::{Site, SiteKind};
pub use store::CallKind;
pub use tallies::Tallies;
pub use tally::{Tally, TallySnapshot};
pub use task::{Counted, Fiber, Scoped, counted};
#[cfg(feature = "threads")]
pub use this_thread::{attach_thread, detach_thread};
pub use totals::{BranchTotals, ScopeTotals};
pub use watchdog::{Stall, Watchdog};
#[cfg(feature = "std")]
pub use watchdog_thread::WatchdogThread;

/// What the macros expand to, and what the other front ends need.
#[doc(hidden)]
pub mod __private {
    pub use crate::allocation::{AnySize, SizeClasses};
    pub use crate::branch::count_branch;
    pub use crate::current::current;
    pub use crate::environment::{events_named, metrics_named, report_named};
    #[cfg(feature = "threads")]
    pub use crate::foreign::{Declaration, keep_clear_of_the_host, on_first_use};
    #[cfg(feature = "threads")]
    pub use crate::foreign_scope::{ForeignKey, ForeignScope};
    pub use crate::registry::{SpanSite, site_of_span};
    pub use crate::scope::{Scope, is_held_across_await};
    pub use crate::site::{INERT_SITE, Keys, site_of_key};
    pub use crate::task::{Task, Turn};
}
