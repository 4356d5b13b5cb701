//! What happens when a sampler's event overflows.

use core::sync::atomic::Ordering::Relaxed;

use bareperf_core::abi::AttrFlags;
use bareperf_linux::{Errno, process};

use crate::error::{Cause, Misuse, max_sample_rate};
use crate::{Error, Operation, Rate, Sampler, Tid};

/// A signal, by its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Signal(i32);

impl Signal {
    /// `SIGPROF`.
    pub const PROF: Self = Self(27);
    /// `SIGIO`.
    pub const IO: Self = Self(29);

    /// Any signal. Real-time ones are queued, so that none is lost.
    #[must_use]
    pub const fn new(number: i32) -> Self {
        Self(number)
    }
}

/// # Overflows
///
/// These act on the first event.
impl Sampler {
    /// Starts the event, and has it stop by itself after this many more overflows. The number adds
    /// to what is left of an earlier one.
    ///
    /// # Errors
    /// For 0; for an event that is inherited or on several PMUs; and for a clock on Linux 6.16 and
    /// 6.17, which this can hang.
    pub fn refresh(&self, overflows: u32) -> Result<(), Error> {
        let group = &self.first.group;
        let is_single =
            group.leaders().count() == 1 && !group.leader.attr.flags.contains(AttrFlags::INHERIT);
        if !is_single || overflows.cast_signed() <= 0 {
            return Err(group.misuse(Misuse::Refresh));
        } else if self.event().is_clock() && process::kernel_is_one_of(&["6.16.", "6.17."]) {
            return Err(group.misuse(Misuse::RefreshHangs));
        }
        group.leader.is_started.store(false, Relaxed);
        group.each_place(Operation::Start, |place| {
            place.refresh(overflows).map_err(|errno| Error::os(Operation::Start, errno))
        })
    }

    /// Changes the period or the frequency, whichever the event opened with. Progress towards the
    /// next sample starts over.
    ///
    /// # Errors
    /// For a rate of the other kind, or out of range; and for an event other than a hardware one or
    /// a clock that samples `PERIOD`, since records already in the ring would get the wrong one.
    pub fn set_rate(&mut self, rate: Rate) -> Result<(), Error> {
        let group = &self.first.group;
        let number = rate.checked_for(&self.event()).map_err(|misuse| group.misuse(misuse))?;
        let is_frequency = matches!(rate, Rate::Frequency(_));
        if is_frequency != group.leader.attr.flags.contains(AttrFlags::FREQ) {
            return Err(group.misuse(Misuse::RateKind));
        } else if self.first.period_is_implied {
            return Err(group.misuse(Misuse::PeriodImplied));
        }
        let explain = |errno: Errno| {
            (errno == Errno::EINVAL).then(|| {
                if is_frequency {
                    Cause::TooFrequent(max_sample_rate())
                } else {
                    Cause::BadSampling
                }
            })
        };
        group.change(|leader| leader.set_period(number), explain)?;
        self.first.group.leader.attr.sample_period = number;
        Ok(())
    }

    /// Has each overflow send a signal to one thread. Install a handler first, since most signals
    /// end the process. `si_fd` is the descriptor, and `si_code` is `POLL_HUP` when a
    /// [`refresh`](Self::refresh) has run out.
    ///
    /// # Errors
    /// If there is no such signal or thread.
    pub fn signal_overflows(&self, signal: Signal, thread: Tid) -> Result<(), Error> {
        let explain = |errno: Errno| match errno {
            Errno::EINVAL => Some(Cause::Misuse(Misuse::BadSignal)),
            Errno::ESRCH => Some(Cause::NoSuchThread),
            _ => None,
        };
        self.first.group.change(|leader| leader.signal_overflows(signal.0, thread), explain)
    }
}
