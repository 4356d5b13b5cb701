//! Keeping hold of descriptors inside a process that does not know about them.
//!
//! A host may close any number, or put a file of its own there. Every event has an id that the
//! kernel never gives again, so the id tells whether a number still stands for our event. An
//! `ioctl` asks for it before anything that acts on a descriptor, `close` included.
//!
//! A read cannot afford that second call, so it checks the id within the data instead. By then it
//! has taken some of the host's bytes, which can be put back only where the file has a position.
//! Guarded reads ask first. The first loss turns them on for the whole process, since a host that
//! took one of our numbers has likely taken others.

#![allow(unsafe_code, reason = "the ioctl that gives an event's id")]

use core::mem::{ManuallyDrop, MaybeUninit};
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU32};

use bareperf_core::{EventId, ReadFormat};

use crate::errno::{Errno, syscall, uninterrupted};
use crate::{Fd, arch};

static FLOOR: AtomicU32 = AtomicU32::new(0);
static READS_ARE_GUARDED: AtomicBool = AtomicBool::new(false);

/// Gives events that are opened from now on numbers of at least `floor`.
pub fn set_floor(floor: u32) {
    FLOOR.store(floor, Relaxed);
}

/// The lowest number that an event gets.
#[must_use]
pub fn floor() -> u32 {
    FLOOR.load(Relaxed)
}

/// Makes every read ask first whether the descriptor is still ours.
pub fn guard_reads() {
    READS_ARE_GUARDED.store(true, Relaxed);
}

/// The descriptor of an event. Once the host has taken it, every use gives `EBADF`.
#[derive(Debug)]
pub(crate) struct OwnedEvent {
    /// As bytes, which need no padding. Handles hold dozens of these inline.
    id: [u8; 8],
    fd: ManuallyDrop<Fd>,
}

impl OwnedEvent {
    pub(crate) fn new(fd: Fd) -> Result<Self, Errno> {
        let fd = fd.raised_to(floor())?;
        Ok(Self { id: id_behind(&fd)?.get().to_ne_bytes(), fd: ManuallyDrop::new(fd) })
    }

    #[inline]
    pub(crate) fn id(&self) -> EventId {
        EventId::new(u64::from_ne_bytes(self.id))
    }

    /// The number, whatever it stands for now.
    #[inline]
    pub(crate) fn number(&self) -> i32 {
        self.fd.raw()
    }

    /// The descriptor, if it is still the event's.
    #[inline(always)]
    pub(crate) fn checked(&self) -> Result<&Fd, Errno> {
        self.check().map(|()| &*self.fd)
    }

    arch::rarely_called! {
        fn check(&self) -> Result<(), Errno> {
            match id_behind(&self.fd) {
                Ok(id) if id == self.id() => Ok(()),
                // These are how other kinds of file turn down a request that they do not know.
                Ok(_) | Err(Errno::EBADF | Errno::ENOTTY | Errno::EINVAL) => Err(lost()),
                Err(errno) => Err(errno),
            }
        }
    }

    /// One read of an event that was opened with `format`.
    #[inline(always)]
    pub(crate) fn read<'b>(
        &self,
        format: ReadFormat,
        buffer: &'b mut [MaybeUninit<u8>],
    ) -> Result<&'b [u8], Errno> {
        if READS_ARE_GUARDED.load(Relaxed) || !format.contains(ReadFormat::ID) {
            return self.read_guarded(buffer);
        }
        let read = self.fd.read_uninit(buffer);
        // The leader's id follows all that a reading of it alone would have without one.
        let id_at = format.difference(ReadFormat::ID.union(ReadFormat::LOST)).size(1);
        let id = read.ok().and_then(|bytes| bytes.get(id_at..)?.first_chunk());
        if id == Some(&self.id) { read } else { self.without_our_id(read) }
    }

    #[inline(never)]
    fn read_guarded<'b>(&self, buffer: &'b mut [MaybeUninit<u8>]) -> Result<&'b [u8], Errno> {
        self.checked()?.read_uninit(buffer)
    }

    #[cold]
    #[inline(never)]
    fn without_our_id<'b>(&self, read: Result<&'b [u8], Errno>) -> Result<&'b [u8], Errno> {
        match read {
            Ok(taken @ [_, ..]) => {
                self.fd.unread(taken.len());
                Err(lost())
            }
            // An event can fail or give nothing too.
            _ => self.checked().and(read),
        }
    }
}

impl Drop for OwnedEvent {
    fn drop(&mut self) {
        if self.checked().is_ok() {
            // SAFETY: the field is not used again.
            unsafe { ManuallyDrop::drop(&mut self.fd) }
        }
    }
}

#[inline]
fn lost() -> Errno {
    guard_reads();
    Errno::EBADF
}

fn id_behind(fd: &Fd) -> Result<EventId, Errno> {
    const PERF_EVENT_IOC_ID: usize = 0x8008_2407;
    let mut id = 0u64;
    // SAFETY: the request's number says that it writes one 64-bit word, and only events take it.
    uninterrupted(|| unsafe { syscall!(ioctl, fd.raw(), PERF_EVENT_IOC_ID, &raw mut id) })?;
    Ok(EventId::new(id))
}
