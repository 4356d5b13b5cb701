//! From places in code to the names of functions.

mod demangle;
pub(crate) mod file;
pub(crate) mod generated;
mod inlined;
pub(crate) mod kernel;
mod stubs;
mod table;

use std::sync::Arc;

use crate::elf::FrameUse;

/// What is known of one place.
#[derive(Clone, Debug, Default)]
pub(crate) struct Symbol {
    pub(crate) function: Option<Arc<str>>,
    /// The functions inlined there, outermost first.
    pub(crate) inlined: Vec<Arc<str>>,
    /// By its unwind table, if it has one.
    pub(crate) frame_use: Option<FrameUse>,
}

/// What was found for some places in one module.
#[derive(Debug, Default)]
pub(crate) struct Found {
    /// In the order of the places. Any that are missing at the end are unknown.
    pub(crate) symbols: Vec<Symbol>,
    /// Why any of them has no name, and the cure.
    pub(crate) gap: String,
    /// Whether that is a fault, to be told however few samples it concerns.
    pub(crate) has_failed: bool,
    /// Whether its user can get frame pointers by building it again.
    pub(crate) omits_frame_pointers: bool,
}

impl Found {
    pub(crate) fn failure(gap: String) -> Self {
        Self { gap, has_failed: true, ..Self::default() }
    }
}
