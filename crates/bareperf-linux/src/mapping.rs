//! Memory straight from the kernel.

#![allow(unsafe_code, reason = "mmap and its kin")]

use core::mem::ManuallyDrop;
use core::ptr::{self, NonNull};

use crate::errno::{Errno, syscall, uninterrupted};
use crate::fd::Fd;

const PROT_READ: usize = 1;
const PROT_WRITE: usize = 2;
const MAP_SHARED: usize = 1;
const MAP_PRIVATE: usize = 2;
const MAP_ANONYMOUS: usize = 0x20;
const MAP_NORESERVE: usize = 0x4000;
const MADV_NOHUGEPAGE: usize = 15;
const MADV_WIPEONFORK: usize = 18;
const MREMAP_MAYMOVE: usize = 1;

/// A multiple of every size that a page can have.
pub const LARGEST_PAGE: usize = 64 << 10;

/// Whether a shared mapping may be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Protection {
    ReadOnly,
    ReadWrite,
}

fn address(result: Result<usize, Errno>) -> Result<NonNull<u8>, Errno> {
    NonNull::new(ptr::with_exposed_provenance_mut(result?)).ok_or(Errno::ENOMEM)
}

/// Maps the start of an event. A forked child does not inherit the mapping, so its owner must
/// track that, and release it with [`unmap`].
pub(crate) fn map_event(fd: &Fd, len: usize, protection: Protection) -> Result<NonNull<u8>, Errno> {
    let protection = match protection {
        Protection::ReadOnly => PROT_READ,
        Protection::ReadWrite => PROT_READ | PROT_WRITE,
    };
    // SAFETY: the kernel picks a free address, so no memory in use changes.
    address(uninterrupted(|| unsafe {
        syscall!(mmap, 0, len, protection, MAP_SHARED, fd.raw(), 0)
    }))
}

/// # Safety
/// The range must be a mapping that the caller owns, and never uses again.
pub(crate) unsafe fn unmap(start: NonNull<u8>, len: usize) {
    // SAFETY: the caller's promise. A failure could only leave the memory mapped.
    let _ = unsafe { syscall!(munmap, start.as_ptr(), len) };
}

/// Whether anything is mapped at the start of this page.
pub(crate) fn is_mapped(page: *const u8) -> bool {
    const MADV_NORMAL: usize = 0;
    // SAFETY: this advice changes no contents.
    unsafe { syscall!(madvise, page, 1, MADV_NORMAL) }.is_ok()
}

/// Maps zeros for the life of the process. Only the pages that are written take memory.
///
/// A forked child gets a copy of the first `inherited` bytes, and zeros again for the rest. Unless
/// `inherited` covers all of them, it must be a multiple of [`LARGEST_PAGE`].
pub fn map_zeros(len: usize, inherited: usize) -> Result<NonNull<u8>, Errno> {
    let memory = Anonymous::with_flags(len, MAP_NORESERVE)?;
    // One write would make a whole huge page resident. A kernel that has none refuses the advice.
    if memory.advise_from(0, MADV_NOHUGEPAGE) == Err(Errno::ENOMEM) {
        return Err(Errno::ENOMEM);
    }
    if inherited < len {
        memory.advise_from(inherited, MADV_WIPEONFORK)?;
    }
    Ok(ManuallyDrop::new(memory).start())
}

/// Private memory that starts as zeros, unmapped on drop.
#[derive(Debug)]
pub(crate) struct Anonymous {
    start: NonNull<u8>,
    len: usize,
}

impl Anonymous {
    pub(crate) fn new(len: usize) -> Result<Self, Errno> {
        Self::with_flags(len, 0)
    }

    #[inline]
    fn with_flags(len: usize, flags: usize) -> Result<Self, Errno> {
        let flags = flags | MAP_PRIVATE | MAP_ANONYMOUS;
        // SAFETY: the kernel picks a free address, so no memory in use changes.
        let mapped = uninterrupted(|| unsafe {
            syscall!(mmap, 0, len, PROT_READ | PROT_WRITE, flags, -1isize, 0)
        });
        Ok(Self { start: address(mapped)?, len })
    }

    /// Memory that a forked child sees as zeros again. Needs Linux 4.14.
    pub(crate) fn wiped_on_fork(len: usize) -> Result<Self, Errno> {
        let memory = Self::new(len)?;
        memory.advise_from(0, MADV_WIPEONFORK)?;
        Ok(memory)
    }

    /// Memory whose lowest page faults, as befits a stack.
    pub(crate) fn with_guard_page(len: usize) -> Result<Self, Errno> {
        const PROT_NONE: usize = 0;
        let memory = Self::new(len)?;
        // SAFETY: nothing uses the memory yet.
        uninterrupted(|| unsafe { syscall!(mprotect, memory.start.as_ptr(), 1, PROT_NONE) })?;
        Ok(memory)
    }

    #[inline]
    fn advise_from(&self, offset: usize, advice: usize) -> Result<(), Errno> {
        let start = self.start.as_ptr().wrapping_add(offset);
        let len = self.len.saturating_sub(offset);
        // SAFETY: the advice concerns only this value's memory.
        uninterrupted(|| unsafe { syscall!(madvise, start, len, advice) }).map(drop)
    }

    /// Grows the memory, which may move it.
    pub(crate) fn grow(&mut self, len: usize) -> Result<(), Errno> {
        // SAFETY: this value owns the range, and `&mut self` shows that nothing borrows it.
        self.start = address(uninterrupted(|| unsafe {
            syscall!(mremap, self.start.as_ptr(), self.len, len, MREMAP_MAYMOVE)
        }))?;
        self.len = len;
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn start(&self) -> NonNull<u8> {
        self.start
    }

    /// The start, loaded anew. So the compiler need not keep an earlier load in a register.
    #[inline(always)]
    pub(crate) fn start_again(&self) -> NonNull<u8> {
        // SAFETY: a reference is valid for reads.
        unsafe { core::ptr::read_volatile(&self.start) }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }
}

impl Drop for Anonymous {
    fn drop(&mut self) {
        // SAFETY: this value owns the range, in a forked child too.
        unsafe { unmap(self.start, self.len) }
    }
}
