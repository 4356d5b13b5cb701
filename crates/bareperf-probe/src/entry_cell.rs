//! A short timestamped text that any thread may write and read, with no lock and no tearing.
//!
//! This is a sequence lock in which nobody waits. A writer claims the cell by making its state odd, and gives up if it
//! is odd already. A reader keeps what it read only if the state was even, and the same before and after. States
//! only rise, so an equal state means that no write came between.

use core::fmt;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::time::Duration;

use bareperf::Tid;

use crate::clock::now_ns;
use crate::sync::{AtomicU64, READ_ATTEMPTS, TEXT_WORDS, fence};
use crate::text::Text;

/// One entry of a [`History`](crate::History), or a [`Watchdog`](crate::Watchdog)'s status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// The thread that it is about.
    pub thread: Tid,
    /// When it was recorded, by [`now`](crate::now).
    pub time: Duration,
    /// Whether the text was cut off at [`MAX_TEXT`](Self::MAX_TEXT) bytes.
    pub is_cut: bool,
    text: Text<TEXT_WORDS>,
}

impl Entry {
    /// The most bytes of text.
    pub const MAX_TEXT: usize = 8 * TEXT_WORDS;

    pub(crate) fn new(thread: Tid, text: impl fmt::Display) -> Self {
        let (text, is_cut) = Text::clip(text);
        Self { thread, time: Duration::from_nanos(now_ns()), is_cut, text }
    }

    /// Its text.
    #[must_use]
    pub fn text(&self) -> &str {
        self.text.as_str()
    }
}

/// Its text, with `…` if that was cut off.
impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.text(), if self.is_cut { "…" } else { "" })
    }
}

#[derive(Debug)]
pub(crate) struct EntryCell {
    /// Twice the ticket of the entry, plus one while it is being written. Tickets start at 1.
    state: AtomicU64,
    time_ns: AtomicU64,
    thread_and_cut: AtomicU64,
    text: [AtomicU64; TEXT_WORDS],
}

impl EntryCell {
    pub(crate) const fn new() -> Self {
        let state = AtomicU64::new(0);
        let time_ns = AtomicU64::new(0);
        let thread_and_cut = AtomicU64::new(0);
        Self { state, time_ns, thread_and_cut, text: [const { AtomicU64::new(0) }; TEXT_WORDS] }
    }

    /// Gives up if the cell has a later entry, or is being written. Waiting could deadlock a signal
    /// handler.
    pub(crate) fn write(&self, ticket: u64, entry: &Entry) {
        let done = ticket.wrapping_mul(2);
        if self
            .state
            .fetch_update(Acquire, Relaxed, |state| {
                (state % 2 == 0 && state < done).then_some(done | 1)
            })
            .is_ok()
        {
            // A reader that sees any word below also sees the odd state.
            fence(Release);
            self.time_ns.store(entry.time.as_nanos() as u64, Relaxed);
            self.thread_and_cut
                .store(u64::from(entry.thread.get()) << 1 | u64::from(entry.is_cut), Relaxed);
            for (word, text) in self.text.iter().zip(entry.text.words()) {
                word.store(text, Relaxed);
            }
            self.state.store(done, Release);
        }
    }

    /// The entry and its ticket. `None` if there is none yet, or it keeps changing.
    pub(crate) fn read(&self) -> Option<(u64, Entry)> {
        (0..READ_ATTEMPTS).find_map(|_| {
            let state = self.state.load(Acquire);
            let time = Duration::from_nanos(self.time_ns.load(Relaxed));
            let thread_and_cut = self.thread_and_cut.load(Relaxed);
            let text = Text::from_words(self.text.each_ref().map(|word| word.load(Relaxed)));
            fence(Acquire);
            let entry = Entry {
                thread: Tid::new((thread_and_cut >> 1) as u32),
                time,
                is_cut: thread_and_cut & 1 == 1,
                text,
            };
            (state != 0 && state.is_multiple_of(2) && self.state.load(Relaxed) == state)
                .then_some((state / 2, entry))
        })
    }
}
