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
        Self::open_with(path, 0, 0)
    }

    /// Opens a file for writing, empty, and makes it if it is not there.
    pub fn create(path: &CStr) -> Result<Self, Errno> {
        const O_WRONLY: usize = 1;
        const O_CREAT: usize = 0o100;
        const O_NOCTTY: usize = 0o400;
        const O_TRUNC: usize = 0o1000;
        Self::open_with(path, O_WRONLY | O_CREAT | O_NOCTTY | O_TRUNC, 0o666)
    }

    #[inline]
    fn open_with(path: &CStr, flags: usize, mode: usize) -> Result<Self, Errno> {
        const AT_FDCWD: isize = -100;
        const O_CLOEXEC: usize = 0o2_000_000;
        let flags = flags | O_CLOEXEC;
        // SAFETY: the kernel only reads the path, which ends in a NUL.
        uninterrupted(|| unsafe { syscall!(openat, AT_FDCWD, path.as_ptr(), flags, mode) })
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

    /// Reads once into memory that need not be cleared first. It is made in line, because a return
    /// after a system call is often mispredicted.
    #[inline(always)]
    pub(crate) fn read_uninit<'b>(
        &self,
        buffer: &'b mut [MaybeUninit<u8>],
    ) -> Result<&'b [u8], Errno> {
        // SAFETY: the kernel writes at most `len` bytes to the buffer, and returns how many it
        // wrote. Those are then initialised.
        unsafe {
            let len = syscall!(read, self.0, buffer.as_mut_ptr(), buffer.len())?;
            Ok(core::slice::from_raw_parts(buffer.as_ptr().cast(), len.min(buffer.len())))
        }
    }

    /// Moves the file's position back, if it has one.
    pub(crate) fn unread(&self, bytes: usize) {
        const SEEK_CUR: usize = 1;
        // SAFETY: the call touches no memory.
        let _ = unsafe { syscall!(lseek, self.0, bytes.wrapping_neg(), SEEK_CUR) };
    }

    /// The same file under a number that is at least `floor`.
    pub(crate) fn raised_to(self, floor: u32) -> Result<Self, Errno> {
        const F_DUPFD_CLOEXEC: usize = 1030;
        if self.0.cast_unsigned() >= floor {
            return Ok(self);
        }
        // SAFETY: the call touches no memory.
        match unsafe { syscall!(fcntl, self.0, F_DUPFD_CLOEXEC, floor) } {
            // The floor itself is past the limit of open files.
            Err(Errno::EINVAL) => Err(Errno::EMFILE),
            raised => raised.map(Self::adopt),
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
