//! An owned file descriptor.

#![allow(unsafe_code, reason = "system calls on a descriptor")]

use core::ffi::CStr;
use core::mem::MaybeUninit;

use crate::errno::{Errno, syscall, uninterrupted};

/// A file descriptor, closed on drop.
#[derive(Debug)]
pub struct Fd(i32);

impl Fd {
    /// Opens a file or directory for reading.
    pub fn open(path: &CStr) -> Result<Self, Errno> {
        const AT_FDCWD: isize = -100;
        const O_CLOEXEC: usize = 0o2_000_000;
        // SAFETY: the kernel only reads the path, which ends in a NUL.
        uninterrupted(|| unsafe { syscall!(openat, AT_FDCWD, path.as_ptr(), O_CLOEXEC, 0) })
            .map(Self::adopt)
    }

    /// Takes over what a system call just returned.
    pub(crate) fn adopt(number: usize) -> Self {
        Self(number as i32)
    }

    /// The descriptor's number.
    #[inline]
    #[must_use]
    pub fn raw(&self) -> i32 {
        self.0
    }

    /// Reads once, and returns how many bytes came.
    pub fn read(&self, buffer: &mut [u8]) -> Result<usize, Errno> {
        // SAFETY: the kernel writes at most `len` bytes to the buffer.
        uninterrupted(|| unsafe { syscall!(read, self.0, buffer.as_mut_ptr(), buffer.len()) })
    }

    /// Reads once into memory that need not be cleared first.
    #[inline]
    pub fn read_uninit<'b>(&self, buffer: &'b mut [MaybeUninit<u8>]) -> Result<&'b [u8], Errno> {
        // SAFETY: the kernel writes at most `len` bytes to the buffer, and returns how many it
        // wrote. Those are then initialised.
        unsafe {
            let len = uninterrupted(|| syscall!(read, self.0, buffer.as_mut_ptr(), buffer.len()))?;
            Ok(core::slice::from_raw_parts(buffer.as_ptr().cast(), len.min(buffer.len())))
        }
    }

    /// One read of whole words, made in line: a return after a system call is often mispredicted.
    /// A failure reads nothing.
    #[inline(always)]
    pub fn read_words<'b>(&self, buffer: &'b mut [MaybeUninit<u64>]) -> &'b [u64] {
        // SAFETY: as in `read_uninit`.
        unsafe {
            let len = syscall!(read, self.0, buffer.as_mut_ptr(), size_of_val(buffer)).unwrap_or(0);
            core::slice::from_raw_parts(buffer.as_ptr().cast(), (len / 8).min(buffer.len()))
        }
    }

    /// Reads a directory's next entries, and returns how many bytes they take.
    pub(crate) fn read_entries(&self, buffer: &mut [u8]) -> Result<usize, Errno> {
        // SAFETY: the kernel writes at most `len` bytes to the buffer.
        uninterrupted(|| unsafe { syscall!(getdents64, self.0, buffer.as_mut_ptr(), buffer.len()) })
    }
}

impl Drop for Fd {
    fn drop(&mut self) {
        // SAFETY: this value owns the descriptor. Linux releases it even if the call fails.
        let _ = unsafe { syscall!(close, self.0) };
    }
}

/// Writes all of `bytes` to a descriptor that the caller owns.
pub fn write_all(fd: i32, mut bytes: &[u8]) -> Result<(), Errno> {
    while !bytes.is_empty() {
        // SAFETY: the kernel only reads the bytes.
        match uninterrupted(|| unsafe { syscall!(write, fd, bytes.as_ptr(), bytes.len()) })? {
            0 => return Err(Errno::ENOSPC),
            written => bytes = bytes.get(written..).unwrap_or_default(),
        }
    }
    Ok(())
}
