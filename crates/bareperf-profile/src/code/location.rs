//! The places that stacks are made of.

use super::{ModuleId, RuntimeId};

/// A place in code, the same in every process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Location {
    Kernel(u64),
    /// An offset in a file.
    User(ModuleId, u64),
    /// An address in one process's own code.
    Generated(RuntimeId, u64),
    Unknown,
    /// In place of the outermost frames, where those are missing.
    Cut(Cut),
    /// In place of the innermost frames, where those were dropped to save memory.
    Rare,
}

/// Why a stack ends early.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Cut {
    CopyTooSmall,
    NoTable,
    Other,
}
