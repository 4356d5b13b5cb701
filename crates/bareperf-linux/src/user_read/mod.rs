//! Reading a counter with no system call.

mod pages;
mod seqlock;

pub use pages::CounterPages;
pub use seqlock::{Snapshot, Unreadable};
