//! Raw Linux system calls for performance counters, and the read that needs none.
//!
//! An internal part of `bareperf`, with no stable API.

#![no_std]
#![deny(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[cfg(not(all(
    any(target_os = "linux", all(target_os = "none", feature = "assume-linux")),
    target_endian = "little",
    target_pointer_width = "64",
    any(target_arch = "x86_64", target_arch = "aarch64")
)))]
compile_error!(
    "bareperf needs 64-bit little-endian Linux on x86_64 or aarch64. If a program for a \
     `*-unknown-none` target will run there, turn on the feature `assume-linux`. bareperf-core builds anywhere"
);

#[cfg(target_arch = "aarch64")]
pub use bareperf_aarch64 as arch;
#[cfg(target_arch = "x86_64")]
pub use bareperf_x86_64 as arch;

pub mod bpf;
mod errno;
mod event_fd;
mod fd;
pub mod file;
mod fork;
pub mod heap;
mod mapped_arc;
mod mapped_vec;
mod mapping;
pub mod ownership;
mod poll;
pub mod process;
mod ring;
pub mod signals;
mod spare_stack;
mod sysfs;
mod user_read;
pub mod vdso;

pub use errno::Errno;
pub use event_fd::{BpfPrograms, EventFd, Subject};
pub use fd::{Fd, write_all};
pub use fork::ProcessToken;
pub use mapped_arc::MappedArc;
pub use mapped_vec::MappedVec;
pub use mapping::{LARGEST_PAGE, map_zeros};
pub use poll::{PollFd, poll};
pub use ring::{Direction, Pieces, Ring};
pub use spare_stack::{Signals, on_spare_stack};
pub use sysfs::Sysfs;
pub use user_read::{CounterPages, PagesView, Snapshot, Unreadable};
