//! How counters are being read, and why.

use core::fmt;

use bareperf_linux::arch;

/// How a read gets its numbers. Both ways give the same counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ReadPath {
    /// From the registers, with no system call.
    UserSpace,
    /// With `read(2)`, which takes about a hundred times the instructions.
    Syscall(Fallback),
}

/// Why a read needs a system call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fallback {
    /// An event is not counted by a register of the core.
    SoftwareEvent,
    /// The kernel does not allow user reads.
    AccessDisabled,
    /// An event is not on a register at the moment.
    NotScheduled,
    /// An event's register cannot be read safely, or holds no count.
    UnsafeRegister,
    /// The CPU has kinds of core between which user reads are not safe.
    MixedCores,
    /// Without sysfs, mixed cores cannot be ruled out.
    UnknownCores,
    /// An event's page could not be mapped.
    NotMapped,
    /// The kernel offers no clock to user space. Only reads with times need one.
    NoClock,
}

impl fmt::Display for ReadPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UserSpace if cfg!(target_arch = "x86_64") => f.write_str("user space (rdpmc)"),
            Self::UserSpace => f.write_str("user space (mrs)"),
            Self::Syscall(why) => write!(f, "read(2), because {why}"),
        }
    }
}

impl fmt::Display for Fallback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::SoftwareEvent => "a software event has no register to read",
            Self::AccessDisabled => arch::ACCESS_ADVICE,
            Self::NotScheduled => "an event is not on a register at the moment",
            Self::UnsafeRegister => "an event's register holds no count (top-down metrics), or not every core has it",
            Self::MixedCores => "this CPU mixes kinds of core, and a move between them in mid-read could fault or mislead",
            Self::UnknownCores => "/sys cannot be read, so a mix of cores cannot be ruled out",
            Self::NotMapped => "an event's page could not be mapped; see kernel.perf_event_mlock_kb and `ulimit -l`",
            Self::NoClock => "the kernel offers user space no clock for the times, as in many virtual machines",
        })
    }
}

impl ReadPath {
    pub(super) fn by_syscall(why: Fallback) -> Self {
        // With user access off, arm64 advertises the capability and withholds the register.
        if why == Fallback::NotScheduled
            && bareperf_linux::file::kernel_setting("perf_user_access") == Some(0)
        {
            return Self::Syscall(Fallback::AccessDisabled);
        }
        Self::Syscall(why)
    }
}
