//! A PMU's `format` files, which say where each term's bits go.

use crate::text::{cut, ranges};

/// The four words of an encoding: `config` to `config3`.
pub(crate) type Words = [u64; 4];

pub(crate) const WORD_NAMES: [&str; 4] = ["config", "config1", "config2", "config3"];

/// Some bits of one word, such as `config:0-7,32-35`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Format {
    word: usize,
    mask: u64,
}

impl Format {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (word, bits) = cut(text, b':');
        let word = WORD_NAMES.iter().position(|name| *name == word)?;
        let mut mask = 0;
        for range in ranges(bits?) {
            for bit in range? {
                mask |= 1u64.checked_shl(bit)?;
            }
        }
        Some(Self { word, mask })
    }

    /// The largest value that fits.
    pub(crate) fn max(self) -> u64 {
        u64::MAX.checked_shr(self.mask.count_zeros()).unwrap_or(0)
    }

    /// Spreads the value's bits over the field, from the lowest up. `None` if it does not fit.
    pub(crate) fn place(self, mut value: u64) -> Option<Words> {
        let mut bits = 0;
        for position in (0..64).filter(|position| self.mask >> position & 1 == 1) {
            bits |= (value & 1) << position;
            value >>= 1;
        }
        (value == 0).then(|| self.in_word(bits))
    }

    pub(crate) fn mask(self) -> Words {
        self.in_word(self.mask)
    }

    fn in_word(self, bits: u64) -> Words {
        core::array::from_fn(|word| if word == self.word { bits } else { 0 })
    }
}
