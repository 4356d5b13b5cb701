//! When the register is read, and when it must not be.

use bareperf::*;
use bareperf_rig::emulator::{Config, install, machine};
use bareperf_rig::reference::RawEvent;
use bareperf_rig::{tests, workload};

use super::*;
use crate::support::*;

/// Checks a region's count, and returns how often it used `rdpmc` and `read(2)`.
fn region(config: Config) -> (ThreadCounters<Fixed<1>>, (u64, u64)) {
    install(config);
    let counters = ThreadCounters::open(ONE).unwrap();
    machine(|machine| (machine.rdpmc_calls, machine.syscall_reads) = (0, 0));
    assert_eq!(counters.measure(|| machine(|machine| machine.work(500))).unwrap().1, [1000]);
    (counters, machine(|machine| (machine.rdpmc_calls, machine.syscall_reads)))
}

tests! {
    #[needs(RdpmcTraps)]
    fn a_fixed_counter_is_read_by_its_full_number() {
        let (counters, calls) = region(Config { index: Some(0x4000_0001), ..Config::default() });
        assert_eq!((calls, machine(|machine| machine.last_register)), ((2, 0), Some(0x4000_0000)));
        assert_eq!(counters.read_path().to_string(), "user space (rdpmc)");
    }

    #[needs(RdpmcTraps)]
    fn topdown_metrics_fall_back() {
        let (counters, calls) = region(Config { index: Some(0x2000_0001), ..Config::default() });
        assert_eq!((calls, counters.read_path()), ((0, 2), ReadPath::Syscall(Fallback::UnsafeRegister)));
        assert_eq!(counters.read().unwrap()[0].raw(), machine(|machine| machine.now().counts[0]));
        assert_eq!(machine(|machine| machine.rdpmc_calls), 0);
    }

    #[needs(RdpmcTraps)]
    fn with_rdpmc_off_reads_fall_back() {
        let (counters, calls) = region(Config { allow_rdpmc: false, ..Config::default() });
        assert_eq!((calls, counters.read_path()), ((0, 2), ReadPath::Syscall(Fallback::AccessDisabled)));
    }

    #[needs(RdpmcTraps)]
    fn every_width_is_read_from_the_register() {
        for width in [32, 40, 47, 63] {
            bareperf_rig::os::in_child(|| assert_eq!(region(Config { width, ..Config::default() }).1, (2, 0)));
        }
    }

    #[needs(RdpmcTraps)]
    fn without_a_clock_only_timed_reads_fall_back() {
        let (counters, calls) = region(Config { clock: false, ..Config::default() });
        assert_eq!((calls, counters.timed_read_path()), ((2, 0), ReadPath::Syscall(Fallback::NoClock)));
        assert_eq!((counters.read_registers(), counters.read_registers_timed()), (counters.read_raw().ok(), None));
        let running = counters.read().unwrap()[0].time_running();
        assert_eq!(running.as_nanos(), machine(|machine| machine.now().running).into());
    }

    #[needs(RdpmcTraps)]
    fn an_eviction_is_an_error_and_not_the_frozen_offset() {
        let (counters, _) = region(Config::default());
        machine(|machine| machine.evict());
        assert_eq!((counters.read_registers(), counters.read_registers_timed()), (None, None));
        assert_error(counters.read_raw(), ErrorKind::NoCounter, "cycles: pinned");
    }

    #[needs(RdpmcTraps)]
    fn a_multiplexed_region_is_scaled_by_its_own_times() {
        install(Config::default());
        machine(|machine| machine.set_multiplexed_out(true));
        let counters = MultiplexedCounters::open(TWO).unwrap();
        let measure = |on, off| {
            let work = || machine(|machine| {
                for (out, ticks) in [(true, off), (false, on)].into_iter().filter(|(_, ticks)| *ticks > 0) {
                    machine.set_multiplexed_out(out);
                    machine.work(ticks);
                }
            });
            counters.measure(work).unwrap().1.map(|count| count.value())
        };
        assert_eq!(counters.read_paths(), [ReadPath::Syscall(Fallback::NotScheduled); 2]);
        assert_eq!(measure(0, 100), [Value::NotCounted; 2]);
        assert_eq!(measure(100, 300), [Value::Scaled(800), Value::Scaled(1200)]);
        let reads = machine(|machine| machine.syscall_reads);
        assert_eq!(measure(100, 0), [Value::Exact(200), Value::Exact(300)]);
        assert_eq!((counters.read_paths(), machine(|machine| machine.syscall_reads)), ([ReadPath::UserSpace; 2], reads));
    }

    #[needs(RdpmcTraps)]
    fn four_thousand_cpus_fit_on_a_small_stack() {
        let open_them_all = || {
            install(Config { clock: false, ..Config::default() });
            let all = "0-4095".parse().unwrap();
            let counters = PerCpu::open([Event::PAGE_FAULTS], CpuScope::target(ME).on_cpus(&all)).unwrap();
            (counters.groups().len(), counters.read_total().unwrap()[0].value())
        };
        let outcome = std::thread::Builder::new().stack_size(64 << 10).spawn(open_them_all).unwrap().join().unwrap();
        assert_eq!(outcome, (4096, Value::NotCounted));
    }

    /// The register is emulated; the TSC and its conversion are the real kernel's.
    #[needs(RdpmcTraps, UserClock)]
    fn tsc_arithmetic_agrees_with_a_real_kernel() {
        let real = RawEvent::task_clock().unwrap();
        real.page();
        let (counters, _) = region(Config { clock: false, ..Config::default() });
        let mut compared = 0;
        while compared < 100 {
            workload::nap();
            let page = real.page();
            machine(|machine| machine.mirror_clock(&page));
            workload::run_instructions(20_000);
            let (before, [count], after) = (real.read()[1], counters.read().unwrap(), real.read()[1]);
            if real.page().lock == page.lock {
                let enabled = count.time_enabled().as_nanos() as u64;
                assert!((before..=after).contains(&enabled), "{before} {enabled} {after}");
                compared += 1;
            }
        }
        assert_eq!(machine(|machine| machine.syscall_reads), 0);
    }
}
