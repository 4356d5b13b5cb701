//! The counts that a scope totals, and their marks.

use std::hint::black_box;

use bareperf::{ErrorKind, Event, Value};
use bareperf_probe::*;
use bareperf_rig::workload::*;
use bareperf_rig::{os, tests};

use super::*;

#[inline(never)]
fn known_loop(instructions: u64) {
    scope!("known loop");
    run_instructions(instructions);
}

tests! {
    #[needs(PerfEvents)]
    fn each_of_the_most_events_has_its_own_total() {
        let (minor, major) = (Event::MINOR_FAULTS.user(), Event::MAJOR_FAULTS.user());
        start(&[FAULTS, Event::DUMMY, minor, major, Event::TASK_CLOCK, FAULTS]);
        {
            scope!("six events");
            touch_pages(100);
        }
        let counts: Vec<_> = scope_totals("six events").events().iter().map(|value| value.exact().unwrap()).collect();
        [0, 2, 5].into_iter().for_each(|event| assert_faults(counts[event], 100));
        assert!(counts[1] == 0 && counts[3] < 45 && counts[4] > 1000, "{counts:?}");
    }

    fn events_can_be_chosen_by_name() {
        set_up_named(&bareperf::Names::new().list("dummy,faults/name=mine/u").unwrap()).and_then(|()| attach_thread()).unwrap();
        {
            scope!("by name");
            touch_pages(100);
        }
        assert_faults(scope_totals("by name").events()[1].exact().unwrap(), 100);
        assert!(table().contains(" mine "));
        assert_eq!(["mine", "faults"].map(|name| Report::take().unwrap().position_of(name)), [Some(1), None]);
    }

    #[needs(PerfEvents, NoPmu)]
    fn an_unavailable_event_is_marked_and_the_rest_count() {
        start(&[Event::CYCLES, FAULTS, Event::INSTRUCTIONS]);
        {
            scope!("partly available");
            touch_pages(100);
        }
        let totals = scope_totals("partly available");
        assert_eq!([totals.events()[0], totals.events()[2]], [Value::NotCounted; 2]);
        assert_faults(totals.events()[1].exact().unwrap(), 100);
        assert!(totals.instructions_per_cycle.is_none() && totals.average(0).is_none());
        let why = |event| attach_thread().unwrap().unavailable(event).map(|error| error.kind());
        assert_eq!([0, 1, 2].map(why), [Some(ErrorKind::NotSupported), None, Some(ErrorKind::NotSupported)]);
        assert!(table().lines().any(|line| line.contains(" n/a ") && line.contains("partly available")));
    }

    #[needs(PerfEvents)]
    fn an_event_that_only_some_threads_have_is_an_estimate() {
        let work = || {
            attach_thread().unwrap();
            scope!("some threads");
            touch_pages(100);
        };
        start(&[FAULTS]);
        work();
        let exact = first_event("some threads");
        os::refuse_syscall(libc::SYS_perf_event_open, libc::EPERM);
        std::thread::spawn(work).join().unwrap();
        assert_eq!(scope_totals("some threads").events(), [Value::Scaled(2 * exact)]);
        assert!(table().contains(&format!(" ~{} ", 2 * exact)));
        let metrics = Report::take().unwrap().display(Format::Prometheus).to_string();
        assert!(metrics.contains("scope_events_estimate{") && !metrics.contains("scope_events_total{"));
    }

    fn no_reset_makes_a_zero_of_an_unavailable_event() {
        os::refuse_syscall(libc::SYS_perf_event_open, libc::EPERM);
        set_up(&[FAULTS]).unwrap();
        let worker = std::thread::spawn(|| {
            attach_thread().unwrap();
            (0..200_000).for_each(|_| known_loop(2));
        });
        while !worker.is_finished() {
            assert_eq!(scope_in(&Report::take_and_reset().unwrap(), "known loop").events(), [Value::NotCounted]);
        }
        worker.join().unwrap();
    }

    #[needs(Pmu)]
    fn multiplexed_counts_are_marked() {
        os::pin_to_cpu(os::current_cpu());
        let mut pinned = crate::multiplexing::fill_the_pmu(crate::support::ME);
        pinned.truncate(pinned.len() - 2);
        start(&[Event::CYCLES.user(); MAX_EVENTS]);
        {
            scope!("multiplexed");
            spin_ms(300);
        }
        let totals = scope_totals("multiplexed");
        assert!(totals.events().iter().all(|value| matches!(value, Value::Scaled(1..))), "{totals:?}");
    }

    #[needs(ExactCounts, UserReads)]
    fn a_known_loop_is_counted_exactly_less_one_constant() {
        start(&[Event::INSTRUCTIONS.user()]);
        let overhead = |instructions: u64| {
            // A timer interrupt inside a read makes it retry, so the least of several is the figure.
            let once = |_| {
                known_loop(black_box(instructions));
                scope_in(&Report::take_and_reset().unwrap(), "known loop").events()[0].exact().unwrap()
            };
            (0..3).map(once).min().unwrap() - instructions
        };
        let overheads = [2, 1000, 123_456, 2_000_000].map(overhead);
        assert_eq!(overheads, [overheads[0]; 4]);
        // The constant itself depends on the compiler, and a hybrid CPU takes the general read.
        assert!(overheads[0] < if bareperf_rig::Need::IntelHybrid.is_met() { 500 } else { 250 }, "{overheads:?}");
    }

    #[needs(Instructions)]
    fn the_table_has_instructions_per_cycle() {
        start(&[Event::CYCLES.user(), Event::INSTRUCTIONS.user()]);
        known_loop(1_000_000);
        let totals = scope_totals("known loop");
        let [cycles, instructions] = [0, 1].map(|event| totals.events()[event].estimate().unwrap() as f64);
        assert_eq!(totals.instructions_per_cycle.unwrap().value, instructions / cycles);
        assert!(table().contains(" IPC ") && table().contains(&format!(" {:.2} ", instructions / cycles)));
    }
}
