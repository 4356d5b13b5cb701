//! Hardware breakpoints: events that count accesses to one address.

use super::Event;
use crate::PmuType;

/// The accesses that a watch counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Access {
    /// Reads alone. x86 cannot do this, and refuses it at open.
    Read = 1,
    /// Writes alone.
    Write = 2,
    /// Both.
    ReadWrite = 3,
}

/// How many bytes a watch covers. The address must be a multiple of this.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WatchLen {
    /// One byte.
    One = 1,
    /// Two bytes.
    Two = 2,
    /// Four bytes.
    Four = 4,
    /// Eight bytes.
    Eight = 8,
}

pub(crate) const EXECUTE: u8 = 4;

/// The only length that the kernel takes for code: an instruction on Arm, a `long` elsewhere.
pub(crate) const EXECUTE_LEN: u64 =
    if cfg!(target_arch = "aarch64") { 4 } else { size_of::<usize>() as u64 };

impl Event {
    /// Each access to the data at `address`.
    pub const fn watch(address: u64, len: WatchLen, access: Access) -> Self {
        Self::any_breakpoint(address, len as u64, access as u8)
    }

    /// Each execution of the instruction at `address`.
    pub const fn breakpoint(address: u64) -> Self {
        Self::any_breakpoint(address, EXECUTE_LEN, EXECUTE)
    }

    /// This event with the address, length and access of another breakpoint.
    #[doc(hidden)]
    pub const fn moved_to(self, other: &Self) -> Self {
        Self { bp_type: other.bp_type, config: other.config, ..self }
    }

    pub(crate) const fn any_breakpoint(address: u64, len: u64, bp_type: u8) -> Self {
        Self {
            bp_type,
            ..Self::new(PmuType::BREAKPOINT, 0).with_config1(address).with_config2(len)
        }
    }
}
