use std::fmt::Debug;
use std::io::{PipeReader, PipeWriter, Read, Write};

use bareperf::*;
use bareperf_rig::os;
use bareperf_rig::workload::Watched;

pub const ME: Target = Target::calling_thread();

pub fn watch(word: &Watched) -> Event {
    Event::watch(word.address(), WatchLen::Eight, Access::Write).user()
}

pub fn started(event: impl AsEvent, target: Target) -> Counter {
    let counter = Counter::open(event, target).unwrap();
    counter.start().unwrap();
    counter
}

#[track_caller]
pub fn assert_error<T: Debug>(result: Result<T, Error>, kind: ErrorKind, words: &str) -> Error {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(words), "no {words:?} in: {error}");
    error
}

#[track_caller]
pub fn assert_leaks_nothing(work: impl FnOnce()) {
    // The first counter of a process maps one page for good.
    drop(Counter::open(Event::DUMMY, ME));
    let held = || (os::open_fds(), os::mappings());
    let before = held();
    work();
    assert_eq!(held(), before);
}

/// Lets one thread or process wait for another.
pub struct Gate(PipeReader, PipeWriter);

impl Gate {
    pub fn new() -> Self {
        let (reader, writer) = std::io::pipe().unwrap();
        Self(reader, writer)
    }

    pub fn open(&self) {
        (&self.1).write_all(&[0]).unwrap();
    }

    pub fn wait(&self) {
        (&self.0).read_exact(&mut [0]).unwrap();
    }
}
