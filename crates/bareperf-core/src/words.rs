//! Bounds-checked reading of the kernel's 64-bit words, which may wrap around the end of a ring.

use crate::DecodeError;
use crate::record::Bytes;

pub(crate) type Word = [u8; 8];

/// Words in two pieces. They need no alignment. Taking some leaves the rest.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Words<'a> {
    pub(crate) head: &'a [Word],
    pub(crate) tail: &'a [Word],
}

impl<'a> Words<'a> {
    /// Odd bytes end the data.
    #[inline]
    pub(crate) fn new(head: &'a [u8], tail: &'a [u8]) -> Self {
        let (head, odd) = head.as_chunks();
        Self { head, tail: if odd.is_empty() { tail.as_chunks().0 } else { &[] } }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.head.len() + self.tail.len()
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<u64> {
        match self.head.get(index) {
            Some(word) => Some(u64::from_ne_bytes(*word)),
            None => {
                rarely();
                self.tail.get(index - self.head.len()).copied().map(u64::from_ne_bytes)
            }
        }
    }

    /// The words from `start` on.
    #[inline]
    pub(crate) fn from(self, start: usize) -> Option<Self> {
        match self.head.get(start..) {
            Some(head) => Some(Self { head, ..self }),
            None => {
                rarely();
                self.tail.get(start - self.head.len()..).map(|head| Self { head, tail: &[] })
            }
        }
    }

    #[inline]
    pub(crate) fn iter(self) -> impl DoubleEndedIterator<Item = u64> + Clone + use<'a> {
        self.head.iter().chain(self.tail).copied().map(u64::from_ne_bytes)
    }

    #[inline]
    pub(crate) fn bytes(self) -> Bytes<'a> {
        Bytes::new(self.head.as_flattened(), self.tail.as_flattened())
    }

    #[inline]
    pub(crate) fn take(&mut self, len: usize) -> Result<Self, DecodeError> {
        if let Some((head, rest)) = self.head.split_at_checked(len) {
            self.head = rest;
            return Ok(Self { head, tail: &[] });
        }
        let (tail, rest) =
            self.tail.split_at_checked(len - self.head.len()).ok_or(DecodeError::Truncated)?;
        let taken = Self { head: self.head, tail };
        *self = Self { head: rest, tail: &[] };
        Ok(taken)
    }

    /// Takes `count` items of `words` each. The count comes from the data, so it may be absurd.
    #[inline]
    pub(crate) fn items(&mut self, count: u64, words: usize) -> Result<Self, DecodeError> {
        self.take(
            usize::try_from(count)
                .ok()
                .and_then(|count| count.checked_mul(words))
                .ok_or(DecodeError::Truncated)?,
        )
    }

    #[inline]
    pub(crate) fn u64(&mut self) -> Result<u64, DecodeError> {
        self.take(1)?.get(0).ok_or(DecodeError::Truncated)
    }

    #[inline]
    pub(crate) fn u64_if(&mut self, present: bool) -> Result<Option<u64>, DecodeError> {
        present.then(|| self.u64()).transpose()
    }

    #[inline]
    pub(crate) fn u32_pair(&mut self) -> Result<(u32, u32), DecodeError> {
        self.u64().map(halves)
    }
}

/// Tells the compiler that a branch is seldom taken: at most one record wraps in each turn of a ring.
#[cold]
#[inline]
pub(crate) fn rarely() {}

/// The two 32-bit fields in a word, in the order of memory.
#[inline]
pub(crate) fn halves(word: u64) -> (u32, u32) {
    let [a, b, c, d, e, f, g, h] = word.to_ne_bytes();
    (u32::from_ne_bytes([a, b, c, d]), u32::from_ne_bytes([e, f, g, h]))
}

/// The two 16-bit fields in half a word.
#[inline]
pub(crate) fn quarters(half: u32) -> (u16, u16) {
    let [a, b, c, d] = half.to_ne_bytes();
    (u16::from_ne_bytes([a, b]), u16::from_ne_bytes([c, d]))
}
