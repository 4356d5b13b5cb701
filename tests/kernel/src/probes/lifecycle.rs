//! Set-up, threads and shut-down.

use std::cell::Cell;
use std::thread;

use bareperf::{Event, Status, Value};
use bareperf_probe::*;
use bareperf_rig::workload::*;
use bareperf_rig::{os, reference, tests};

use super::*;
use crate::support::{Gate, ME, started};

fn work() {
    scope!("work");
    branch!(true, "work");
    touch_pages(100);
}

fn work_on_an_attached_thread() {
    thread::spawn(|| attach_thread().map(|_| work())).join().unwrap().unwrap();
}

tests! {
    fn set_up_happens_once_and_has_a_limit() {
        assert_eq!(attach_thread().unwrap_err(), ProbeError::NotRunning);
        assert_eq!(set_up(&[FAULTS; MAX_EVENTS + 1]), Err(ProbeError::TooManyEvents));
        assert_eq!(set_up(&[FAULTS; MAX_EVENTS]), Ok(()));
        assert_eq!(set_up(&[]), Err(ProbeError::AlreadySetUp));
        assert_eq!(Report::take().unwrap().events().len(), MAX_EVENTS);
    }

    fn a_shut_down_that_comes_first_is_final_too() {
        shut_down();
        assert_eq!(set_up(&[]), Err(ProbeError::AlreadySetUp));
        assert_eq!(attach_thread().unwrap_err(), ProbeError::NotRunning);
    }

    fn before_set_up_a_probe_does_not_even_look_for_its_recorder() {
        let recorder = || -> Option<RecorderRef> { panic!("looked") };
        {
            scope!(in recorder(), "early");
            assert!(branch!(in recorder(), true, "early"));
            start(&[]);
        }
        let totals = scope_totals("early");
        assert_eq!((totals.calls, totals.unattached, branch_totals("early").taken), (0, 0, 0));
    }

    fn hits_on_threads_that_never_attached_are_reported() {
        start(&[]);
        work();
        thread::spawn(|| (work(), work())).join().unwrap();
        let (scope, branch) = (scope_totals("work"), branch_totals("work"));
        assert_eq!((scope.calls, scope.unattached, branch.taken, branch.unattached), (1, 2, 3, 2));
    }

    #[needs(PerfEvents)]
    fn totals_outlive_threads_and_memory_follows_the_peak() {
        start(&[FAULTS]);
        work_on_an_attached_thread();
        let held = || (os::open_fds(), os::mappings());
        let before = held();
        (1..50).for_each(|_| work_on_an_attached_thread());
        assert_eq!(held(), before);
        assert_eq!(scope_totals("work").calls, 50);
        assert!((5000..5500).contains(&first_event("work")));
    }

    #[needs(PerfEvents)]
    fn shut_down_stops_probes_and_each_thread_releases_its_own_counters() {
        start(&[FAULTS]);
        let (attached, released) = (Gate::new(), Gate::new());
        thread::scope(|threads| {
            let other = threads.spawn(|| {
                attach_thread().unwrap();
                work();
                attached.open();
                released.wait();
                work();
            });
            attached.wait();
            shut_down();
            work();
            assert_eq!(reference::event_fds().len(), 2);
            detach_thread();
            assert_eq!(reference::event_fds().len(), 1);
            released.open();
            other.join().unwrap();
        });
        assert!(reference::event_fds().is_empty());
        assert_eq!(attach_thread().unwrap_err(), ProbeError::NotRunning);
        let totals = scope_totals("work");
        assert_eq!((totals.calls, totals.unattached), (1, 0));
        assert_faults(first_event("work"), 100);
    }

    #[needs(PerfEvents)]
    fn other_counters_run_undisturbed() {
        let counter = started(FAULTS, ME);
        start(&[FAULTS, Event::TASK_CLOCK]);
        work();
        let before = counter.read().unwrap();
        work();
        shut_down();
        detach_thread();
        work();
        assert_faults((counter.read().unwrap() - before).value().exact().unwrap(), 200);
        assert_faults(first_event("work"), 200);
    }

    #[needs(PerfEvents)]
    fn a_reset_starts_every_total_again() {
        start(&[FAULTS]);
        work();
        work();
        assert_eq!(scope_in(&Report::take_and_reset().unwrap(), "work").calls, 2);
        assert_eq!((scope_totals("work").calls, branch_totals("work").taken), (0, 0));
        assert!(scope_totals("work").time.is_zero());
        work();
        assert_faults(first_event("work"), 100);
    }

    #[needs(PerfEvents)]
    fn a_recorder_dropped_under_an_open_scope_spoils_nothing() {
        set_up(&[FAULTS]).unwrap();
        let hit = |handle: RecorderRef, inside: &mut dyn FnMut()| {
            scope!(in handle, "own recorder");
            inside();
        };
        let mut first = Recorder::attach().ok();
        let stale = first.as_ref().unwrap().handle();
        hit(stale, &mut || first = None);
        let second = Recorder::attach().unwrap();
        hit(stale, &mut || touch_pages(100));
        hit(second.handle(), &mut || touch_pages(100));
        let totals = scope_totals("own recorder");
        assert_eq!((totals.calls, totals.unattached), (1, 2));
        assert_faults(totals.events()[0].number().unwrap(), 100);
    }

    fn a_program_can_supply_its_own_lookup() {
        thread_local!(static MINE: Cell<Option<RecorderRef>> = const { Cell::new(None) });
        set_up(&[]).unwrap();
        set_recorder_lookup(|| MINE.get());
        let recorder = Recorder::attach().unwrap();
        work();
        MINE.set(Some(recorder.handle()));
        work();
        let totals = scope_totals("work");
        assert_eq!((totals.calls, totals.unattached), (1, 1));
    }

    fn an_option_past_its_limit_is_named() {
        let message = |options: Options<'_>| options.set_up().unwrap_err().to_string();
        assert_eq!(message(Probes::options().events(&[FAULTS; 17])), "the option `events` takes at most 16");
        assert_eq!(message(Probes::options().slowest(1025)), "the option `slowest` takes at most 1024");
        assert_eq!(message(Probes::options().timeline(usize::MAX)), "the option `timeline` takes at most 16777216");
        Probes::options().events(&[FAULTS; 16]).slowest(1024).set_up().unwrap();
    }

    #[needs(PerfEvents)]
    fn a_row_with_unattached_calls_is_never_exact() {
        start(&[FAULTS]);
        work();
        let faults = first_event("work");
        assert_eq!(scope_totals("work").status, Status::Exact);
        thread::spawn(|| (0..64).for_each(|_| work())).join().unwrap();
        let totals = scope_totals("work");
        assert_eq!((totals.status, totals.events()), (Status::Partial, &[Value::Partial(faults)][..]));
        assert_eq!(totals.average(0), Some(faults as f64));
        let report = Report::take().unwrap();
        let row = &json_of(&report, Format::Json)["scopes"][0];
        assert_eq!([&row["status"], &row["events"][0]["status"]], ["partial"; 2]);
        assert_eq!(row["events"][0]["total"], faults);
        assert!(table().contains(&format!(" ?{faults} ")) && table().contains("? leaves out the unattached"));
        let metrics = report.display(Format::Prometheus).to_string();
        assert!(metrics.contains("scope_events_total{") && metrics.matches(",status=\"partial\"} 1").count() == 2);
    }
}
