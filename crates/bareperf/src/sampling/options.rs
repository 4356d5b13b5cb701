//! How to sample.

use bareperf_core::abi::{Attr, AttrFlags};

use crate::error::Misuse;
use crate::{BranchFilter, Event, ReadFormat, SampleFields};

const DEFAULT_RING: usize = 256 << 10;
const MAX_RING: usize = 1 << 30;
const MAX_USER_STACK: u32 = 65528;
const SHORTEST_CLOCK_PERIOD: u64 = 10_000;

/// How often to take a sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Rate {
    /// Once in this many events; for a clock, nanoseconds.
    Period(u64),
    /// About this many times a second. The kernel keeps adjusting the period.
    Frequency(u64),
}

impl Rate {
    /// The number that the kernel takes.
    pub(super) fn checked_for(self, event: &Event) -> Result<u64, Misuse> {
        let (Self::Period(number) | Self::Frequency(number)) = self;
        match self {
            _ if number == 0 || number > i64::MAX as u64 => Err(Misuse::ZeroRate),
            Self::Period(..SHORTEST_CLOCK_PERIOD) if event.is_clock() => Err(Misuse::ClockPeriod),
            _ => Ok(number),
        }
    }
}

/// The clock of timestamps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Clock {
    /// `CLOCK_MONOTONIC`.
    #[default]
    Monotonic,
    /// `CLOCK_MONOTONIC_RAW`.
    MonotonicRaw,
    /// `CLOCK_REALTIME`. Only software events and tracepoints can use it.
    Realtime,
    /// `CLOCK_BOOTTIME`. Only software events and tracepoints can use it.
    Boottime,
    /// `CLOCK_TAI`. Only software events and tracepoints can use it.
    Tai,
    /// The scheduler's clock, which is perf's default. No system call reads it.
    Perf,
}

impl Clock {
    pub(super) const fn id(self) -> Option<i32> {
        match self {
            Self::Realtime => Some(0),
            Self::Monotonic => Some(1),
            Self::MonotonicRaw => Some(4),
            Self::Boottime => Some(7),
            Self::Tai => Some(11),
            Self::Perf => None,
        }
    }
}

bitflags::bitflags! {
    /// Records to write beside the samples.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct SideRecords: u64 {
        /// New mappings of code.
        const CODE_MAPPINGS = AttrFlags::MMAP.bits() | AttrFlags::MMAP2.bits();
        /// New mappings of data.
        const DATA_MAPPINGS = AttrFlags::MMAP_DATA.bits() | AttrFlags::MMAP2.bits();
        /// Identify mapped files by build id, not by inode. Needs Linux 5.12.
        const BUILD_IDS = AttrFlags::BUILD_ID.bits();
        /// New names of threads.
        const NAMES = AttrFlags::COMM.bits() | AttrFlags::COMM_EXEC.bits();
        /// Forks and exits.
        const TASKS = AttrFlags::TASK.bits();
        /// Context switches.
        const SWITCHES = AttrFlags::CONTEXT_SWITCH.bits();
        /// Namespaces. Needs `CAP_PERFMON`.
        const NAMESPACES = AttrFlags::NAMESPACES.bits();
        /// New cgroups.
        const CGROUPS = AttrFlags::CGROUP.bits();
        /// Kernel symbols that come and go.
        const KERNEL_SYMBOLS = AttrFlags::KSYMBOL.bits();
        /// BPF programs that come and go.
        const BPF_PROGRAMS = AttrFlags::BPF_EVENT.bits();
        /// Changes to the kernel's code.
        const TEXT_POKES = AttrFlags::TEXT_POKE.bits();
        /// The final counts of each thread that inherited the event.
        const FINAL_COUNTS = AttrFlags::INHERIT_STAT.bits();
    }
}

impl SideRecords {
    pub(crate) const fn attr_flags(self) -> AttrFlags {
        AttrFlags::from_bits_retain(self.bits() & Self::all().bits())
    }
}

/// What a [`Sampler`](crate::Sampler) records, how often, and into what ring.
///
/// ```
/// use bareperf::{SampleFields, Sampling};
///
/// let with_stacks = Sampling::frequency(999).fields(SampleFields::IP | SampleFields::CALLCHAIN).ring_bytes(1 << 20);
/// ```
///
/// By default a sample has its IP, TID and TIME, the clock is monotonic, and the ring holds 256 KiB
/// and wakes its reader when half full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Sampling {
    pub(super) rate: Rate,
    pub(super) fields: SampleFields,
    pub(super) clock: Clock,
    pub(super) ring_bytes: usize,
    pub(super) read_format: Option<ReadFormat>,
    /// What needs no check, and the fields that their own methods added.
    attr: Attr,
}

impl Sampling {
    /// One sample in `events`. A `period=` term in the event's name overrides this.
    pub const fn period(events: u64) -> Self {
        Self::at(Rate::Period(events))
    }

    /// About `hertz` samples a second. A `period=` term in the event's name overrides this.
    pub const fn frequency(hertz: u64) -> Self {
        Self::at(Rate::Frequency(hertz))
    }

    /// Either of those, for a rate that is chosen at run time.
    pub const fn at(rate: Rate) -> Self {
        let fields = SampleFields::IP.union(SampleFields::TID).union(SampleFields::TIME);
        Self {
            rate,
            fields,
            clock: Clock::Monotonic,
            ring_bytes: DEFAULT_RING,
            read_format: None,
            attr: Attr::EMPTY,
        }
    }

    /// Replaces the default fields. Registers, the user stack and branches have their own methods.
    pub const fn fields(mut self, fields: SampleFields) -> Self {
        self.fields = fields;
        self
    }

    /// Adds call chains of at most this many frames, in place of the kernel's limit.
    pub const fn max_frames(mut self, frames: u16) -> Self {
        self.attr.sample_max_stack = frames;
        self.adding(SampleFields::CALLCHAIN)
    }

    /// Adds these user registers: a bit for each, as the kernel's `asm/perf_regs.h` numbers them.
    pub const fn user_registers(mut self, mask: u64) -> Self {
        self.attr.sample_regs_user = mask;
        self.adding(SampleFields::REGS_USER)
    }

    /// Adds these registers at the interrupt.
    pub const fn interrupt_registers(mut self, mask: u64) -> Self {
        self.attr.sample_regs_intr = mask;
        self.adding(SampleFields::REGS_INTR)
    }

    /// Adds this much of the user stack: a multiple of 8, up to 65,528.
    pub const fn user_stack(mut self, bytes: u32) -> Self {
        self.attr.sample_stack_user = bytes;
        self.adding(SampleFields::STACK_USER)
    }

    /// Adds the last branches of these kinds.
    pub const fn branches(mut self, filter: BranchFilter) -> Self {
        self.attr.branch_sample_type = filter;
        self.adding(SampleFields::BRANCH_STACK)
    }

    /// Writes these records beside the samples, in place of any chosen before.
    pub const fn side_records(mut self, records: SideRecords) -> Self {
        self.attr.flags = self.attr.flags.difference(SideRecords::all().attr_flags());
        self.flagging(records.attr_flags())
    }

    /// Takes timestamps from this clock.
    pub const fn clock(mut self, clock: Clock) -> Self {
        self.clock = clock;
        self
    }

    /// The ring's size, which is rounded up to a power of two and a page. At most 1 GiB.
    pub const fn ring_bytes(mut self, bytes: usize) -> Self {
        self.ring_bytes = bytes;
        self
    }

    /// Wakes the reader after this many samples.
    pub const fn wake_after_samples(mut self, samples: u32) -> Self {
        self.attr.wakeup_events = samples;
        self.attr.flags = self.attr.flags.difference(AttrFlags::WATERMARK);
        self
    }

    /// Wakes the reader after this many bytes of any records.
    pub const fn wake_after_bytes(mut self, bytes: u32) -> Self {
        self.attr.wakeup_events = bytes;
        self.flagging(AttrFlags::WATERMARK)
    }

    /// Makes a flight recorder: the ring keeps the latest records, and is read by
    /// [`snapshot`](crate::Sampler::snapshot).
    pub const fn overwrite(self) -> Self {
        self.flagging(AttrFlags::WRITE_BACKWARD)
    }

    /// The layout of reads and of a sample's `READ` field. The default has both times and `LOST`,
    /// without which a sampler's `read` and `lost` give errors.
    pub const fn read_format(mut self, format: ReadFormat) -> Self {
        self.read_format = Some(format);
        self
    }

    /// Sends SIGTRAP to the thread that overflowed, with `data` in `si_perf_data`. Install a handler
    /// first, or the signal ends the process. The event ends at an `exec`. Needs Linux 5.13.
    pub const fn sigtrap(mut self, data: u64) -> Self {
        self.attr.sig_data = data;
        self.flagging(AttrFlags::SIGTRAP.union(AttrFlags::REMOVE_ON_EXEC))
    }

    const fn adding(mut self, field: SampleFields) -> Self {
        self.attr.sample_type = self.attr.sample_type.union(field);
        self
    }

    const fn flagging(mut self, flags: AttrFlags) -> Self {
        self.attr.flags = self.attr.flags.union(flags);
        self
    }

    pub(super) const fn overwrites(&self) -> bool {
        self.attr.flags.contains(AttrFlags::WRITE_BACKWARD)
    }

    /// The attr, but for the event's encoding, its rate and its read format.
    pub(super) fn template(&self) -> Result<Attr, Misuse> {
        let mut attr = self.attr;
        attr.sample_type |= self.fields;
        attr.flags |= AttrFlags::SAMPLE_ID_ALL;
        attr.flags.set(AttrFlags::USE_CLOCKID, self.clock.id().is_some());
        attr.clockid = self.clock.id().unwrap_or(0);
        let lacks =
            |field: SampleFields, setting: u64| attr.sample_type.contains(field) && setting == 0;
        let faults = [
            (self.ring_bytes > MAX_RING, Misuse::RingTooBig),
            (
                attr.sample_stack_user > MAX_USER_STACK
                    || !attr.sample_stack_user.is_multiple_of(8),
                Misuse::StackSize,
            ),
            (
                lacks(SampleFields::STACK_USER, attr.sample_stack_user.into()),
                Misuse::FieldNeedsSetting,
            ),
            (lacks(SampleFields::REGS_USER, attr.sample_regs_user), Misuse::FieldNeedsSetting),
            (lacks(SampleFields::REGS_INTR, attr.sample_regs_intr), Misuse::FieldNeedsSetting),
            (
                lacks(SampleFields::BRANCH_STACK, attr.branch_sample_type.bits()),
                Misuse::FieldNeedsSetting,
            ),
            (
                attr.sample_type.contains(SampleFields::WEIGHT | SampleFields::WEIGHT_STRUCT),
                Misuse::TwoWeights,
            ),
        ];
        faults.into_iter().find(|(applies, _)| *applies).map_or(Ok(attr), |(_, misuse)| Err(misuse))
    }
}
