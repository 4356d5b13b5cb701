//! What the kernel publishes about its events as files.

mod cores;
mod format;
mod tree;

#[doc(hidden)]
pub use cores::{CoreMix, CorePmus};
pub use tree::{Root, Tree, TreeError};

pub(crate) use cores::{Role, role_of};
pub(crate) use format::{Format, WORD_NAMES, Words};
pub(crate) use tree::{read_number, trimmed};
