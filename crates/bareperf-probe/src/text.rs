//! Short text that fits in a few atomic words.

use core::fmt::{self, Write};

/// UTF-8 never has this byte, so it marks the end, and no word of text is ever zero.
const PADDING: u8 = 0xff;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Text<const WORDS: usize>([[u8; 8]; WORDS]);

impl<const WORDS: usize> Text<WORDS> {
    /// As much as fits, and whether that is not all.
    pub(crate) fn clip(text: impl fmt::Display) -> (Self, bool) {
        let mut clipped = Self([[PADDING; 8]; WORDS]);
        let is_cut = write!(Filler(clipped.0.as_flattened_mut()), "{text}").is_err();
        (clipped, is_cut)
    }

    pub(crate) fn from_words(words: [u64; WORDS]) -> Self {
        Self(words.map(u64::to_ne_bytes))
    }

    pub(crate) fn words(&self) -> [u64; WORDS] {
        self.0.map(u64::from_ne_bytes)
    }

    pub(crate) fn as_str(&self) -> &str {
        self.0
            .as_flattened()
            .split(|byte| *byte == PADDING)
            .next()
            .and_then(|text| str::from_utf8(text).ok())
            .unwrap_or_default()
    }
}

impl<const WORDS: usize> fmt::Debug for Text<WORDS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

/// Fails at the first character that does not fit.
struct Filler<'a>(&'a mut [u8]);

impl Write for Filler<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let free = core::mem::take(&mut self.0);
        let len =
            (0..=text.len().min(free.len())).rfind(|len| text.is_char_boundary(*len)).unwrap_or(0);
        let (filled, rest) = free.split_at_mut_checked(len).ok_or(fmt::Error)?;
        for (slot, byte) in filled.iter_mut().zip(text.bytes()) {
            *slot = byte;
        }
        if len < text.len() {
            return Err(fmt::Error);
        }
        self.0 = rest;
        Ok(())
    }
}
