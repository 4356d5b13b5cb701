//! The ways in which a PMU can fail the test.

use core::fmt;

/// Something that a [`SelfTest`](crate::SelfTest) found wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PmuFault {
    /// A loop of known length was counted wrongly, or as 0.
    WrongInstructions {
        /// How many instructions ran.
        expected: u64,
        /// How many were counted.
        counted: u64,
    },
    /// Cycles can be opened, but stay at 0.
    NoCycles,
    /// Branches can be opened, but stay at 0.
    NoBranches,
    /// A register read from user space does not lie between two reads by the kernel.
    RegisterDisagrees,
    /// A count fell, or jumped, while the thread slept.
    ChangedInSleep,
    /// Reading a register takes so long that a hypervisor must be answering. That disturbs the cycles and cache misses of
    /// short regions, but not their instructions.
    ReadsTrap,
    /// An overflow brings no sample, so profiles by hardware events stay empty.
    NoSamples,
}

impl PmuFault {
    /// Whether counts can be wrong because of it.
    #[must_use]
    pub fn spoils_counts(&self) -> bool {
        !matches!(self, Self::ReadsTrap | Self::NoSamples)
    }
}

impl fmt::Display for PmuFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::WrongInstructions { expected, counted } => {
                return write!(f, "a loop of {expected} instructions was counted as {counted}");
            }
            Self::NoCycles => "cycles stay at 0",
            Self::NoBranches => "branches stay at 0",
            Self::RegisterDisagrees => "a register disagrees with read(2)",
            Self::ChangedInSleep => "a count did not survive a sleep",
            Self::ReadsTrap => {
                "a hypervisor traps each read, which disturbs the cycles and misses of short regions"
            }
            Self::NoSamples => "hardware events give no samples",
        })
    }
}
