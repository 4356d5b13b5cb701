//! Reading a counter with no system call.

mod pages;
mod seqlock;

pub use pages::{CounterPages, PagesView};
pub use seqlock::{Snapshot, Unreadable};
