//! Living in a host with many threads, small stacks and few descriptors.

use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use bareperf::{ErrorKind, Event, Status, Value};
use bareperf_probe::*;
use bareperf_rig::workload::*;
use bareperf_rig::{os, reference, tests};

use super::*;

fn hit() {
    scope!("first hit");
}

fn hits() -> (u64, u64) {
    let totals = scope_totals("first hit");
    (totals.calls, totals.unattached)
}

fn attaching_by_themselves() {
    Probes::options().events(&[FAULTS]).attach_on_first_hit().set_up().unwrap();
}

struct HitsOnDrop;

impl Drop for HitsOnDrop {
    fn drop(&mut self) {
        hit();
    }
}

thread_local!(static AT_EXIT: HitsOnDrop = const { HitsOnDrop });

tests! {
    #[needs(PerfEvents)]
    fn a_thread_attaches_at_its_first_hit_and_detaches_at_its_exit() {
        attaching_by_themselves();
        let work = || {
            scope!("first hit with work");
            touch_pages(100);
            assert_eq!(reference::event_fds().len(), 1);
        };
        (0..3).for_each(|_| thread::spawn(work).join().unwrap());
        assert!(reference::event_fds().is_empty());
        assert!((300..400).contains(&first_event("first hit with work")));
    }

    fn a_thread_that_has_detached_stays_so_until_it_asks() {
        attaching_by_themselves();
        hit();
        detach_thread();
        hit();
        assert_eq!(hits(), (1, 1));
        attach_thread().unwrap();
        hit();
        assert_eq!(hits(), (2, 1));
    }

    #[needs(PerfEvents)]
    fn hits_in_a_threads_destructors_are_measured_even_if_they_are_its_first() {
        attaching_by_themselves();
        thread::spawn(|| AT_EXIT.with(|_| ())).join().unwrap();
        thread::spawn(|| os::at_thread_exit(1, hit)).join().unwrap();
        thread::spawn(|| (hit(), AT_EXIT.with(|_| ()), os::at_thread_exit(1, hit))).join().unwrap();
        assert_eq!(hits(), (5, 0));
        assert!(reference::event_fds().is_empty());
    }

    #[needs(PerfEvents)]
    fn threads_whose_first_hit_is_too_late_for_a_destructor_leave_little_behind() {
        attaching_by_themselves();
        (0..100).for_each(|_| thread::spawn(|| os::at_thread_exit(4, hit)).join().unwrap());
        assert_eq!(hits(), (100, 0));
        assert!((1..10).contains(&reference::event_fds().len()));
    }

    fn a_first_hit_may_come_in_a_signal_handler() {
        attaching_by_themselves();
        let handle: &dyn Fn() = &hit;
        let _timer = os::Interrupter::every(Duration::from_millis(1), &handle);
        while hits().0 < 3 {}
        assert_eq!(hits().1, 0);
    }

    fn attaching_takes_little_of_the_threads_own_stack() {
        Probes::options().events(&[Event::CYCLES, FAULTS]).histograms().attach_on_first_hit().set_up().unwrap();
        let taken = os::stack_taken_by(|| _ = attach_thread().unwrap());
        assert!(taken <= 4096, "{taken}");
        assert!(os::stack_taken_by(|| _ = std::hint::black_box([0u8; 5000])) > 5000, "the measure itself works");
        let taken = os::stack_taken_by(hit);
        assert!(taken <= if cfg!(debug_assertions) { 10 << 10 } else { 4096 }, "{taken}");
        os::on_the_smallest_stack(|| _ = attach_thread().unwrap());
        assert_eq!(hits(), (1, 0));
    }

    #[needs(Optimised)]
    fn a_first_hit_fits_on_the_smallest_stack() {
        Probes::options().events(&[Event::CYCLES, FAULTS]).histograms().attach_on_first_hit().set_up().unwrap();
        os::on_the_smallest_stack(hit);
        assert_eq!(hits(), (1, 0));
    }

    #[needs(PerfEvents)]
    fn many_threads_leave_the_host_most_of_its_descriptors() {
        let (threads, limit) = if os::is_guest() { (30, 128) } else { (300, 1024) };
        os::set_limit(libc::RLIMIT_NOFILE, limit);
        Probes::options().events(&[FAULTS; 4]).attach_on_first_hit().set_up().unwrap();
        let step = Barrier::new(threads + 1);
        thread::scope(|scope| {
            for _ in 0..threads {
                scope.spawn(|| (hit(), step.wait(), step.wait()));
            }
            step.wait();
            let held = reference::event_fds().len();
            step.wait();
            assert_eq!(held as u64, limit / 4);
        });
        let report = Report::take().unwrap();
        let totals = scope_in(&report, "first hit");
        assert_eq!((totals.calls, totals.status), (threads as u64, Status::Exact));
        assert!(totals.events().iter().all(|value| matches!(value, Value::Scaled(_))));
        assert_eq!(report.unavailable(3).unwrap().kind(), ErrorKind::LimitReached);
        let without = threads as u64 - limit / 16;
        assert!(table().contains(&format!("is n/a on {without} threads: the probes' budget of {} file descriptors", limit / 4)));
        assert_eq!(json_of(&report, Format::Json)["unavailable"][0]["threads"], without);
    }

    #[needs(PerfEvents)]
    fn the_budget_has_only_what_is_open_now() {
        Probes::options().events(&[FAULTS, FAULTS]).descriptors(5).set_up().unwrap();
        let refusal = |recorder: &Recorder| recorder.handle().unavailable(1).map(|why| why.kind());
        let mut recorders = Vec::from_iter((0..3).map(|_| Recorder::attach().unwrap()));
        assert!(recorders.iter().map(refusal).eq([None, None, Some(ErrorKind::LimitReached)]));
        recorders.remove(0);
        assert_eq!(refusal(&Recorder::attach().unwrap()), None);
    }

    #[needs(PerfEvents)]
    fn a_count_that_is_lost_after_attaching_has_its_reason() {
        start(&[FAULTS]);
        os::close_descriptor(reference::event_fds()[0]);
        hit();
        let report = Report::take().unwrap();
        assert_eq!(scope_in(&report, "first hit").events(), [Value::NotCounted]);
        assert_eq!(report.unavailable(0).unwrap().kind(), ErrorKind::DescriptorLost);
        let reason = report.unavailable(0).unwrap().reason().to_string();
        assert_eq!(json_of(&report, Format::Json)["scopes"][0]["events"][0]["reason"], reason);
        for format in [Format::Table, Format::Csv, Format::Prometheus, Format::Trace] {
            assert!(report.display(format).to_string().contains(&reason), "{format:?}");
        }
    }
}
