//! The argument of `perf_event_open`.

use crate::ReadFormat;
use crate::record::{BranchFilter, SampleFields};

/// `struct perf_event_attr`, as of Linux 6.12. Older kernels accept it while the fields that they
/// lack are zero. Start from [`Event::attr`](crate::Event::attr) or [`Attr::EMPTY`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
#[non_exhaustive]
pub struct Attr {
    /// The [`PmuType`](crate::PmuType).
    pub type_: u32,
    /// The size of this structure. A kernel that refuses it writes its own size here.
    pub size: u32,
    /// Which event of the PMU.
    pub config: u64,
    /// Events between samples, or samples a second with [`AttrFlags::FREQ`].
    pub sample_period: u64,
    /// The fields of a sample.
    pub sample_type: SampleFields,
    /// The fields of a read.
    pub read_format: ReadFormat,
    /// The bit fields.
    pub flags: AttrFlags,
    /// Samples between wake-ups, or bytes with [`AttrFlags::WATERMARK`].
    pub wakeup_events: u32,
    /// The accesses that trigger a breakpoint.
    pub bp_type: u32,
    /// More of the encoding; a breakpoint's address; a probe's function or path.
    pub config1: u64,
    /// More of the encoding; a breakpoint's length; a probe's address or offset.
    pub config2: u64,
    /// The branches that a branch stack records.
    pub branch_sample_type: BranchFilter,
    /// The user registers in a sample.
    pub sample_regs_user: u64,
    /// The bytes of user stack in a sample.
    pub sample_stack_user: u32,
    /// The clock of timestamps, with [`AttrFlags::USE_CLOCKID`].
    pub clockid: i32,
    /// The registers at the interrupt in a sample.
    pub sample_regs_intr: u64,
    /// Bytes of the AUX area between wake-ups.
    pub aux_watermark: u32,
    /// The most frames in a call chain.
    pub sample_max_stack: u16,
    reserved: u16,
    /// The bytes of AUX data in a sample.
    pub aux_sample_size: u32,
    /// Pausing and resuming of AUX tracing.
    pub aux_action: u32,
    /// Handed to the signal handler, with [`AttrFlags::SIGTRAP`].
    pub sig_data: u64,
    /// More of the encoding.
    pub config3: u64,
}

super::assert_layout!(Attr, size 136,
    type_ 0, size 4, config 8, sample_period 16, sample_type 24, read_format 32, flags 40,
    wakeup_events 48, bp_type 52, config1 56, config2 64, branch_sample_type 72, sample_regs_user 80,
    sample_stack_user 88, clockid 92, sample_regs_intr 96, aux_watermark 104, sample_max_stack 108,
    reserved 110, aux_sample_size 112, aux_action 116, sig_data 120, config3 128,
);

impl Attr {
    /// All zero, but for the size.
    pub const EMPTY: Self = Self {
        type_: 0,
        size: size_of::<Self>() as u32,
        config: 0,
        sample_period: 0,
        sample_type: SampleFields::empty(),
        read_format: ReadFormat::empty(),
        flags: AttrFlags::empty(),
        wakeup_events: 0,
        bp_type: 0,
        config1: 0,
        config2: 0,
        branch_sample_type: BranchFilter::empty(),
        sample_regs_user: 0,
        sample_stack_user: 0,
        clockid: 0,
        sample_regs_intr: 0,
        aux_watermark: 0,
        sample_max_stack: 0,
        reserved: 0,
        aux_sample_size: 0,
        aux_action: 0,
        sig_data: 0,
        config3: 0,
    };

    /// The structure as it lies in memory.
    #[must_use]
    pub fn to_bytes(&self) -> impl AsRef<[u8]> + use<> {
        macro_rules! fields {
            ($($field:expr),+) => { [$(&$field.to_ne_bytes()[..]),+] };
        }
        let mut bytes = [0; size_of::<Self>()];
        let fields = fields!(
            self.type_,
            self.size,
            self.config,
            self.sample_period,
            self.sample_type.bits(),
            self.read_format.bits(),
            self.flags.bits(),
            self.wakeup_events,
            self.bp_type,
            self.config1,
            self.config2,
            self.branch_sample_type.bits(),
            self.sample_regs_user,
            self.sample_stack_user,
            self.clockid,
            self.sample_regs_intr,
            self.aux_watermark,
            self.sample_max_stack,
            self.reserved,
            self.aux_sample_size,
            self.aux_action,
            self.sig_data,
            self.config3
        );
        for (byte, slot) in fields.into_iter().flatten().zip(&mut bytes) {
            *slot = *byte;
        }
        bytes
    }
}

bitflags::bitflags! {
    /// The bit fields of [`Attr`], as a little-endian machine lays them out.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    #[repr(transparent)]
    pub struct AttrFlags: u64 {
        /// Open stopped.
        const DISABLED = 1;
        /// Also count threads and processes started later.
        const INHERIT = 1 << 1;
        /// Always hold a counter, or fail.
        const PINNED = 1 << 2;
        /// Run only while alone on the PMU.
        const EXCLUSIVE = 1 << 3;
        /// Leave out user space.
        const EXCLUDE_USER = 1 << 4;
        /// Leave out the kernel.
        const EXCLUDE_KERNEL = 1 << 5;
        /// Leave out the hypervisor.
        const EXCLUDE_HV = 1 << 6;
        /// Leave out the idle task.
        const EXCLUDE_IDLE = 1 << 7;
        /// Record executable mappings.
        const MMAP = 1 << 8;
        /// Record thread names.
        const COMM = 1 << 9;
        /// The period is a frequency.
        const FREQ = 1 << 10;
        /// Keep inherited counts apart for each thread.
        const INHERIT_STAT = 1 << 11;
        /// Start at the next `exec`.
        const ENABLE_ON_EXEC = 1 << 12;
        /// Record forks and exits.
        const TASK = 1 << 13;
        /// Wake up by bytes, not by samples.
        const WATERMARK = 1 << 14;
        /// The low bit of `precise_ip`.
        const PRECISE_IP_LOW = 1 << 15;
        /// The high bit of `precise_ip`.
        const PRECISE_IP_HIGH = 1 << 16;
        /// Record data mappings.
        const MMAP_DATA = 1 << 17;
        /// End every record with the fields that identify it.
        const SAMPLE_ID_ALL = 1 << 18;
        /// Leave out the host of virtual machines.
        const EXCLUDE_HOST = 1 << 19;
        /// Leave out virtual machines.
        const EXCLUDE_GUEST = 1 << 20;
        /// Leave kernel frames out of call chains.
        const EXCLUDE_CALLCHAIN_KERNEL = 1 << 21;
        /// Leave user frames out of call chains.
        const EXCLUDE_CALLCHAIN_USER = 1 << 22;
        /// Record mappings with their file's identity.
        const MMAP2 = 1 << 23;
        /// Mark the name changes that `exec` makes.
        const COMM_EXEC = 1 << 24;
        /// Take timestamps from `clockid`.
        const USE_CLOCKID = 1 << 25;
        /// Record context switches.
        const CONTEXT_SWITCH = 1 << 26;
        /// Fill the ring from its end.
        const WRITE_BACKWARD = 1 << 27;
        /// Record namespaces.
        const NAMESPACES = 1 << 28;
        /// Record kernel symbols as they come and go.
        const KSYMBOL = 1 << 29;
        /// Record BPF programs as they come and go.
        const BPF_EVENT = 1 << 30;
        /// Write to the AUX area.
        const AUX_OUTPUT = 1 << 31;
        /// Record new cgroups.
        const CGROUP = 1 << 32;
        /// Record changes to kernel code.
        const TEXT_POKE = 1 << 33;
        /// Identify mapped files by build id.
        const BUILD_ID = 1 << 34;
        /// Inherit to threads, not to processes.
        const INHERIT_THREAD = 1 << 35;
        /// Remove the event at `exec`.
        const REMOVE_ON_EXEC = 1 << 36;
        /// Send SIGTRAP on overflow.
        const SIGTRAP = 1 << 37;
    }
}
