//! The kernel's error numbers.

use core::fmt;

/// Why a system call failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(u16);

macro_rules! errnos {
    ($($name:ident = $number:literal)+) => {
        #[allow(missing_docs, reason = "errno(3) documents them")]
        impl Errno {
            $(pub const $name: Self = Self($number);)+
        }
    };
}

// The numbers are the same on both architectures.
errnos! {
    EPERM = 1 ENOENT = 2 ESRCH = 3 EINTR = 4 ENXIO = 6 E2BIG = 7 EBADF = 9 ECHILD = 10 EAGAIN = 11 ENOMEM = 12
    EACCES = 13 EBUSY = 16 EEXIST = 17 ENODEV = 19 ENOTDIR = 20 EINVAL = 22 ENFILE = 23 EMFILE = 24
    ENOTTY = 25 EFBIG = 27 ENOSPC = 28 ENAMETOOLONG = 36 ENOSYS = 38 ENODATA = 61
    EOVERFLOW = 75 EILSEQ = 84 EOPNOTSUPP = 95
}

impl Errno {
    /// The positive number.
    #[must_use]
    pub const fn get(self) -> i32 {
        self.0 as i32
    }

    #[inline]
    pub(crate) fn from_syscall(errno: syscalls::Errno) -> Self {
        Self(errno.into_raw() as u16)
    }
}

impl fmt::Display for Errno {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let errno = syscalls::Errno::new(self.get());
        match (errno.description(), errno.name()) {
            (Some(description), Some(name)) => write!(f, "{description} ({name})"),
            _ => write!(f, "error {}", self.0),
        }
    }
}

/// Makes a system call, and converts its error.
macro_rules! syscall {
    ($name:ident $(, $argument:expr)*) => {
        syscalls::syscall!(syscalls::Sysno::$name $(, $argument)*).map_err($crate::Errno::from_syscall)
    };
}
pub(crate) use syscall;

/// Repeats a call that a signal interrupted.
#[inline]
pub(crate) fn uninterrupted<T>(mut call: impl FnMut() -> Result<T, Errno>) -> Result<T, Errno> {
    loop {
        match call() {
            Err(Errno::EINTR) => {}
            result => return result,
        }
    }
}
