//! CPU 0 is a big core, and CPU 1 a small one.

use bareperf_rig::{os, tests};

use super::*;
use crate::multiplexing::fill_the_pmu;
use crate::support::*;

/// The least instructions from one read to the next, which include a few of this function's own.
fn cost(read: impl Fn() -> u64) -> u64 {
    let step = |_| {
        let before = read();
        read() - before
    };
    (0..20).map(step).min().unwrap()
}

tests! {
    #[needs(Thorough, X86Model, IntelHybrid, Optimised)]
    fn both_kinds_of_core_take_the_fast_read() {
        let one = ThreadCounters::open([INSTRUCTIONS]).unwrap();
        let two = ThreadCounters::open([INSTRUCTIONS, CYCLES]).unwrap();
        let costs = [0, 1, 0].map(|cpu| {
            os::pin_to_cpu(cpu);
            [cost(|| one.read_raw().unwrap()[0]), cost(|| two.read_raw().unwrap()[0]), cost(|| one.read().unwrap()[0].raw())]
        });
        assert!(costs.iter().all(|cost| *cost == costs[0]), "{costs:?}");
        assert!(matches!(costs[0], [..=45, ..=75, ..=85]), "{costs:?}");
    }

    #[needs(Thorough, X86Model, IntelHybrid)]
    fn an_event_of_one_kind_has_no_whole_count_once_the_thread_has_left() {
        for (name, home) in [("cpu_core/instructions/u", 0), ("cpu_atom/instructions/u", 1)] {
            os::pin_to_cpu(home);
            let counters = ThreadCounters::open([Names::new().event(name).unwrap()]).unwrap().require_user_space().unwrap();
            assert!(excess(&counters, 100_000)[0] < 100);
            for cpu in [1 - home, home] {
                os::pin_to_cpu(cpu);
                assert_error(counters.read_raw(), ErrorKind::Partial, "another kind of core");
            }
        }
    }

    #[needs(Thorough, Guest, IntelHybrid)]
    fn an_eviction_on_the_other_kind_of_core_is_reported() {
        for home in [0, 1] {
            let counters = ThreadCounters::open([CYCLES]).unwrap();
            for cpu in [1 - home, home].repeat(3) {
                os::pin_to_cpu(cpu);
                counters.read_raw().unwrap();
            }
            let rivals = fill_the_pmu(Target::cpu(Cpu::new(1 - home)));
            os::pin_to_cpu(1 - home);
            run_instructions(1000);
            os::pin_to_cpu(home);
            drop(rivals);
            for _ in 0..3 {
                assert_error(counters.read_raw(), ErrorKind::NoCounter, "pinned");
            }
        }
    }

    #[needs(Thorough, Guest, IntelHybrid)]
    fn with_the_small_cores_offline_the_big_ones_count() {
        let offline = os::Setting::change("/sys/devices/system/cpu/cpu1/online", 0);
        let counters = ThreadCounters::open([INSTRUCTIONS]).unwrap().require_user_space().unwrap();
        assert!(excess(&counters, 100_000)[0] < 100);
        let absent = Names::new().event("cpu_atom/instructions/").unwrap();
        assert_error(Counter::open(absent, ME), ErrorKind::NotSupported, "no core of the kind");
        drop(offline);
        os::pin_to_cpu(1);
        assert_error(counters.read_raw(), ErrorKind::Partial, "another kind of core");
    }

    #[needs(Thorough, Root, IntelHybrid)]
    fn hidden_pmus_are_not_taken_for_one_kind_of_core() {
        os::hide_directory("/sys/bus/event_source/devices");
        os::pin_to_cpu(0);
        let counters = ThreadCounters::open([INSTRUCTIONS]).unwrap();
        assert_eq!(counters.read_path(), ReadPath::Syscall(Fallback::UnknownCores));
        for cpu in [1, 0] {
            os::pin_to_cpu(cpu);
            run_instructions(100_000);
        }
        assert_error(counters.read_raw(), ErrorKind::Partial, "another kind of core");
    }

    #[needs(Thorough, X86Model, IntelHybrid)]
    fn the_data_source_of_loads_is_sampled_behind_its_companion() {
        os::pin_to_cpu(0);
        let loads = Names::new().event("cpu_core/event=0xcd,umask=1/u").unwrap();
        let sampling = Sampling::period(1000).fields(SampleFields::DATA_SRC);
        assert_leaks_nothing(|| {
            let sampler = Sampler::open(&loads, ME, &sampling).unwrap();
            assert_eq!(reference::event_fds().len(), 2);
            sampler.start().unwrap();
            run_instructions(1000);
            // The model has no loads, but an event that had not run would be not counted.
            assert_eq!(sampler.read().unwrap().value(), Value::Exact(0));
        });
        assert_error(Sampler::open_group([&loads, &loads], ME, &sampling), ErrorKind::InvalidInput, "mem-loads-aux");
    }
}
