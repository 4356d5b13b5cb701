//! The numbers by which the kernel names things.

use core::fmt;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident($raw:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name($raw);

        impl $name {
            /// Wraps the kernel's number.
            #[must_use]
            pub const fn new(number: $raw) -> Self {
                Self(number)
            }

            /// The kernel's number.
            #[must_use]
            pub const fn get(self) -> $raw {
                self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

id! {
    /// A logical CPU.
    Cpu(u32)
}
id! {
    /// A process, with all its threads.
    Pid(u32)
}
id! {
    /// One thread, as `gettid` numbers it.
    Tid(u32)
}
id! {
    /// The number that the kernel gives an open event, unique until the next boot.
    EventId(u64)
}
id! {
    /// A tracepoint, as its `id` file in tracefs numbers it. The number differs between kernels.
    TracepointId(u64)
}
id! {
    /// A source of events. Six have fixed numbers; the others publish theirs in
    /// `/sys/bus/event_source/devices/*/type`.
    PmuType(u32)
}

id! {
    /// A BPF program, as `bpftool prog` numbers it.
    BpfProgramId(u32)
}

id! {
    /// A cgroup, by the inode of its directory.
    CgroupId(u64)
}

impl PmuType {
    /// Generic hardware events, which the kernel maps to the CPU's own.
    pub const HARDWARE: Self = Self(0);
    /// Events that the kernel counts itself.
    pub const SOFTWARE: Self = Self(1);
    /// Tracepoints.
    pub const TRACEPOINT: Self = Self(2);
    /// Generic cache events.
    pub const CACHE: Self = Self(3);
    /// The CPU's own event numbers.
    pub const RAW: Self = Self(4);
    /// Hardware breakpoints.
    pub const BREAKPOINT: Self = Self(5);
}
