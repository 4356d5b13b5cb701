//! Bounds-checked reading of the kernel's bytes.

use core::fmt;

/// Bytes that do not have the layout they should.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DecodeError {
    /// The bytes end before a field does.
    Truncated,
    /// The format has a flag whose layout this version does not know.
    UnknownFormat,
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Truncated => "the data ends in the middle of a field",
            Self::UnknownFormat => "the format has a flag whose layout is unknown",
        })
    }
}

impl core::error::Error for DecodeError {}

/// The bytes not yet decoded. They need no alignment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cursor<'a>(pub(crate) &'a [u8]);

impl<'a> Cursor<'a> {
    #[inline]
    pub(crate) fn array<const N: usize>(&mut self) -> Result<&'a [u8; N], DecodeError> {
        let (head, rest) = self.0.split_first_chunk().ok_or(DecodeError::Truncated)?;
        self.0 = rest;
        Ok(head)
    }

    #[inline]
    pub(crate) fn u64(&mut self) -> Result<u64, DecodeError> {
        self.array().copied().map(u64::from_ne_bytes)
    }

    #[inline]
    pub(crate) fn u64_if(&mut self, present: bool) -> Result<Option<u64>, DecodeError> {
        present.then(|| self.u64()).transpose()
    }

    /// Takes `count` items of `size` bytes. The count comes from the data, so it may be absurd.
    #[inline]
    pub(crate) fn items(&mut self, count: u64, size: usize) -> Result<&'a [u8], DecodeError> {
        let (head, rest) = usize::try_from(count)
            .ok()
            .and_then(|count| count.checked_mul(size))
            .and_then(|len| self.0.split_at_checked(len))
            .ok_or(DecodeError::Truncated)?;
        self.0 = rest;
        Ok(head)
    }
}
