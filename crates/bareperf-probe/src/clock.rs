//! Wall-clock time, kept in ticks and converted only for a report.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;
use core::time::Duration;

use bareperf_linux::vdso::MonotonicClock;
use bareperf_linux::{arch, file, process};

/// Long enough that the uncertainty of a system call is some parts in a hundred thousand.
const CALIBRATION: Duration = Duration::from_millis(5);
/// In a longer stretch the machine may have been suspended, and the counter stopped or reset.
const LONGEST_CALIBRATION: Duration = Duration::from_secs(1);

/// `CLOCK_MONOTONIC`, by which history, watchdog and a [`Call`](crate::Call) keep time.
#[must_use]
pub fn now() -> Duration {
    process::clock_time(process::CLOCK_MONOTONIC)
}

pub(crate) fn now_ns() -> u64 {
    now().as_nanos() as u64
}

/// The timestamp counter where its rate is steady, and the kernel's clock elsewhere.
///
/// Many virtual machines tell neither the counter's frequency nor a conversion, so the rate is
/// measured. That waits for the first report, since set-up must be quick. It then never changes, so
/// no total ever falls.
#[derive(Debug)]
pub(crate) struct Clock {
    pub(crate) uses_counter: bool,
    pub(crate) kernels: MonotonicClock,
    /// By the boot clock, which shows a suspend, and by the monotonic one.
    at_set_up: [Moment; 2],
    /// A [`Rate`], or 0 until it is measured.
    rate: AtomicU64,
}

/// Nanoseconds for each tick, with 32 bits after the point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rate(u64);

/// The ticks and one of the kernel's clocks, read together.
#[derive(Clone, Copy, Debug, Default)]
struct Moment {
    ticks: u64,
    nanoseconds: u64,
}

/// Turns ticks into times.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Timebase {
    pub(crate) rate: Rate,
    /// By the monotonic clock.
    anchor: Moment,
    /// For going back from there.
    long_run_rate: Rate,
}

impl Clock {
    pub(crate) fn start() -> Self {
        let uses_counter = arch::timestamp_is_steady() || kernel_trusts_the_counter();
        let clocks = [process::CLOCK_BOOTTIME, process::CLOCK_MONOTONIC];
        let at_set_up =
            clocks.map(|clock| if uses_counter { Moment::now(clock) } else { Moment::default() });
        let kernels =
            if uses_counter { MonotonicClock::BY_SYSTEM_CALL } else { MonotonicClock::find() };
        Self { uses_counter, kernels, at_set_up, rate: AtomicU64::new(0) }
    }

    #[inline(always)]
    pub(crate) fn ticks(&self) -> u64 {
        if self.uses_counter { arch::timestamp() } else { self.kernels.nanoseconds() }
    }

    /// The first call may wait for up to 5 ms.
    pub(crate) fn rate(&self) -> Rate {
        if !self.uses_counter {
            return Rate::ONE;
        } else if self.rate.load(Relaxed) == 0 {
            let _ = self.rate.compare_exchange(0, self.measure_rate().0, Relaxed, Relaxed);
        }
        Rate(self.rate.load(Relaxed))
    }

    pub(crate) fn timebase(&self) -> Timebase {
        if !self.uses_counter {
            return Timebase::NANOSECONDS;
        }
        let rate = self.rate();
        let anchor = Moment::now(process::CLOCK_MONOTONIC);
        // Over a day, the error of a short measurement adds up to a second. The rate since set-up has
        // none, unless the machine was suspended.
        let since_set_up = Rate::between(self.at_set_up[1], anchor);
        let is_plausible = since_set_up.0.abs_diff(rate.0) < rate.0 / 1000;
        Timebase { rate, anchor, long_run_rate: if is_plausible { since_set_up } else { rate } }
    }

    fn measure_rate(&self) -> Rate {
        let [mut start, _] = self.at_set_up;
        let mut end = Moment::now(process::CLOCK_BOOTTIME);
        // A signal can cut a sleep short.
        for _ in 0..100 {
            let elapsed = Duration::from_nanos(end.nanoseconds.wrapping_sub(start.nanoseconds));
            if elapsed > LONGEST_CALIBRATION || end.ticks < start.ticks {
                start = end;
            } else if let Some(left) = CALIBRATION.checked_sub(elapsed) {
                process::sleep(left);
                end = Moment::now(process::CLOCK_BOOTTIME);
            } else {
                break;
            }
        }
        Rate::between(start, end)
    }
}

impl Rate {
    /// Leaves every number as it is.
    pub(crate) const ONE: Self = Self(1 << 32);

    fn between(start: Moment, end: Moment) -> Self {
        let nanoseconds = u128::from(end.nanoseconds.wrapping_sub(start.nanoseconds));
        let rate = (nanoseconds << 32).checked_div(end.ticks.wrapping_sub(start.ticks).into());
        Self(rate.and_then(|rate| rate.try_into().ok()).unwrap_or(0))
    }

    pub(crate) fn duration(self, ticks: u64) -> Duration {
        Duration::from_nanos(self.nanoseconds(ticks))
    }

    pub(crate) fn nanoseconds(self, ticks: u64) -> u64 {
        let rounded = (u128::from(ticks) * u128::from(self.0) + (1 << 31)) >> 32;
        rounded.try_into().unwrap_or(u64::MAX)
    }
}

impl Timebase {
    pub(crate) const NANOSECONDS: Self = Self {
        rate: Rate::ONE,
        anchor: Moment { ticks: 0, nanoseconds: 0 },
        long_run_rate: Rate::ONE,
    };

    /// The monotonic clock's nanoseconds when the counter showed `ticks`.
    pub(crate) fn monotonic(&self, ticks: u64) -> u64 {
        let distance = self.long_run_rate.nanoseconds(ticks.abs_diff(self.anchor.ticks));
        if ticks < self.anchor.ticks {
            self.anchor.nanoseconds.saturating_sub(distance)
        } else {
            self.anchor.nanoseconds.saturating_add(distance)
        }
    }
}

impl Moment {
    /// The closest pair of several tries.
    fn now(clock: i32) -> Self {
        let tries = (0..8).map(|_| {
            let before = arch::timestamp();
            let nanoseconds = process::clock_time(clock).as_nanos() as u64;
            let after = arch::timestamp();
            (after.wrapping_sub(before), Self { ticks: before.midpoint(after), nanoseconds })
        });
        tries.min_by_key(|(width, _)| *width).unwrap_or_default().1
    }
}

/// Counters of different CPUs can be a little apart, so a stretch may seem to be less than none.
#[inline(always)]
pub(crate) fn ticks_between(began: u64, ended: u64) -> u64 {
    ended.wrapping_sub(began).cast_signed().max(0).cast_unsigned()
}

/// Many virtual machines hide that the rate is steady, while their kernel keeps time by it.
fn kernel_trusts_the_counter() -> bool {
    const CLOCK_SOURCE: &str = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
    // It has the second name for a second or two after boot, until the kernel has refined its rate.
    matches!(file::read(CLOCK_SOURCE, &[], &mut [0; 16]), Ok(b"tsc\n" | b"tsc-early\n"))
}
