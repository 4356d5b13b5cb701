//! A field of any length.

use core::fmt;

use crate::DecodeError;

/// Bytes inside a ring: in one piece, or in two where they wrap around its end.
#[derive(Clone, Copy, Default)]
pub struct Bytes<'a> {
    head: &'a [u8],
    tail: &'a [u8],
}

impl<'a> Bytes<'a> {
    #[inline]
    pub(crate) fn new(head: &'a [u8], tail: &'a [u8]) -> Self {
        if head.is_empty() { Self { head: tail, tail: &[] } } else { Self { head, tail } }
    }

    /// How many there are.
    #[inline]
    #[must_use]
    pub fn len(&self) -> usize {
        self.head.len() + self.tail.len()
    }

    /// Whether there are none.
    #[inline]
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.head.is_empty()
    }

    /// Both pieces. The second is empty unless the bytes wrap.
    #[inline]
    #[must_use]
    pub fn as_slices(&self) -> (&'a [u8], &'a [u8]) {
        (self.head, self.tail)
    }

    /// Each byte.
    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = u8> + Clone + use<'a> {
        self.head.iter().chain(self.tail).copied()
    }

    /// Copies them into one piece, and returns the part of `buffer` filled.
    ///
    /// # Errors
    /// If the buffer is too small, whether or not the bytes wrap.
    pub fn copy_into<'b>(&self, buffer: &'b mut [u8]) -> Result<&'b [u8], DecodeError> {
        let filled = buffer.get_mut(..self.len()).ok_or(DecodeError::BufferTooSmall)?;
        for (slot, byte) in filled.iter_mut().zip(self.head) {
            *slot = *byte;
        }
        for (slot, byte) in filled.iter_mut().skip(self.head.len()).zip(self.tail) {
            *slot = *byte;
        }
        Ok(filled)
    }

    pub(crate) fn slice(self, start: usize, len: usize) -> Result<Self, DecodeError> {
        let end = start
            .checked_add(len)
            .filter(|end| *end <= self.len())
            .ok_or(DecodeError::Truncated)?;
        let split = self.head.len();
        let head = self.head.get(start.min(split)..end.min(split));
        let tail = self.tail.get(start.saturating_sub(split)..end.saturating_sub(split));
        Ok(Self::new(head.unwrap_or_default(), tail.unwrap_or_default()))
    }

    /// The text before the first NUL.
    pub(crate) fn c_string(self) -> Result<Self, DecodeError> {
        self.slice(0, self.iter().position(|byte| byte == 0).ok_or(DecodeError::Truncated)?)
    }
}

impl<T: AsRef<[u8]> + ?Sized> PartialEq<&T> for Bytes<'_> {
    fn eq(&self, other: &&T) -> bool {
        self.iter().eq(other.as_ref().iter().copied())
    }
}

impl fmt::Debug for Bytes<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "b\"{}{}\"", self.head.escape_ascii(), self.tail.escape_ascii())
    }
}
