//! Wall-clock time, kept in ticks and converted only for a report.

use core::time::Duration;

use bareperf_linux::{arch, file, process};

/// Long enough that the uncertainty of a system call is some parts in a hundred thousand.
const CALIBRATION: Duration = Duration::from_millis(5);

/// `CLOCK_MONOTONIC`, by which history and watchdog keep time.
#[must_use]
pub fn now() -> Duration {
    process::clock_time(process::CLOCK_MONOTONIC)
}

pub(crate) fn now_ns() -> u64 {
    now().as_nanos() as u64
}

/// The timestamp counter where its rate is steady, and the kernel's clock elsewhere.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock {
    pub(crate) uses_counter: bool,
    /// This many ticks took this many nanoseconds.
    ticks: u64,
    nanoseconds: u64,
}

impl Clock {
    /// Many virtual machines tell neither the counter's frequency nor a conversion, so this measures.
    pub(crate) fn calibrate() -> Self {
        let kernels = Self { uses_counter: false, ticks: 1, nanoseconds: 1 };
        if !arch::timestamp_is_steady() && !kernel_trusts_the_counter() {
            return kernels;
        }
        let (start_ticks, start) = both_clocks();
        // A signal can cut a sleep short.
        for _ in 0..100 {
            let Some(left) =
                CALIBRATION.checked_sub(Duration::from_nanos(now_ns().wrapping_sub(start)))
            else {
                break;
            };
            process::sleep(left);
        }
        let (end_ticks, end) = both_clocks();
        match end_ticks.checked_sub(start_ticks) {
            Some(ticks @ 1..) => {
                Self { uses_counter: true, ticks, nanoseconds: end.wrapping_sub(start) }
            }
            _ => kernels,
        }
    }

    #[inline(always)]
    pub(crate) fn ticks(&self) -> u64 {
        if self.uses_counter { arch::timestamp() } else { now_ns() }
    }

    pub(crate) fn duration(&self, ticks: u64) -> Duration {
        let nanoseconds =
            (u128::from(ticks) * u128::from(self.nanoseconds)).checked_div(self.ticks.into());
        Duration::from_nanos(
            nanoseconds.and_then(|nanoseconds| nanoseconds.try_into().ok()).unwrap_or(u64::MAX),
        )
    }
}

/// Many virtual machines hide that the rate is steady, while their kernel keeps time by it.
fn kernel_trusts_the_counter() -> bool {
    const CLOCK_SOURCE: &str = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
    // It has the second name for a second or two after boot, until the kernel has refined its rate.
    matches!(file::read(CLOCK_SOURCE, &[], &mut [0; 16]), Ok(b"tsc\n" | b"tsc-early\n"))
}

/// The ticks and the nanoseconds at one moment: the closest pair of several tries.
fn both_clocks() -> (u64, u64) {
    let tries = (0..8).map(|_| {
        let (before, nanoseconds, after) = (arch::timestamp(), now_ns(), arch::timestamp());
        (after.wrapping_sub(before), (before.midpoint(after), nanoseconds))
    });
    tries.min().unwrap_or_default().1
}
