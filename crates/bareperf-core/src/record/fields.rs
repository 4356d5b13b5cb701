//! What a sample can hold.

bitflags::bitflags! {
    /// The fields of a [`Sample`](super::Sample): the kernel's `sample_type`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    #[repr(transparent)]
    pub struct SampleFields: u64 {
        /// The instruction pointer.
        const IP = 1;
        /// The process and the thread.
        const TID = 1 << 1;
        /// The timestamp.
        const TIME = 1 << 2;
        /// The address of the data, for faults, watches and precise memory events.
        const ADDR = 1 << 3;
        /// The counts at that moment.
        const READ = 1 << 4;
        /// The call chain, found by frame pointers.
        const CALLCHAIN = 1 << 5;
        /// The event's id.
        const ID = 1 << 6;
        /// The CPU.
        const CPU = 1 << 7;
        /// How many events the sample stands for.
        const PERIOD = 1 << 8;
        /// The id of the inherited copy of the event.
        const STREAM_ID = 1 << 9;
        /// A tracepoint's fields, or what a BPF program wrote.
        const RAW = 1 << 10;
        /// The last branches taken.
        const BRANCH_STACK = 1 << 11;
        /// Registers in user space.
        const REGS_USER = 1 << 12;
        /// A copy of the top of the user stack.
        const STACK_USER = 1 << 13;
        /// What the event cost, such as a load's latency.
        const WEIGHT = 1 << 14;
        /// Where in the memory hierarchy the data was.
        const DATA_SRC = 1 << 15;
        /// The event's id at a fixed place, which events that share a ring need.
        const IDENTIFIER = 1 << 16;
        /// Why a hardware transaction aborted.
        const TRANSACTION = 1 << 17;
        /// Registers at the interrupt.
        const REGS_INTR = 1 << 18;
        /// The physical address of the data.
        const PHYS_ADDR = 1 << 19;
        /// A piece of the AUX trace.
        const AUX = 1 << 20;
        /// The id of the thread's cgroup.
        const CGROUP = 1 << 21;
        /// The size of the data's page.
        const DATA_PAGE_SIZE = 1 << 22;
        /// The size of the code's page.
        const CODE_PAGE_SIZE = 1 << 23;
        /// The weight in three parts, in place of `WEIGHT`.
        const WEIGHT_STRUCT = 1 << 24;
    }
}
