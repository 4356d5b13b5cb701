//! All of the store's `unsafe` code. Three rules make it sound, and only this module can break them.
//!
//! 1. **Memory is never unmapped, and never changes its type.** So every reference into it is
//!    `'static`, and a stale one reads stale numbers but nothing worse.
//! 2. **Memory that a fork wipes holds only [`Zeroed`] types,** which are valid as zeros and have nothing
//!    that the compiler could take for constant. So it may be wiped under any reference. Only a
//!    signal handler that forks in the middle of a probe is not catered for, as the manual says.
//! 3. **What is not atomic is touched by one thread at a time.** That is a seat's counters, which would
//!    misread or fault on any other, and the first readings in its slots. A [`Key`] never leaves the
//!    thread that got it, and is never given out twice. A room holds that key only while its seat is
//!    equipped for that thread in this process, and an [`Attached`] comes only from a key that matches.
//!    Whoever has one lets go of it before anything can release the seat, which in this crate means
//!    before returning to the user's code.
//!
//! Another thread drops a seat's equipment in two cases: in a forked child, where the room's key is
//! wiped, and once the kernel says that the holder has exited.

#![allow(
    unsafe_code,
    reason = "typed views of mappings, and counters that only their thread touches"
)]

mod memory;
mod seat;
mod table;

pub(crate) use memory::{Arena, FreeList, Link, Words, Zeroed, wiped, zeroed};
pub(crate) use seat::{Attached, Keeper, Key, Lease, NO_ROOM, Process, Room, Seats};
pub(crate) use table::{Claim, Closing, IdCell, OwnSlot, SiteId};
