//! The hardware's record of the last branches.

use crate::DecodeError;
use crate::words::Words;

bitflags::bitflags! {
    /// Which branches to record, and what about them: the kernel's `branch_sample_type`. With no
    /// privilege level, the event's own apply.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    #[repr(transparent)]
    pub struct BranchFilter: u64 {
        /// Those into user space.
        const USER = 1;
        /// Those into the kernel.
        const KERNEL = 1 << 1;
        /// Those into the hypervisor.
        const HV = 1 << 2;
        /// Any kind.
        const ANY = 1 << 3;
        /// Any call.
        const ANY_CALL = 1 << 4;
        /// Any return.
        const ANY_RETURN = 1 << 5;
        /// Indirect calls.
        const IND_CALL = 1 << 6;
        /// Aborts of transactions.
        const ABORT_TX = 1 << 7;
        /// Those inside a transaction.
        const IN_TX = 1 << 8;
        /// Those outside any transaction.
        const NO_TX = 1 << 9;
        /// Conditional branches.
        const COND = 1 << 10;
        /// The calls not yet returned from.
        const CALL_STACK = 1 << 11;
        /// Indirect jumps.
        const IND_JUMP = 1 << 12;
        /// Direct calls.
        const CALL = 1 << 13;
        /// Leave out the flags.
        const NO_FLAGS = 1 << 14;
        /// Leave out the cycles.
        const NO_CYCLES = 1 << 15;
        /// Add each branch's kind.
        const TYPE_SAVE = 1 << 16;
        /// Add the hardware's index of the latest branch.
        const HW_INDEX = 1 << 17;
        /// Add each branch's privilege level.
        const PRIV_SAVE = 1 << 18;
        /// Add the group's counts between branches.
        const COUNTERS = 1 << 19;
    }
}

/// The last branches taken, latest first.
#[derive(Clone, Copy, Debug)]
pub struct BranchStack<'a> {
    hardware_index: Option<u64>,
    entries: Words<'a>,
    counters: Words<'a>,
}

/// One branch that was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Branch {
    /// Its address.
    pub from: u64,
    /// Its target.
    pub to: u64,
    /// Whether it was mispredicted, if the hardware tells.
    pub mispredicted: Option<bool>,
    /// The cycles since the branch before, if the hardware tells.
    pub cycles: Option<u16>,
    /// All the bit fields of `struct perf_branch_entry`, such as its kind and privilege level.
    pub flags: u64,
    /// Packed counts, with [`BranchFilter::COUNTERS`].
    pub counters: Option<u64>,
}

impl<'a> BranchStack<'a> {
    /// An empty stack has its index if the hardware recorded nothing, and lacks it if the event has
    /// no branch data at all. Only the length of the sample tells which.
    pub(super) fn take(
        filter: BranchFilter,
        indexed_when_empty: bool,
        rest: &mut Words<'a>,
    ) -> Result<Self, DecodeError> {
        let branches = rest.u64()?;
        let hardware_index = rest.u64_if(
            filter.contains(BranchFilter::HW_INDEX) && (branches != 0 || indexed_when_empty),
        )?;
        let entries = rest.items(branches, 3)?;
        let counters = rest.items(branches, filter.contains(BranchFilter::COUNTERS).into())?;
        Ok(Self { hardware_index, entries, counters })
    }

    /// The hardware's index of the latest branch, with [`BranchFilter::HW_INDEX`].
    #[must_use]
    pub fn hardware_index(&self) -> Option<u64> {
        self.hardware_index
    }

    /// The branches.
    pub fn iter(&self) -> impl Iterator<Item = Branch> + Clone + use<'a> {
        let mut entries = self.entries.iter();
        let mut counters = self.counters.iter();
        core::iter::from_fn(move || {
            let from = entries.next()?;
            let to = entries.next()?;
            let flags = entries.next()?;
            let mispredicted = (flags & 3 != 0).then_some(flags & 1 == 1);
            Some(Branch {
                from,
                to,
                mispredicted,
                cycles: Some((flags >> 4) as u16).filter(|cycles| *cycles != 0),
                flags,
                counters: counters.next(),
            })
        })
    }
}
