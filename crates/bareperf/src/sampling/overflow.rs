//! What happens when a sampler's event overflows.

use core::sync::atomic::Ordering::Relaxed;

use bareperf_core::abi::AttrFlags;
use bareperf_linux::{Errno, Subject, process};

use super::source::Source;
use crate::error::{Cause, Misuse, max_sample_rate};
use crate::{Error, Operation, PmuType, Rate, Sampler, Tid};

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

    /// Its number.
    #[must_use]
    pub const fn get(self) -> i32 {
        self.0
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
    /// 6.17, which this can hang. From Linux 6.16 on, only the watched thread can refresh a
    /// breakpoint a second time, or start it afterwards.
    pub fn refresh(&self, overflows: u32) -> Result<(), Error> {
        let group = &self.first.group;
        let is_single = group.first_events().count() == 1
            && !group.leader.attr.flags.contains(AttrFlags::INHERIT);
        if !is_single || overflows.cast_signed() <= 0 {
            return Err(group.misuse(Misuse::Refresh));
        } else if self.event().is_clock() && matches!(process::kernel_version(), (6, 16 | 17)) {
            return Err(group.misuse(Misuse::RefreshHangs));
        }
        let needs_waking = self.breakpoint_needs_waking()?;
        group.leader.is_started.store(false, Relaxed);
        self.first.was_refreshed.store(true, Relaxed);
        group.each_place(Operation::Start, |place| {
            place.refresh(overflows).map_err(|errno| Error::os(Operation::Start, errno))
        })?;
        if needs_waking { self.wake_breakpoint() } else { Ok(()) }
    }

    /// Since Linux 6.16, a breakpoint whose refresh ran out stays deaf when it is enabled again. Only
    /// a change of period wakes it, and only while its thread is on a CPU.
    pub(super) fn breakpoint_needs_waking(&self) -> Result<bool, Error> {
        let Source { group, was_refreshed, opener, .. } = &self.first;
        if !was_refreshed.load(Relaxed)
            || self.event().pmu() != Some(PmuType::BREAKPOINT)
            || process::kernel_version() < (6, 16)
        {
            return Ok(false);
        }
        let place = group.places.first.place();
        let is_on_a_cpu = match place.subject {
            Subject::CallingThread => {
                place.cpu.is_none() && opener.thread == process::current_tid()
            }
            Subject::Thread(tid) => place.cpu.is_none() && tid == process::current_tid(),
            subject => subject == Subject::Everything,
        };
        if is_on_a_cpu { Ok(true) } else { Err(group.misuse(Misuse::BreakpointStaysDeaf)) }
    }

    /// Stopping and starting then makes the next period a whole one.
    pub(super) fn wake_breakpoint(&self) -> Result<(), Error> {
        let period = self.first.group.leader.attr.sample_period;
        self.first.group.change(
            |leader| leader.set_period(period).and(leader.disable()).and(leader.enable()),
            |_| None,
        )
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
        // A running software event would take its next samples by the old period.
        let is_started = group.leader.is_started.load(Relaxed);
        is_started.then(|| group.stop()).transpose()?;
        let changed = group.change(|leader| leader.set_period(number), explain);
        is_started.then(|| group.start()).transpose()?;
        changed?;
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
