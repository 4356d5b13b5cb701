//! What a probe covers.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bareperf::Value;
use bareperf_probe::*;
use bareperf_rig::tests;
use bareperf_rig::workload::*;

use super::*;

fn leave(how: &str) -> Option<()> {
    touch_pages(100);
    scope!("leave");
    touch_pages(100);
    match how {
        "return" => return None,
        "?" => black_box(None)?,
        "unwind" => std::panic::resume_unwind(Box::new(())),
        _ => {}
    }
    Some(())
}

fn descend(depth: u32) {
    scope!("descend");
    touch_pages(100);
    if depth > 1 {
        descend(depth - 1);
    }
}

const NEVER_HIT_LINE: u32 = line!() + 2;
fn never_hit() {
    scope!("never hit");
}

tests! {
    #[needs(PerfEvents)]
    fn a_scope_ends_however_its_block_is_left() {
        start(&[FAULTS]);
        // The first unwinding reads in its tables.
        assert!(std::panic::catch_unwind(|| leave("unwind")).is_err());
        for how in ["end", "return", "?", "unwind"] {
            Report::take_and_reset().unwrap();
            assert_eq!(std::panic::catch_unwind(|| leave(how)).is_err(), how == "unwind");
            touch_pages(100);
            assert_eq!(scope_totals("leave").calls, 1, "{how}");
            assert_faults(first_event("leave"), 100);
        }
    }

    #[needs(PerfEvents)]
    fn nested_scopes_are_inclusive() {
        start(&[FAULTS]);
        {
            scope!("outer");
            touch_pages(100);
            for _ in 0..4 {
                scope!("inner");
                touch_pages(50);
            }
        }
        assert_faults(first_event("outer"), 300);
        assert_faults(first_event("inner"), 200);
        let (outer, inner) = (scope_totals("outer"), scope_totals("inner"));
        assert!(outer.time > inner.time);
        assert_eq!(inner.average(0), Some(first_event("inner") as f64 / 4.0));
        assert_eq!(inner.average_ns(), Some(inner.time.as_nanos() as f64 / 4.0));
    }

    #[needs(PerfEvents)]
    fn recursion_counts_every_call_and_measures_the_outermost() {
        start(&[FAULTS]);
        descend(5);
        descend(1);
        assert_eq!((scope_totals("descend").calls, scope_totals("descend").recursive_calls), (6, 4));
        assert_faults(first_event("descend"), 600);
    }

    fn a_scope_makes_no_ioctl_and_maps_nothing() {
        start(&[FAULTS]);
        let report = std::sync::Barrier::new(2);
        std::thread::scope(|threads| {
            // A report needs memory, so it is taken on a thread that the filter leaves alone.
            threads.spawn(|| (report.wait(), assert!(scope_totals("no calls").events()[0].exact().is_some())));
            [libc::SYS_ioctl, libc::SYS_mmap].into_iter().for_each(bareperf_rig::os::forbid_syscall);
            {
                scope!("no calls");
            }
            report.wait();
        });
    }

    fn time_is_wall_clock_time_and_needs_no_event() {
        start(&[]);
        let outside = Instant::now();
        let inside = {
            scope!("sleep");
            let inside = Instant::now();
            std::thread::sleep(Duration::from_millis(100));
            inside.elapsed()
        };
        let (outside, totals) = (outside.elapsed(), scope_totals("sleep"));
        assert!((inside.mul_f64(0.99)..outside.mul_f64(1.01)).contains(&totals.time), "{inside:?} {totals:?}");
        assert!(totals.events().is_empty());
    }

    fn a_site_that_is_never_hit_is_listed() {
        black_box(never_hit as fn());
        start(&[FAULTS]);
        let totals = scope_totals("never hit");
        assert_eq!(totals.site.function(), "kernel::probes::scopes::never_hit");
        assert_eq!((totals.site.file(), totals.site.line()), (file!(), NEVER_HIT_LINE));
        assert_eq!((totals.calls, totals.average_ns(), totals.events()), (0, None, &[Value::NotCounted][..]));
    }

    fn a_branch_evaluates_once_and_returns_its_condition() {
        start(&[]);
        let mut numbers = 0..10;
        let fell = [(); 10].map(|()| branch!(numbers.next().unwrap() < 3, "small"));
        assert_eq!(fell, std::array::from_fn(|number| number < 3));
        let totals = branch_totals("small");
        assert_eq!((totals.taken, totals.not_taken, totals.unattached), (3, 7, 0));
    }

    #[needs(PerfEvents)]
    fn no_hit_is_lost_to_a_signal_handler_that_hits_the_same_sites() {
        static SIGNALS: AtomicU64 = AtomicU64::new(0);
        fn hit() {
            scope!("shared with a handler");
            branch!(true, "shared with a handler");
        }
        let handle: &dyn Fn() = &|| {
            hit();
            SIGNALS.fetch_add(1, Relaxed);
        };
        start(&[FAULTS]);
        let timer = bareperf_rig::os::Interrupter::every(Duration::from_millis(1), &handle);
        let mut hits = 0;
        while SIGNALS.load(Relaxed) < 300 {
            hit();
            hits += 1;
        }
        drop(timer);
        hits += SIGNALS.load(Relaxed);
        assert_eq!(scope_totals("shared with a handler").calls, hits);
        assert_eq!(branch_totals("shared with a handler").taken, hits);
    }
}
