//! Waiting for records.

use core::time::Duration;

use bareperf_linux::{Errno, EventFd, MappedVec, PollFd, poll};

use crate::{Error, Operation};

/// Why a wait ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Wake {
    /// A ring reached its wake-up mark.
    Ready,
    /// The time is up.
    TimedOut,
    /// A signal was handled.
    Interrupted,
    /// Every thread of the target has exited, so no more records will come.
    Ended,
}

/// Watches every descriptor that writes to some rings, since each hangs up with its own thread.
#[derive(Debug, Default)]
pub(super) struct Waiter(MappedVec<PollFd>);

impl Waiter {
    pub(super) fn watch<'a>(
        &mut self,
        mut events: impl Iterator<Item = &'a EventFd>,
    ) -> Result<(), Error> {
        events
            .try_for_each(|event| self.0.push(PollFd::new(event)))
            .map_err(|errno| Error::os(Operation::Map, errno))
    }

    pub(super) fn wait(&mut self, mut timeout: Option<Duration>) -> Result<Wake, Error> {
        let mut has_polled = false;
        while !self.0.iter().all(PollFd::has_ended) {
            if core::mem::replace(&mut has_polled, true) && timeout == Some(Duration::ZERO) {
                return Ok(Wake::TimedOut);
            }
            match poll(&mut self.0, &mut timeout) {
                Ok(true) => return Ok(Wake::Ready),
                Ok(false) => {}
                Err(Errno::EINTR) => return Ok(Wake::Interrupted),
                Err(errno) => return Err(Error::os(Operation::Wait, errno)),
            }
        }
        Ok(Wake::Ended)
    }
}
