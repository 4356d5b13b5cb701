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
//! | Count how a condition falls | [`branch!`] |
//! | Count things that come and go | [`Tallies`] |
//! | Keep each thread's last few doings | [`History`] |
//! | Learn where a task got stuck | [`Watchdog`] |
//! | Print any of it | [`Report`] |
//!
//! # Features
//! - `enabled` (default): without it, all of the above compile to nothing.
//! - `std`: `attach_thread`, which keeps a [`Recorder`] in thread-local storage, and a thread for the
//!   watchdog.

#![no_std]
#![deny(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[cfg(feature = "std")]
extern crate std;

mod block;
mod clock;
mod current;
mod entry_cell;
mod error;
mod gate;
mod history;
mod macros;
mod probe;
mod published;
mod recorder;
mod report;
mod section;
mod setup;
mod site;
mod slot;
mod sums;
mod sync;
mod tallies;
mod tally;
mod text;
mod thread_events;
mod totals;
mod watchdog;
#[cfg(feature = "std")]
mod watchdog_thread;

#[doc(no_inline)]
pub use bareperf;
pub use clock::now;
pub use current::set_recorder_lookup;
#[cfg(feature = "std")]
pub use current::{attach_thread, detach_thread};
pub use entry_cell::Entry;
pub use error::ProbeError;
pub use history::{History, ThreadHistory};
pub use recorder::{Recorder, RecorderRef};
pub use report::{Format, Report};
pub use setup::{MAX_EVENTS, set_up, set_up_named, shut_down};
pub use site::{Site, SiteKind};
pub use tallies::Tallies;
pub use tally::{Tally, TallySnapshot};
pub use totals::{BranchTotals, ScopeTotals};
pub use watchdog::{Stall, Watchdog};
#[cfg(feature = "std")]
pub use watchdog_thread::WatchdogThread;

/// What the macros expand to.
#[doc(hidden)]
pub mod __private {
    pub use crate::current::current;
    pub use crate::probe::{NoScope, Scope, count_branch};
}
