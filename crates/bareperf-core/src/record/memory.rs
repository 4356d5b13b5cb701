//! What precise events tell of a memory access.

/// What an event cost. The PMU defines the units.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Weight {
    /// Usually the cycles that a memory access took.
    pub value: u64,
    /// With `WEIGHT_STRUCT`, two more figures. On Intel the first is the instruction's latency.
    pub parts: Option<[u16; 2]>,
}

impl Weight {
    pub(super) fn new(word: u64, in_parts: bool) -> Self {
        if in_parts {
            Self {
                value: u64::from(word as u32),
                parts: Some([(word >> 32) as u16, (word >> 48) as u16]),
            }
        } else {
            Self { value: word, parts: None }
        }
    }
}

/// Where in the memory hierarchy the data was: `union perf_mem_data_src`. Its fields hold the
/// kernel's `PERF_MEM_*` values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DataSource(pub(super) u64);

macro_rules! bit_fields {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $shift:literal, $bits:literal;)+) => {$(
        $(#[$doc])*
        #[must_use]
        pub const fn $name(self) -> $type {
            (self.0 >> $shift & ((1 << $bits) - 1)) as $type
        }
    )+};
}

impl DataSource {
    /// The whole word.
    #[must_use]
    pub const fn bits(self) -> u64 {
        self.0
    }

    /// Whether the data was on another node.
    #[must_use]
    pub const fn is_remote(self) -> bool {
        self.0 >> 37 & 1 == 1
    }

    bit_fields! {
        /// `PERF_MEM_OP_*`: 1 unknown, 2 load, 4 store, 8 prefetch, 16 execute.
        operation: u8 = 0, 5;
        /// `PERF_MEM_LVL_*`: 1 unknown, 2 hit, 4 miss, and a bit for each level from 8 (L1) on.
        level: u16 = 5, 14;
        /// `PERF_MEM_SNOOP_*`.
        snoop: u8 = 19, 5;
        /// `PERF_MEM_LOCK_*`.
        lock: u8 = 24, 2;
        /// `PERF_MEM_TLB_*`.
        tlb: u8 = 26, 7;
        /// `PERF_MEM_LVLNUM_*`: 1 to 4 for the caches, 13 for RAM, 15 unknown.
        level_number: u8 = 33, 4;
        /// `PERF_MEM_SNOOPX_*`.
        snoop_extended: u8 = 38, 2;
        /// `PERF_MEM_BLK_*`: why a load was blocked.
        blocked: u8 = 40, 3;
        /// `PERF_MEM_HOPS_*`: how far away the data was.
        hops: u8 = 43, 3;
    }
}
