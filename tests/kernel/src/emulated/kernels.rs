//! Machines and kernels that no guest has.

use bareperf::*;
use bareperf_rig::emulator::{Config, Cores, install, machine};
use bareperf_rig::{os, tests};

use super::*;
use crate::support::*;

tests! {
    #[needs(RdpmcTraps)]
    fn the_time_that_an_exited_child_waited_is_not_forgotten() {
        install(Config::default());
        let counter = started(Event::CYCLES, ME.inherit());
        machine(|machine| {
            machine.run_child(1_000_000);
            machine.set_multiplexed_out(true);
            machine.run_child(1_000_000);
        });
        let value = counter.read().unwrap().value();
        assert!(matches!(value, Value::Scaled(3_999_000..4_001_000)), "{value:?}");
    }

    #[needs(RdpmcTraps)]
    fn a_hybrid_with_one_kind_switched_off_counts_on_the_other() {
        for cores in [Cores::OnlyBig, Cores::OnlySmall] {
            os::in_child(|| {
                install(Config { cores, ..Config::default() });
                let counters = ThreadCounters::open(TWO).unwrap();
                assert_eq!(counters.measure(|| machine(|machine| machine.work(100))).unwrap().1, [200, 300]);
            });
        }
    }

    #[needs(RdpmcTraps)]
    fn a_child_of_a_group_that_starts_with_a_software_event_counts_once() {
        install(Config { cores: Cores::IntelHybrid, ..Config::default() });
        let events = [Event::PAGE_FAULTS, Event::CYCLES];
        let group = Group::open(events, ME.inherit()).unwrap();
        group.start().unwrap();
        let before = group.read().unwrap();
        machine(|machine| machine.run_child(100));
        let after = group.read().unwrap();
        assert_eq!([0, 1].map(|event| (after[event] - before[event]).value()), [Value::Exact(400), Value::Exact(200)]);
        let sampler = Sampler::open_group(events, ME.inherit().on_cpu(Cpu::new(0)), &Sampling::period(1));
        assert_error(sampler, ErrorKind::InvalidInput, "twice");
    }

    #[needs(RdpmcTraps)]
    fn a_pmu_that_cannot_count_guests_counts_the_host() {
        install(Config { host_only: true, ..Config::default() });
        let counters = ThreadCounters::open(TWO).unwrap();
        assert_eq!(counters.measure(|| machine(|machine| machine.work(100))).unwrap().1, [200, 300]);
        assert_eq!(counters.events()[0], Event::CYCLES.host());
        assert_error(Counter::open(Event::CYCLES.guest(), ME), ErrorKind::NotSupported, "lacks a feature");
    }

    /// Elsewhere they would call `clock_gettime`, at four times the cost.
    #[needs(RdpmcTraps)]
    fn probes_use_the_timestamp_counter_soon_after_boot() {
        install(Config { clock: false, clock_source: "tsc-early", ..Config::default() });
        bareperf_probe::set_up(&[] as &[Event]).unwrap();
        let recorder = bareperf_probe::Recorder::attach().unwrap();
        os::forbid_syscall(libc::SYS_clock_gettime);
        bareperf_probe::scope!(in recorder.handle());
    }

    #[needs(RdpmcTraps, UnsteadyTimestamps)]
    fn probes_by_the_kernels_clock_make_no_system_call() {
        install(Config { clock_source: "kvm-clock", clock: false, ..Config::default() });
        bareperf_probe::set_up(&TWO).unwrap();
        let recorder = bareperf_probe::Recorder::attach().unwrap();
        os::forbid_syscall(libc::SYS_clock_gettime);
        let around = std::time::Instant::now();
        {
            bareperf_probe::scope!(in recorder.handle(), "by the vDSO");
            machine(|machine| machine.work(100));
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
        let around = around.elapsed();
        let totals = crate::probes::scope_in(&bareperf_probe::Report::take().unwrap(), "by the vDSO");
        assert_eq!(totals.events(), [Value::Exact(200), Value::Exact(300)]);
        assert!(totals.time.as_millis() >= 2 && totals.time <= around, "{totals:?}");
    }

    /// The emulator counts only the work that it is told of, and each of its reads is a signal.
    #[needs(RdpmcTraps)]
    fn the_self_test_finds_a_pmu_that_counts_nothing_and_traps() {
        install(Config { clock: false, ..Config::default() });
        let test = SelfTest::run().unwrap();
        let wrong = PmuFault::WrongInstructions { expected: 20_000, counted: 0 };
        assert_eq!(test.faults(), [wrong, PmuFault::ReadsTrap, PmuFault::NoCycles, PmuFault::NoBranches, PmuFault::NoSamples]);
        assert!(!test.counts_are_right() && test.to_string().contains("was counted as 0"), "{test}");
    }
}
