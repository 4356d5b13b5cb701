//! Sampled registers.

use crate::DecodeError;
use crate::words::Words;

const ABI_NONE: u64 = 0;
const ABI_32: u64 = 1;
const ABI_64: u64 = 2;

/// The registers that a mask chose, numbered as in the kernel's `asm/perf_regs.h`.
#[derive(Clone, Copy, Debug)]
pub struct Registers<'a> {
    mask: u64,
    is_32_bit: bool,
    values: Words<'a>,
}

impl<'a> Registers<'a> {
    pub(super) fn take(mask: u64, rest: &mut Words<'a>) -> Result<Option<Self>, DecodeError> {
        match rest.u64()? {
            ABI_NONE => Ok(None),
            abi @ (ABI_32 | ABI_64) => Ok(Some(Self {
                mask,
                is_32_bit: abi == ABI_32,
                values: rest.take(mask.count_ones() as usize)?,
            })),
            // Further bits announce further data.
            _ => Err(DecodeError::UnknownFormat),
        }
    }

    /// Whether the thread runs 32-bit code.
    #[must_use]
    pub fn is_32_bit(&self) -> bool {
        self.is_32_bit
    }

    /// One register, if the mask has it.
    #[must_use]
    pub fn get(&self, number: u32) -> Option<u64> {
        let bit = 1u64.checked_shl(number).filter(|bit| self.mask & bit != 0)?;
        self.values.get((self.mask & (bit - 1)).count_ones() as usize)
    }

    /// Each register's number and value.
    pub fn iter(&self) -> impl Iterator<Item = (u32, u64)> + Clone + use<'a> {
        let mask = self.mask;
        (0..64).filter(move |number| mask >> number & 1 == 1).zip(self.values.iter())
    }
}
