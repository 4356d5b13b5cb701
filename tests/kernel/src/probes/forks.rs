//! A forked child.

use std::thread;

use bareperf_probe::*;
use bareperf_rig::workload::*;
use bareperf_rig::{os, reference, tests};

use super::*;
use crate::support::Gate;

fn work(recorder: RecorderRef, pages: u64) {
    scope!(in recorder, "forked work");
    branch!(in recorder, true, "forked work");
    touch_pages(pages);
}

#[track_caller]
fn in_child(test: impl FnOnce()) {
    let (outcome, output) = os::captured(test);
    assert_eq!(outcome, os::Outcome::Exited(0), "{output}");
}

/// The kernel never gives an id twice, so these tell the parent's events from the child's.
fn event_ids() -> Vec<u64> {
    reference::event_fds()
        .into_iter()
        .map(|fd| *reference::read_words(fd).last().unwrap())
        .collect()
}

tests! {
    #[needs(PerfEvents)]
    fn a_child_starts_from_zero_and_attaches_again_by_itself() {
        Probes::options().events(&[FAULTS]).histograms().self_cost().slowest(4).timeline(16).set_up().unwrap();
        let recorder = attach_thread().unwrap();
        (0..3).for_each(|_| work(recorder, 500));
        thread::spawn(|| { scope!("unattached in the parent"); }).join().unwrap();
        Report::take_and_reset().unwrap();
        work(recorder, 500);
        let only_its_own = || {
            let report = Report::take().unwrap();
            assert!(report.scopes().iter().all(|scope| (scope.calls, scope.unattached) == (0, 0)));
            assert_eq!((report.timeline().count(), report.branch("forked work").unwrap().taken), (0, 0));
            work(recorder, 100);
            let totals = scope_totals("forked work");
            assert_faults(first_event("forked work"), 100);
            assert_eq!((totals.calls, totals.event_histogram(0).unwrap().max()), (1, first_event("forked work")));
            assert!(totals.slowest().map(|call| call.thread).eq([bareperf::current_tid()]));
        };
        in_child(|| {
            only_its_own();
            in_child(only_its_own);
        });
        work(recorder, 500);
        assert_faults(first_event("forked work"), 1000);
    }

    #[needs(PerfEvents)]
    fn a_child_closes_the_descriptors_of_all_its_parents_threads() {
        Probes::options().events(&[FAULTS]).descriptors(2).set_up().unwrap();
        let (attached, done) = (Gate::new(), Gate::new());
        thread::scope(|threads| {
            threads.spawn(|| (attach_thread().unwrap().unavailable(0), attached.open(), done.wait()));
            attached.wait();
            let recorder = Recorder::attach().unwrap();
            let inherited = event_ids();
            assert_eq!(inherited.len(), 2);
            let first_steps: [&dyn Fn(); 3] =
                [&|| work(recorder.handle(), 1), &|| _ = attach_thread(), &|| drop(Report::take())];
            for first_step in first_steps {
                in_child(|| {
                    first_step();
                    assert!(event_ids().iter().all(|id| !inherited.contains(id)));
                    // The parent's part of the budget is free again too.
                    assert!(recorder.handle().unavailable(0).or(attach_thread().unwrap().unavailable(0)).is_none());
                });
            }
            assert_eq!(event_ids(), inherited);
            done.open();
        });
    }

    #[needs(PerfEvents)]
    fn attach_thread_in_a_child_gives_it_counters_of_its_own() {
        start(&[FAULTS]);
        in_child(|| {
            attach_thread().unwrap();
            os::refuse_syscall(libc::SYS_perf_event_open, libc::EPERM);
            work(attach_thread().unwrap(), 100);
            assert_faults(first_event("forked work"), 100);
            detach_thread();
            assert!(reference::event_fds().is_empty());
        });
    }

    fn calls_that_are_open_at_the_fork_count_only_in_the_parent() {
        fn across_the_fork(depth: u32, end_them: &mut dyn FnMut()) {
            scope!("open at the fork");
            if depth > 0 { across_the_fork(depth - 1, end_them) } else { end_them() }
        }
        for options in [Probes::options(), Probes::options().self_cost()] {
            in_child(|| {
                start_with(options);
                let region = region!("region at the fork");
                let mut child = None;
                across_the_fork(1, &mut || {
                    child = os::fork_and_go_on();
                    across_the_fork(0, &mut || ());
                });
                region.end();
                let hits = |name| {
                    let totals = scope_totals(name);
                    [totals.calls, totals.unattached, totals.unfinished, totals.out_of_order]
                };
                let expected = if child.is_some() { [[3, 0, 0, 0], [1, 0, 0, 0]] } else { [[1, 0, 0, 0], [0; 4]] };
                assert_eq!([hits("open at the fork"), hits("region at the fork")], expected);
                child.into_iter().for_each(os::Child::succeeds);
            });
        }
    }
}
