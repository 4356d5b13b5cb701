//! The first page of an event's mapping, and the arithmetic that it prescribes.

/// `struct perf_event_mmap_page`.
///
/// The kernel rewrites this page at any time, so never make a reference to a live one. Load its
/// fields through raw pointers, between two loads of `lock`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
#[non_exhaustive]
pub struct Page {
    /// The version of this structure.
    pub version: u32,
    /// The oldest version that it is compatible with.
    pub compat_version: u32,
    /// Changes whenever the fields below do.
    pub lock: u32,
    /// The counter register plus one, or 0 if there is none to read.
    pub index: u32,
    /// Added to the sign-extended register to give the count. May be stale while `index` is 0.
    pub offset: i64,
    /// Nanoseconds enabled, at the last update.
    pub time_enabled: u64,
    /// Nanoseconds running, at the last update.
    pub time_running: u64,
    /// Which fields mean something.
    pub capabilities: Capabilities,
    /// The valid bits of the register.
    pub pmc_width: u16,
    /// See [`Timebase::shift`].
    pub time_shift: u16,
    /// See [`Timebase::mult`].
    pub time_mult: u32,
    /// See [`Timebase::offset`].
    pub time_offset: u64,
    /// The sample time at which the timestamp counter was zero.
    pub time_zero: u64,
    /// The bytes of this structure in use before the reserved ones.
    pub size: u32,
    reserved_word: u32,
    /// See [`Timebase::cycles`].
    pub time_cycles: u64,
    /// See [`Timebase::mask`].
    pub time_mask: u64,
    reserved: [u8; 928],
    /// Where the kernel writes next in the ring.
    pub data_head: u64,
    /// Where the reader reads next.
    pub data_tail: u64,
    /// Where the ring starts in the mapping.
    pub data_offset: u64,
    /// The ring's size.
    pub data_size: u64,
    /// Where the kernel writes next in the AUX area.
    pub aux_head: u64,
    /// Where the reader reads next there.
    pub aux_tail: u64,
    /// Where the AUX area starts in the mapping.
    pub aux_offset: u64,
    /// The AUX area's size.
    pub aux_size: u64,
}

super::assert_layout!(Page, size 1088,
    version 0, compat_version 4, lock 8, index 12, offset 16, time_enabled 24, time_running 32,
    capabilities 40, pmc_width 48, time_shift 50, time_mult 52, time_offset 56, time_zero 64, size 72,
    reserved_word 76, time_cycles 80, time_mask 88, reserved 96, data_head 1024, data_tail 1032,
    data_offset 1040, data_size 1048, aux_head 1056, aux_tail 1064, aux_offset 1072, aux_size 1080,
);

bitflags::bitflags! {
    /// What a [`Page`] offers.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    #[repr(transparent)]
    pub struct Capabilities: u64 {
        /// The register may be read, while `index` is not 0.
        const USER_RDPMC = 1 << 2;
        /// The [`Timebase`] is valid.
        const USER_TIME = 1 << 3;
        /// `time_zero` is valid.
        const USER_TIME_ZERO = 1 << 4;
        /// The timestamp counter has fewer than 64 bits.
        const USER_TIME_SHORT = 1 << 5;
    }
}

/// The number of valid bits in a counter register: 1 to 64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Width(u16);

impl Width {
    /// Checks a page's `pmc_width`, which is 0 where user reads are off.
    #[inline]
    #[must_use]
    pub const fn new(bits: u16) -> Option<Self> {
        if matches!(bits, 1..=64) { Some(Self(bits)) } else { None }
    }

    /// The count, from a page's `offset` and the register.
    ///
    /// Counters start at about minus half their range, so the register is sign-extended. The sum
    /// is a full 64-bit count.
    #[inline]
    #[must_use]
    pub const fn count(self, offset: i64, register: u64) -> u64 {
        let unused = 64 - self.0 as u32;
        offset.wrapping_add((register << unused).cast_signed() >> unused).cast_unsigned()
    }
}

/// Turns the CPU's timestamp counter into the nanoseconds since a [`Page`] was last updated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timebase {
    /// Added to the scaled ticks. In effect it is negative.
    pub offset: u64,
    /// Nanoseconds a tick, times 2 to the power of `shift`.
    pub mult: u32,
    /// The fractional bits of `mult`.
    pub shift: u16,
    /// A recent full value of a short counter; otherwise 0.
    pub cycles: u64,
    /// The valid bits of a short counter; otherwise all ones.
    pub mask: u64,
}

impl Timebase {
    /// The nanoseconds from the page's last update until the counter showed `ticks`.
    #[inline]
    #[must_use]
    pub const fn elapsed(&self, ticks: u64) -> u64 {
        let ticks = self.cycles.wrapping_add(ticks.wrapping_sub(self.cycles) & self.mask);
        let scaled = (ticks as u128 * self.mult as u128) >> (self.shift % 64);
        self.offset.wrapping_add(scaled as u64)
    }
}
