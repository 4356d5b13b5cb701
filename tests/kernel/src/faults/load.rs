//! Much of everything. Under emulation the numbers are smaller.

use std::cell::Cell;
use std::thread;
use std::time::Duration;

use bareperf_probe::{History, Report, Tallies, attach_thread, branch, scope, set_up};
use bareperf_rig::{os, reference, tests};

use super::*;
use crate::probes::scope_in;
use crate::support::*;

/// A hardware event where there is one, so that reads are from registers.
fn best_event() -> Event {
    [Event::CYCLES.user(), Event::TASK_CLOCK]
        .into_iter()
        .find(|event| ThreadCounters::open([event]).is_ok())
        .unwrap()
}

tests! {
    fn a_storm_of_signals_whose_handler_reads_and_probes() {
        static TALLIES: Tallies<1> = Tallies::new();
        static HISTORY: History<1, 4> = History::new();
        let event = best_event();
        set_up(&[event]).and_then(|()| attach_thread()).unwrap();
        let (counters, counter) = (ThreadCounters::open([event]).unwrap(), started(Event::TASK_CLOCK, ME));
        let (latest, signals) = (Cell::new(0), Cell::new(0));
        let work = || {
            scope!("storm");
            let earlier = latest.get();
            let [now] = counters.read_raw().unwrap();
            assert!(branch!(now >= earlier && now - earlier < 1 << 40), "{earlier} and then {now}");
            latest.set(now);
            assert!(counter.read_raw().unwrap() > 0);
            TALLIES.get_or_create("storm").unwrap().increment();
            HISTORY.record("storm").unwrap();
        };
        let (interval, wanted) = if os::is_guest() { (2000, 200) } else { (50, 20_000) };
        // A slow handler could leave no time between signals, so it stops by itself.
        let handle: &dyn Fn() = &|| {
            if signals.get() < wanted {
                work();
                signals.set(signals.get() + 1);
            }
        };
        let timer = os::Interrupter::every(Duration::from_micros(interval), &handle);
        let mut calls = 0;
        while std::hint::black_box(&signals).get() < wanted {
            work();
            calls += 1;
        }
        drop(timer);
        calls += signals.get();
        let totals = scope_in(&Report::take().unwrap(), "storm");
        assert_eq!((totals.calls, TALLIES.snapshot().next().unwrap().increments), (calls, calls));
        assert!(totals.events()[0].exact() > Some(0));
        let history = HISTORY.threads().next().unwrap();
        assert_eq!(history.entries().len() as u64 + history.missing, calls);
    }

    fn ten_thousand_short_lived_threads() {
        let threads = if os::is_guest() { 50 } else { 10_000 };
        set_up(&[FAULTS]).unwrap();
        let live = || {
            attach_thread().unwrap();
            let own = ThreadCounters::open([FAULTS]).unwrap();
            scope!("short-lived");
            assert_faults(own.measure(|| touch_pages(3)).unwrap().1[0], 3);
        };
        thread::spawn(live).join().unwrap();
        Report::take_and_reset().unwrap();
        assert_leaks_nothing(|| {
            let all = started(FAULTS, ME.inherit());
            (0..threads).for_each(|_| thread::spawn(live).join().unwrap());
            let totals = scope_in(&Report::take().unwrap(), "short-lived");
            assert_eq!(totals.calls, threads);
            assert!((3 * threads..=all.read_raw().unwrap()).contains(&totals.events()[0].exact().unwrap()));
        });
    }

    fn a_hundred_thousand_opens_and_closes() {
        let (event, opens) = (best_event(), if os::is_guest() { 200 } else { 100_000 });
        // The kernel rewrites its own code when the first event of a kind opens and the last closes.
        let _keeps_it_quick = started(event, ME);
        assert_leaks_nothing(|| {
            for _ in 0..opens {
                assert!(ThreadCounters::open([event]).unwrap().read_raw().unwrap()[0] < 1 << 40);
            }
        });
    }

    /// Each read lies between a read(2) before and one after.
    #[needs(UserReads, TwoCpus, FastWrap)]
    fn a_soak_with_migration_multiplexing_and_wrap() {
        let cycles = Event::CYCLES.user();
        let (pinned, shared) = (ThreadCounters::open([cycles]).unwrap(), MultiplexedCounters::open([cycles; 7]).unwrap());
        let fds = reference::event_fds();
        let kernel = || Vec::from_iter(fds.iter().map(|fd| reference::read_words(*fd)[0]));
        let (mut round, mut seen_in_user_space, mut seen_by_syscall) = (0, 0, 0);
        loop {
            let (before, [whole], parts, after) = (kernel(), pinned.read_raw().unwrap(), shared.read().unwrap(), kernel());
            for (event, count) in [whole].into_iter().chain(parts.map(|count| count.raw())).enumerate() {
                assert!((before[event]..=after[event]).contains(&count), "event {event}: {before:x?} {count:x} {after:x?}");
            }
            *(if shared.read_paths()[0] == ReadPath::UserSpace { &mut seen_in_user_space } else { &mut seen_by_syscall }) += 1;
            if parts.iter().all(|count| count.raw() > 1 << 32) {
                assert!(parts.iter().all(|count| matches!(count.value(), Value::Scaled(_))));
                break;
            }
            round += 1;
            if round % 10 == 0 {
                os::pin_to_cpu(round / 10 % 2);
            }
            run_instructions(1_000_000);
        }
        assert!(round > 100 && seen_in_user_space > 20 && seen_by_syscall > 20, "{round} {seen_in_user_space} {seen_by_syscall}");
    }
}
