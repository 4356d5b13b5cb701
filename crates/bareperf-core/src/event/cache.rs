//! Generic cache events: a cache, an operation on it, and a result.

use core::fmt;

use super::Event;
use super::generic::usual_name;
use crate::PmuType;

/// A cache, or something that hits and misses like one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cache {
    /// The first-level data cache.
    L1Data = 0,
    /// The first-level instruction cache.
    L1Instruction = 1,
    /// The last-level cache.
    LastLevel = 2,
    /// The data TLB.
    DataTlb = 3,
    /// The instruction TLB.
    InstructionTlb = 4,
    /// The branch predictor.
    Branch = 5,
    /// The memory of the local NUMA node.
    Node = 6,
}

/// What is done to a [`Cache`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CacheOp {
    /// A read.
    Load = 0,
    /// A write.
    Store = 1,
    /// A read ahead of need.
    Prefetch = 2,
}

/// Which of the operations on a [`Cache`] to count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CacheResult {
    /// All of them.
    Access = 0,
    /// Those that miss.
    Miss = 1,
}

// perf's names, indexed like the enums. The usual one is first.
pub(crate) const CACHE_NAMES: &[&str] = &[
    "L1-dcache l1-d l1d L1-data",
    "L1-icache l1-i l1i L1-instruction",
    "LLC L2",
    "dTLB d-tlb Data-TLB",
    "iTLB i-tlb Instruction-TLB",
    "branch bpu btb bpc",
    "node",
];
pub(crate) const OP_NAMES: &[&str] = &[
    "load loads read",
    "store stores write",
    "prefetch prefetches speculative-read speculative-load",
];

impl Event {
    /// A generic cache event. No CPU has every combination; a missing one is refused at open.
    pub const fn cache(cache: Cache, op: CacheOp, result: CacheResult) -> Self {
        Self::new(PmuType::CACHE, cache as u64 | (op as u64) << 8 | (result as u64) << 16)
    }
}

/// The name of the cache event `id`, if it has one.
pub(super) fn name(id: u64) -> Option<impl fmt::Display> {
    let cache = usual_name(CACHE_NAMES, id & 0xff)?;
    let op = usual_name(OP_NAMES, id >> 8 & 0xff)?;
    let ending = match id >> 16 {
        0 if op == "prefetch" => "es",
        0 => "s",
        1 => "-misses",
        _ => return None,
    };
    Some(fmt::from_fn(move |f| write!(f, "{cache}-{op}{ending}")))
}
