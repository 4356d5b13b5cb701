//! The unit of a count.

use core::fmt;

/// A short name such as `Joules` or `MiB`, held inline so that a count borrows nothing.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(align(8))]
pub struct Unit([u8; Unit::MAX_LEN]);

impl Unit {
    /// The most bytes in a unit.
    pub const MAX_LEN: usize = 16;

    /// The unit of a plain number of events.
    pub const NONE: Self = Self([0; Self::MAX_LEN]);

    /// `ns`, the unit of the clock events.
    pub const NANOSECONDS: Self = Self(*b"ns\0\0\0\0\0\0\0\0\0\0\0\0\0\0");

    /// `None` if `name` is longer than [`MAX_LEN`](Self::MAX_LEN) bytes, or holds a NUL.
    #[must_use]
    pub const fn new(name: &str) -> Option<Self> {
        let mut unit = Self::NONE;
        let mut free = unit.0.as_mut_slice();
        let mut name = name.as_bytes();
        while let [byte, rest @ ..] = name {
            let ([slot, later @ ..], 1..) = (free, *byte) else { return None };
            *slot = *byte;
            (name, free) = (rest, later);
        }
        Some(unit)
    }

    /// The name, which is empty for [`NONE`](Self::NONE).
    #[must_use]
    pub fn as_str(&self) -> &str {
        let name = self.0.split(|&byte| byte == 0).next();
        name.and_then(|name| str::from_utf8(name).ok()).unwrap_or_default()
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Unit").field(&self.as_str()).finish()
    }
}
