//! A thread that polls a watchdog.

use core::ops::Deref;
use core::time::Duration;
use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};

use crate::gate::ENABLED;
use crate::{Stall, Watchdog, now};

const SHORTEST_SLEEP: Duration = Duration::from_millis(1);

/// Polls a [`Watchdog`] until it or this is shut down, or this is dropped.
#[derive(Debug)]
#[must_use = "dropping it ends the thread"]
pub struct WatchdogThread(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl WatchdogThread {
    /// Starts the thread, which calls `report` with each stall. The watchdog is a `&'static` or an
    /// `Arc`.
    ///
    /// # Errors
    /// If no thread can be started.
    pub fn spawn(
        watchdog: impl Deref<Target = Watchdog> + Send + 'static,
        mut report: impl FnMut(Stall) + Send + 'static,
    ) -> io::Result<Self> {
        if !ENABLED {
            return Ok(Self(None));
        }
        let (keep_going, stop) = mpsc::channel();
        let watch = move || {
            while let Some(sleep) = watchdog.time_to_next_poll(now())
                && stop.recv_timeout(sleep.max(SHORTEST_SLEEP)) == Err(RecvTimeoutError::Timeout)
            {
                if let Some(stall) = watchdog.poll(now()) {
                    report(stall);
                }
            }
        };
        Ok(Self(Some((keep_going, thread::Builder::new().name("watchdog".into()).spawn(watch)?))))
    }

    /// Ends the thread, and waits for it. A second call does nothing.
    pub fn shut_down(&mut self) {
        if let Some((keep_going, thread)) = self.0.take() {
            drop(keep_going);
            // A panic in `report` has been printed already.
            let _ = thread.join();
        }
    }
}

impl Drop for WatchdogThread {
    fn drop(&mut self) {
        self.shut_down();
    }
}
