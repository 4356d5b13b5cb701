//! What the kernel publishes about its events as files.

mod cores;
mod tree;

pub use cores::{CoreMix, CorePmus};
pub use tree::{Root, Tree, TreeError};
