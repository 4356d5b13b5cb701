//! One event.

use crate::open::{Plan, Settings};
use crate::{AsEvent, Count, Descriptor, Error, Event, Fixed, Group, ReadFormat, Target};

/// One event on any [`Target`], read by system call.
///
/// It opens stopped, closes on drop, and otherwise behaves as a [`Group`] of one.
///
/// ```
/// use bareperf::{Counter, Event, Target};
///
/// let faults = Counter::open(Event::PAGE_FAULTS, Target::calling_thread().inherit())?;
/// faults.start()?;
/// std::thread::spawn(|| vec![1u8; 1 << 20]).join().unwrap();
/// faults.stop()?;
/// assert!(faults.read_raw()? > 0);
/// # Ok::<(), bareperf::Error>(())
/// ```
#[derive(Debug)]
pub struct Counter(pub(crate) Group<Fixed<1>>);

static_assertions::assert_impl_all!(Counter: Send, Sync);

impl Counter {
    /// Opens the event, stopped.
    ///
    /// An event that names no privilege level counts all that is permitted; see
    /// [`Event::is_narrowed`].
    ///
    /// # Errors
    /// If the machine lacks the event or the target, or permission is denied.
    pub fn open(event: impl AsEvent, target: Target) -> Result<Self, Error> {
        let settings = Settings::counting(ReadFormat::TIMES, target.flags);
        Group::open_plan(&mut Plan::new([event.request()].into_iter())?, target, &settings)
            .map(Self)
    }

    /// Starts counting, or goes on. Counts add up across stops.
    ///
    /// # Errors
    /// See [`Group::start`].
    pub fn start(&self) -> Result<(), Error> {
        self.0.start()
    }

    /// Stops counting, if it has not stopped already.
    ///
    /// # Errors
    /// See [`Group::stop`].
    pub fn stop(&self) -> Result<(), Error> {
        self.0.stop()
    }

    /// Sets the count and both times to zero. A running counter goes on running.
    ///
    /// # Errors
    /// See [`Group::read`].
    pub fn reset(&mut self) -> Result<(), Error> {
        self.0.reset()
    }

    /// The count since the open or the last reset.
    ///
    /// # Errors
    /// See [`Group::read`].
    #[inline(always)]
    pub fn read(&self) -> Result<Count, Error> {
        self.0.read().map(|[count]| count)
    }

    /// The same count as a bare number, which is always whole.
    ///
    /// # Errors
    /// See [`Group::read_raw`].
    #[inline(always)]
    pub fn read_raw(&self) -> Result<u64, Error> {
        self.0.read_raw().map(|[raw]| raw)
    }

    /// The event, as it was opened.
    pub fn event(&self) -> Event {
        self.0.events()[0]
    }

    /// See [`Group::read_format`].
    #[must_use]
    pub fn read_format(&self) -> ReadFormat {
        self.0.read_format()
    }

    /// Lends the file descriptors. Most counters have one.
    pub fn descriptors(&self) -> impl Iterator<Item = Descriptor<'_>> {
        self.0.descriptors()
    }

    /// See [`Group::may_miss_threads`].
    #[must_use]
    pub fn may_miss_threads(&self) -> bool {
        self.0.may_miss_threads()
    }
}
