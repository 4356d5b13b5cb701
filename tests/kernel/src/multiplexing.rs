//! More events than counters.

use bareperf::*;
use bareperf_rig::workload::*;
use bareperf_rig::{os, reference, tests};

use crate::support::*;

const CYCLES: Event = Event::CYCLES.user();

/// Pins events until the PMU is full.
pub fn fill_the_pmu(target: Target) -> Vec<Counter> {
    let pinned = (0..64).map(|_| started(CYCLES.pinned(), target));
    pinned.take_while(|counter| counter.read().is_ok()).collect()
}

/// On a hybrid CPU, each kind of core has its own counters to fill.
fn stay_on_this_cpu() {
    os::pin_to_cpu(os::current_cpu());
}

tests! {
    #[needs(Pmu)]
    fn twelve_cycle_events_scale_to_similar_values() {
        stay_on_this_cpu();
        let counters = MultiplexedCounters::open([CYCLES; 12]).unwrap();
        let ((), counts) = counters.measure(|| spin_ms(400)).unwrap();
        assert!(counts.iter().any(|count| matches!(count.value(), Value::Scaled(_))), "{counts:?}");
        let estimates = counts.map(|count| count.value().estimate().unwrap() as f64);
        let mean = estimates.iter().sum::<f64>() / 12.0;
        assert!(estimates.iter().all(|estimate| (estimate / mean - 1.0).abs() < 0.3), "{estimates:?}");
    }

    #[needs(UserReads)]
    fn reads_are_right_while_the_register_comes_and_goes() {
        stay_on_this_cpu();
        let counters = MultiplexedCounters::open([CYCLES]).unwrap();
        let fds = reference::event_fds();
        let kernel = || fds.iter().map(|fd| reference::read_words(*fd)[0]).sum::<u64>();
        let _competitors: Vec<_> = (0..12).map(|_| started(CYCLES, ME)).collect();
        let (mut on, mut off, mut last) = (0, 0, 0);
        while on < 20 || off < 20 {
            let (before, [count], after) = (kernel(), counters.read().unwrap(), kernel());
            assert!((before..=after).contains(&count.raw()), "{before} {count:?} {after}");
            *(if before == last { &mut off } else { &mut on }) += 1;
            last = after;
            run_instructions(10_000);
        }
        assert!(matches!(counters.read().unwrap()[0].value(), Value::Scaled(_)));
    }

    #[needs(Pmu)]
    fn a_multiplexed_counter_gives_no_bare_number() {
        stay_on_this_cpu();
        let counters: Vec<_> = (0..16).map(|_| started(CYCLES, ME)).collect();
        spin_ms(100);
        assert_error(counters[15].read_raw(), ErrorKind::Partial, "only part of the time");
        assert!(counters[15].read().unwrap().running_fraction() < 1.0);
    }

    #[needs(Pmu)]
    fn a_group_that_never_fits_is_not_counted() {
        stay_on_this_cpu();
        let mut pinned = fill_the_pmu(ME);
        pinned.pop();
        let group = Group::open([CYCLES; 2], ME).unwrap();
        group.start().unwrap();
        spin_ms(20);
        assert_eq!(group.read().unwrap().map(|count| count.value()), [Value::NotCounted; 2]);
        assert_error(group.read_raw(), ErrorKind::Partial, "cycles");
    }

    #[needs(Pmu)]
    fn a_group_too_big_for_the_pmu_names_the_first_extra() {
        let error = assert_error(ThreadCounters::open([CYCLES; MAX_EVENTS]), ErrorKind::NoCounter, "more counters");
        assert!(error.event_index() > Some(1));
    }

    #[needs(Pmu)]
    fn one_pinned_event_too_many_is_an_error_that_stays() {
        stay_on_this_cpu();
        let pinned = fill_the_pmu(ME);
        assert_error(ThreadCounters::open([CYCLES]), ErrorKind::NoCounter, "other pinned events");
        let extra = started(CYCLES.pinned(), ME);
        assert_error(extra.read(), ErrorKind::NoCounter, "other pinned events");
        drop(pinned);
        assert_error(extra.start(), ErrorKind::NoCounter, "other pinned events");
        assert_error(extra.read_raw(), ErrorKind::NoCounter, "other pinned events");
    }

    #[needs(Guest, Pmu)]
    fn an_eviction_is_not_forgotten_when_the_thread_exits() {
        stay_on_this_cpu();
        let evicted_midway = || {
            let counter = started(CYCLES.pinned(), ME);
            spin_ms(1);
            drop(fill_the_pmu(Target::cpu(Cpu::new(os::current_cpu()))));
            spin_ms(5);
            counter
        };
        let counter = std::thread::spawn(evicted_midway).join().unwrap();
        std::thread::sleep(std::time::Duration::from_millis(20));
        assert!(counter.read_raw().is_err(), "{:?}", counter.read());
    }

    #[needs(Guest, Pmu)]
    fn thread_counters_report_an_eviction() {
        stay_on_this_cpu();
        let counters = ThreadCounters::open([CYCLES]).unwrap();
        let region = counters.start().unwrap();
        drop(fill_the_pmu(Target::cpu(Cpu::new(os::current_cpu()))));
        assert_error(region.stop(), ErrorKind::NoCounter, "cycles: pinned");
        assert_error(counters.read(), ErrorKind::NoCounter, "cycles: pinned");
    }
}
