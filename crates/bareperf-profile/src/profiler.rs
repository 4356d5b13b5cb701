//! The handle, and the thread behind it.

use std::sync::{Arc, OnceLock, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use bareperf::{Pid, current_pid};

use crate::recording::{Recorded, Recording};
use crate::{Profile, ProfileError, ProfileOptions, Subject, procfs, summary};

/// A profile being taken. A thread of its own reads the samples, and is left out of them.
///
/// ```no_run
/// let profiler = bareperf_profile::Profiler::options().start()?;
/// std::hint::black_box(vec![1u8; 1 << 24]);
/// println!("{} samples", profiler.finish()?.samples());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// Dropping it ends the recording and completes the file, but tells of no error.
#[derive(Debug)]
#[must_use = "dropping it ends the recording"]
pub struct Profiler {
    /// When the recording was told to end, by the samples' clock.
    end: Arc<OnceLock<Duration>>,
    clock: procfs::ClockId,
    reader: Option<JoinHandle<Option<Result<Recorded, ProfileError>>>>,
    owner: Pid,
}

impl Profiler {
    /// The default settings, from which a profiler starts.
    pub fn options() -> ProfileOptions {
        ProfileOptions::default()
    }

    #[doc(hidden)]
    pub fn launch(options: &ProfileOptions, subject: &Subject) -> Result<Self, ProfileError> {
        let end = Arc::new(OnceLock::new());
        let (send, receive) = mpsc::channel::<Recording>();
        let seen_end = Arc::clone(&end);
        // The thread comes first, so that no file is left behind if there can be none.
        let reader = thread::Builder::new()
            .name("bareperf-reader".into())
            .spawn(move || receive.recv().ok().map(|recording| recording.run(&seen_end)))
            .map_err(ProfileError::Thread)?;
        let recording = Recording::start(options, subject)?;
        let clock = recording.clock();
        // The thread waits for this, so it is there to take it.
        let _ = send.send(recording);
        Ok(Self { end, clock, reader: Some(reader), owner: current_pid() })
    }

    /// Whether the recording has ended by itself, because the process has or because of an error.
    #[must_use]
    pub fn has_ended(&self) -> bool {
        self.reader.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Ends the recording, completes the file, and looks up the symbols.
    ///
    /// # Errors
    /// If writing the file or reading the samples failed, or in a forked child.
    pub fn finish(self) -> Result<Profile, ProfileError> {
        Ok(self.finish_each(&mut |_| {})?.swap_remove(0))
    }

    /// Gives a profile for each event, and tells `progress` of each step as it begins.
    #[doc(hidden)]
    pub fn finish_each(
        mut self,
        progress: &mut dyn FnMut(String),
    ) -> Result<Vec<Profile>, ProfileError> {
        progress("completing the recording".into());
        Ok(summary::summarise(self.stop()?, progress))
    }

    fn stop(&mut self) -> Result<Recorded, ProfileError> {
        match self.reader.take() {
            Some(reader) if self.owner == current_pid() => {
                self.end.get_or_init(|| procfs::sample_time(self.clock));
                let recorded =
                    reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                recorded.expect("the reader was sent a recording")
            }
            // A child has no such thread, to wait for or to detach.
            reader => {
                std::mem::forget(reader);
                Err(ProfileError::Forked)
            }
        }
    }
}

impl Drop for Profiler {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}
