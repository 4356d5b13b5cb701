//! The registers and the stack that a sample copied, and all that differs between the CPUs.

use std::cell::Cell;

use addr2line::gimli::Register;
use bareperf::record::{self, Sample};

pub(crate) use arch::SAMPLED_REGISTERS;
pub(super) use arch::{FP, RETURN_ADDRESS, SIGNAL_RETURN, SP};

/// Those that one frame passes on to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Registers {
    pub(super) ip: u64,
    pub(super) sp: u64,
    pub(super) fp: u64,
    /// On aarch64 the link register. On x86_64, whose tables have no such register, the same as `ip`.
    pub(super) link: u64,
}

#[cfg(target_arch = "x86_64")]
mod arch {
    use addr2line::gimli::{Register, X86_64};
    use framehop::UnwindRegsNative;

    use super::Registers;

    /// Those that perf asks for, so that it can unwind the file too.
    pub(crate) const SAMPLED_REGISTERS: u64 = 0xff0fff;
    /// For each of DWARF's numbers, the kernel's.
    pub(super) const KERNEL_NUMBERS: [u32; 17] =
        [0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8];
    pub(super) const IP: Register = X86_64::RA;
    pub(crate) const SP: Register = X86_64::RSP;
    pub(crate) const FP: Register = X86_64::RBP;
    pub(crate) const RETURN_ADDRESS: Register = X86_64::RA;
    pub(super) const ADDRESS_MASK: u64 = u64::MAX;
    /// `mov $15, %rax; syscall`
    pub(crate) const SIGNAL_RETURN: &[u8] = &[0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05];
    /// Where a signal's frame has `ip`, `sp`, `fp` and `link`.
    pub(super) const IN_A_SIGNAL_FRAME: [u64; 4] = [168, 160, 120, 168];

    impl Registers {
        pub(crate) fn for_framehop(self) -> UnwindRegsNative {
            UnwindRegsNative::new(self.ip, self.sp, self.fp)
        }

        pub(crate) fn of_framehop(ip: u64, registers: &UnwindRegsNative) -> Self {
            Self::returning_to(ip, registers.sp(), registers.bp())
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod arch {
    use addr2line::gimli::{AArch64, Register};
    use framehop::UnwindRegsNative;

    use super::Registers;

    /// Those that perf asks for, so that it can unwind the file too.
    pub(crate) const SAMPLED_REGISTERS: u64 = 0x1_ffff_ffff;
    /// For each of DWARF's numbers, the kernel's.
    pub(super) const KERNEL_NUMBERS: [u32; 33] = [
        0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24,
        25, 26, 27, 28, 29, 30, 31, 32,
    ];
    pub(super) const IP: Register = AArch64::PC;
    pub(crate) const SP: Register = AArch64::SP;
    pub(crate) const FP: Register = AArch64::X29;
    pub(crate) const RETURN_ADDRESS: Register = AArch64::X30;
    /// A return address may have a signature above this.
    pub(super) const ADDRESS_MASK: u64 = (1 << 48) - 1;
    /// `mov x8, #139; svc #0`
    pub(crate) const SIGNAL_RETURN: &[u8] = &[0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4];
    /// Where a signal's frame has `ip`, `sp`, `fp` and `link`.
    pub(super) const IN_A_SIGNAL_FRAME: [u64; 4] = [568, 560, 544, 552];

    impl Registers {
        pub(crate) fn for_framehop(self) -> UnwindRegsNative {
            UnwindRegsNative::new(self.link, self.sp, self.fp)
        }

        pub(crate) fn of_framehop(ip: u64, registers: &UnwindRegsNative) -> Self {
            Self::returning_to(ip, registers.sp(), registers.fp())
        }
    }
}

/// Any register of the innermost frame.
pub(super) fn sampled(all: &record::Registers<'_>, register: Register) -> Option<u64> {
    all.get(*arch::KERNEL_NUMBERS.get(usize::from(register.0))?)
}

/// A return address without any signature.
pub(super) fn unsigned(address: u64) -> u64 {
    address & arch::ADDRESS_MASK
}

impl Registers {
    /// `None` for a 32-bit program, whose stack is left to the kernel.
    pub(super) fn of_sample(all: &record::Registers<'_>) -> Option<Self> {
        let [ip, sp, fp, link] = [arch::IP, SP, FP, RETURN_ADDRESS].map(|name| sampled(all, name));
        (!all.is_32_bit()).then_some(Self { ip: ip?, sp: sp?, fp: fp?, link: link? })
    }

    pub(super) fn returning_to(address: u64, sp: u64, fp: u64) -> Self {
        Self { ip: unsigned(address), sp, fp, link: unsigned(address) }
    }

    pub(super) fn get(&self, register: Register) -> Option<u64> {
        match register {
            SP => Some(self.sp),
            FP => Some(self.fp),
            RETURN_ADDRESS => Some(self.link),
            _ => None,
        }
    }

    /// Those of the code that a signal interrupted, given those with which its handler returns.
    pub(super) fn before_the_signal(&self, stack: &StackCopy<'_>) -> Option<Self> {
        let [ip, sp, fp, link] =
            arch::IN_A_SIGNAL_FRAME.map(|offset| stack.word(self.sp.wrapping_add(offset)));
        Some(Self { ip: ip?, sp: sp?, fp: fp?, link: link? })
    }
}

pub(super) struct StackCopy<'a> {
    start: u64,
    /// It may wrap around the ring's end, though never within a word.
    parts: (&'a [u8], &'a [u8]),
    /// Otherwise the stack ended first, or the next page was not there.
    is_full: bool,
    was_overrun: Cell<bool>,
}

impl<'a> StackCopy<'a> {
    pub(super) fn of_sample(sample: &Sample<'a>, start: u64, wanted_bytes: u32) -> Self {
        let parts = sample.user_stack().map(|stack| stack.as_slices()).unwrap_or_default();
        // The kernel copies a little less where the record would otherwise be too large.
        let is_full = parts.0.len() + parts.1.len() >= wanted_bytes as usize / 8 * 7;
        Self { start, parts, is_full, was_overrun: Cell::new(false) }
    }

    pub(super) fn word(&self, address: u64) -> Option<u64> {
        let (head, tail) = self.parts;
        let offset = address.checked_sub(self.start)? as usize;
        let rest = match offset.checked_sub(head.len()) {
            Some(offset) => tail.get(offset..),
            None => head.get(offset..),
        };
        let word = rest.and_then(<[u8]>::first_chunk).copied().map(u64::from_ne_bytes);
        self.was_overrun.set(word.is_none() && offset < PLAUSIBLE_STACK_BYTES);
        word
    }

    /// Whether the last read failed for want of a larger copy.
    pub(super) fn is_too_small(&self) -> bool {
        self.is_full && self.was_overrun.get()
    }
}

/// An address farther up than this is not on the stack at all.
const PLAUSIBLE_STACK_BYTES: usize = 8 << 20;
