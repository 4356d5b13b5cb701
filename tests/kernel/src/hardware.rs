//! Real registers under a real kernel.

use std::cell::Cell;
use std::time::Duration;

use bareperf::*;
use bareperf_rig::workload::*;
use bareperf_rig::{Need, os, reference, tests};

use crate::support::*;

const CYCLES: Event = Event::CYCLES.user();
const INSTRUCTIONS: Event = Event::INSTRUCTIONS.user();

/// The kernel's own reading of the only event that is open: its count and its time running.
fn kernel_reader() -> impl Fn() -> (u64, u64) {
    let fds = reference::event_fds();
    move || {
        fds.iter()
            .map(|fd| reference::read_words(*fd))
            .fold((0, 0), |sum, words| (sum.0 + words[0], sum.1 + words[2]))
    }
}

/// Reads until `go_on` says to stop. Each read must lie between a read(2) before and one after.
fn soak(event: Event, mut go_on: impl FnMut(u64) -> bool) {
    let counters = ThreadCounters::open([event]).unwrap().require_user_space().unwrap();
    let kernel = kernel_reader();
    loop {
        let before = kernel().0;
        let [count] = counters.read_raw().unwrap();
        let [again] = counters.read_registers().unwrap_or([count]);
        let in_order = [before, count, again, kernel().0];
        assert!(in_order.is_sorted(), "{in_order:#x?}");
        if !go_on(count) {
            break;
        }
    }
}

fn rounds(mut left: u32, between: impl Fn(u32)) -> impl FnMut(u64) -> bool {
    move |_| {
        between(left);
        left -= 1;
        left > 0
    }
}

#[inline(never)]
fn count_loop<F: Fence>(counters: &ThreadCounters<Fixed<1>, F>, instructions: u64) -> u64 {
    let region = counters.start().unwrap();
    run_instructions(instructions);
    region.stop().unwrap()[0]
}

/// A timer tick inside a read makes it start over, which adds instructions. So take the least.
fn excess<F: Fence>(counters: &ThreadCounters<Fixed<1>, F>, instructions: u64) -> u64 {
    (0..3).map(|_| count_loop(counters, instructions) - instructions).min().unwrap()
}

tests! {
    #[needs(ExactCounts, UserReads)]
    fn a_loop_of_n_instructions_counts_n_plus_one_constant() {
        let counters = ThreadCounters::open([INSTRUCTIONS]).unwrap().require_user_space().unwrap();
        let excesses = [2, 4, 20, 200, 2_000, 20_000, 200_000, 2_000_000, 20_000_000].map(|n| excess(&counters, n));
        let most = if Need::IntelHybrid.is_met() { 50 } else { 30 };
        assert!(excesses.iter().all(|excess| *excess == excesses[0]) && excesses[0] < most, "{excesses:?}");
        let overhead = counters.calibrate().unwrap().counts()[0];
        assert!(overhead.abs_diff(excesses[0]) <= 3, "{overhead} against {excesses:?}");
        let fenced = excess(&counters.fenced(), 2_000);
        assert!((2..=4).contains(&(fenced - excesses[0])), "two fences: {fenced} against {excesses:?}");
    }

    #[needs(Instructions)]
    fn both_read_paths_count_a_known_loop() {
        let (counters, counter) = (ThreadCounters::open([CYCLES, INSTRUCTIONS]).unwrap(), started(INSTRUCTIONS, ME));
        let ((), [cycles, instructions]) = counters.measure(|| run_instructions(10_000_000)).unwrap();
        for counted in [instructions, counter.read_raw().unwrap()] {
            assert!((9_900_000..10_500_000).contains(&counted), "{counted}");
        }
        assert!(cycles > 500_000);
    }

    #[needs(UserReads)]
    fn a_read_makes_no_syscall() {
        let counters = ThreadCounters::open([CYCLES; 2]).unwrap();
        counters.read_raw().unwrap();
        os::refuse_syscall(libc::SYS_read, libc::EIO);
        assert!(counters.measure(|| run_instructions(1000)).unwrap().1.iter().all(|cycles| *cycles > 0));
        assert!((0..3).any(|_| counters.read_registers().is_some()));
    }

    #[needs(UserReads)]
    fn reads_are_right_across_sleeps() {
        soak(CYCLES, rounds(500, |round| if round % 5 == 0 { nap() }));
    }

    #[needs(UserReads, TwoCpus)]
    fn reads_are_right_across_migration() {
        let cpus = os::allowed_cpus();
        soak(CYCLES, rounds(300, |round| os::pin_to_cpu(cpus[round as usize % cpus.len()])));
    }

    #[needs(UserReads, FastWrap)]
    fn reads_are_right_past_2_to_the_32() {
        let mut round = 0;
        soak(CYCLES, |count| {
            round += 1;
            // Long stretches with no sleep, so that the register wraps under the reader.
            if round % 1500 == 0 { nap() } else { run_instructions(30_000) }
            count < 5 << 30
        });
    }

    #[needs(UserReads, Counters64)]
    fn a_64_bit_counter_is_read_too() {
        soak(INSTRUCTIONS.with_config1(1), rounds(200, |_| nap()));
    }

    #[needs(UserReads, Counters32)]
    fn a_32_bit_pmu_refuses_only_an_explicit_64() {
        soak(INSTRUCTIONS, rounds(200, |_| nap()));
        assert_error(ThreadCounters::open([INSTRUCTIONS.with_config1(1)]), ErrorKind::NotSupported, "lacks a feature");
    }

    #[needs(UserReads, UserClock)]
    fn times_from_the_timestamp_counter_agree_with_the_kernels() {
        let counters = ThreadCounters::open([CYCLES]).unwrap();
        assert_eq!(counters.timed_read_path(), ReadPath::UserSpace);
        let kernel = kernel_reader();
        for round in 0..200 {
            let (before, [count], after) = (kernel(), counters.read().unwrap(), kernel());
            assert!((before.0..=after.0).contains(&count.value().exact().unwrap()));
            let running = count.time_running().as_nanos() as u64;
            assert!((before.1..=after.1 + 100).contains(&(running + 50)), "{before:?} {running} {after:?}");
            if round % 10 == 0 { nap() } else { run_instructions(50_000) }
        }
    }

    #[needs(Pmu)]
    fn a_signal_handler_can_read_in_the_middle_of_a_read() {
        let counters = ThreadCounters::open([CYCLES]).unwrap();
        let (latest, handled) = (Cell::new(0), Cell::new(0));
        let read = || {
            let floor = latest.get();
            let [now] = counters.read_raw().unwrap();
            assert!((floor..floor + (1 << 30)).contains(&now), "{floor} then {now}");
            latest.set(now);
        };
        let handler: &dyn Fn() = &|| {
            read();
            handled.set(handled.get() + 1);
        };
        let _storm = os::Interrupter::every(Duration::from_millis(2), &handler);
        while std::hint::black_box(&handled).get() < 50 {
            read();
        }
    }

    #[needs(Pmu)]
    fn a_reset_counter_is_small_at_once() {
        let mut counter = started(CYCLES, ME);
        spin_ms(50);
        let before = counter.read_raw().unwrap();
        counter.reset().unwrap();
        assert!(counter.read_raw().unwrap() < before / 2);
    }

    #[needs(Pmu)]
    fn counts_hold_still_before_a_start_and_after_a_stop() {
        let counter = Counter::open(CYCLES, ME).unwrap();
        assert_eq!(counter.read().unwrap().value(), Value::NotCounted);
        counter.start().unwrap();
        spin_ms(1);
        counter.stop().unwrap();
        let stopped = counter.read().unwrap();
        spin_ms(1);
        assert!(stopped.raw() > 0 && counter.read().unwrap() == stopped);
    }

    #[needs(UserReads)]
    fn a_register_that_comes_and_goes_is_read_right() {
        let counters = ThreadCounters::open([CYCLES]).unwrap().require_user_space().unwrap();
        let kernel = kernel_reader();
        for enabled in [false, true, false, true] {
            reference::set_all_enabled(enabled);
            let (before, [count], after) = (kernel().0, counters.read_raw().unwrap(), kernel().0);
            assert!((before..=after).contains(&count) && (before < after) == enabled, "{before} {count} {after}");
        }
    }

    /// A region is how thread counters are reset.
    #[needs(UserReads)]
    fn a_new_region_is_small_at_once() {
        let counters = ThreadCounters::open([CYCLES]).unwrap().require_user_space().unwrap();
        spin_ms(50);
        let ([before], [since]) = (counters.read_raw().unwrap(), counters.start().unwrap().stop().unwrap());
        assert!(since < before / 2, "{since} after {before}");
    }

    #[needs(NoUserReads)]
    fn with_user_access_off_reads_fall_back_and_say_why() {
        let counters = ThreadCounters::open([CYCLES]).unwrap();
        let kernel = kernel_reader();
        let (before, [count], after) = (kernel().0, counters.read_raw().unwrap(), kernel().0);
        assert!(before > 0 && (before..=after).contains(&count));
        assert_eq!(counters.read_path(), ReadPath::Syscall(Fallback::AccessDisabled));
        let cure = if cfg!(target_arch = "aarch64") { "perf_user_access=1" } else { "/rdpmc" };
        assert_error(counters.require_user_space(), ErrorKind::NotSupported, cure);
    }

    #[needs(Pmu)]
    fn a_software_member_takes_the_group_to_the_kernel() {
        let counters = ThreadCounters::open([CYCLES, Event::PAGE_FAULTS]).unwrap();
        let ((), [cycles, faults]) = counters.measure(|| touch_pages(100)).unwrap();
        assert!(cycles > 0);
        assert_faults(faults, 100);
        assert_eq!(counters.read_path(), ReadPath::Syscall(Fallback::SoftwareEvent));
    }

    #[needs(Pmu, Root)]
    fn counting_needs_neither_sys_nor_proc() {
        // Without them, a hybrid CPU counts on its first kind of core alone.
        if Need::IntelHybrid.is_met() {
            os::pin_to_cpu(0);
        }
        ["/sys", "/proc"].into_iter().for_each(os::hide_directory);
        let counters = ThreadCounters::open([CYCLES]).unwrap();
        if cfg!(target_arch = "aarch64") {
            assert_eq!(counters.read_path(), ReadPath::Syscall(Fallback::UnknownCores));
        }
        assert!(counters.measure(|| spin_ms(1)).map_or_else(|e| e.kind() == ErrorKind::Partial, |(_, [n])| n > 0));
    }
}
