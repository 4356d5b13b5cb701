//! Self cost, and regions that do not nest.

use std::cell::Cell;
use std::time::Duration;

use bareperf::{Status, Value};
use bareperf_probe::*;
use bareperf_rig::workload::*;
use bareperf_rig::{os, tests};

use super::*;

/// A site's total and its self cost.
fn costs(name: &str) -> [Value; 2] {
    let totals = scope_totals(name);
    [totals.events()[0], totals.self_cost().unwrap().events()[0]]
}

fn even(word: &Watched, depth: u32) {
    scope!("even");
    word.write(1);
    if depth > 0 {
        odd(word, depth - 1);
    }
}

fn odd(word: &Watched, depth: u32) {
    scope!("odd");
    word.write(10);
    even(word, depth - 1);
}

tests! {
    #[needs(Breakpoints)]
    fn self_cost_leaves_out_the_scopes_and_regions_inside() {
        let word = start_watching(Probes::options().self_cost());
        {
            scope!("top");
            word.write(1);
            for _ in 0..3 {
                let middle = region!("middle");
                word.write(2);
                {
                    scope!("leaf");
                    word.write(4);
                }
                middle.end();
                word.write(8);
            }
        }
        assert_eq!(["top", "middle", "leaf"].map(costs), [[43, 25], [18, 6], [12, 12]].map(|pair| pair.map(Value::Exact)));
        let own_times = ["top", "middle", "leaf"].map(|name| scope_totals(name).self_cost().unwrap().time);
        assert!(own_times.iter().sum::<Duration>().abs_diff(scope_totals("top").time) <= Duration::from_nanos(2));
        let row = &json_of(&Report::take().unwrap(), Format::Json)["scopes"][0];
        assert!(row["events"][0]["self_total"] == 25 && row["self_status"] == "exact" && row["out_of_order"] == 0, "{row}");
    }

    #[needs(Breakpoints)]
    fn self_cost_is_right_under_mutual_recursion() {
        let word = start_watching(Probes::options().self_cost().histograms());
        even(word, 6);
        assert_eq!(["even", "odd"].map(costs), [[34, 4], [33, 30]].map(|pair| pair.map(Value::Exact)));
        let totals = scope_totals("even");
        assert_eq!((totals.calls, totals.recursive_calls, totals.time_histogram().unwrap().count()), (4, 3, 1));
    }

    fn recursion_has_no_limit_of_depth() {
        fn descend(depth: u32) {
            scope!("deep");
            if depth > 1 {
                descend(std::hint::black_box(depth - 1));
            }
        }
        start_with(Probes::options().self_cost());
        descend(10_000);
        let totals = scope_totals("deep");
        assert_eq!((totals.calls, totals.self_cost().unwrap().time, totals.status), (10_000, totals.time, Status::Exact));
    }

    fn a_signal_handlers_scopes_are_not_the_self_cost_of_what_they_interrupt() {
        start_with(Probes::options().self_cost());
        let signals = Cell::new(0);
        let handle: &dyn Fn() = &|| {
            scope!("handler");
            signals.set(signals.get() + 1);
        };
        {
            scope!("whole");
            let _timer = os::Interrupter::every(Duration::from_micros(if os::is_guest() { 2000 } else { 100 }), &handle);
            while std::hint::black_box(&signals).get() < 300 {
                scope!("interrupted");
                region!("inner").end();
            }
        }
        let totals = ["whole", "interrupted", "inner", "handler"].map(scope_totals);
        let own_times: Duration = totals.iter().map(|totals| totals.self_cost().unwrap().time).sum();
        assert!(own_times.abs_diff(totals[0].time) <= Duration::from_nanos(3), "{own_times:?} {totals:?}");
        assert!(totals.iter().all(|totals| totals.out_of_order == 0) && totals[3].calls == signals.get());
    }

    #[needs(Breakpoints)]
    fn regions_that_overlap_are_each_measured_and_reported() {
        let word = start_watching(Probes::options());
        let begin = || region!("request");
        let first = begin();
        word.write(1);
        let second = begin();
        word.write(10);
        assert_eq!(scope_totals("request").unfinished, 2);
        first.end();
        word.write(100);
        drop(second);
        begin().end();
        let totals = scope_totals("request");
        assert_eq!((totals.calls, totals.out_of_order, totals.unfinished), (3, 2, 0));
        assert_eq!(totals.events(), [Value::Exact(11 + 110)]);
        assert!(table().contains("out of order"));
    }

    #[needs(Breakpoints)]
    fn disorder_marks_the_self_costs_that_it_touches_and_no_others() {
        let word = start_watching(Probes::options().self_cost());
        {
            scope!("around the disorder");
            let (first, second) = (region!("first"), region!("second"));
            word.write(1);
            first.end();
            {
                scope!("within");
                word.write(2);
            }
            second.end();
        }
        {
            scope!("afterwards");
            word.write(4);
        }
        let statuses = ["around the disorder", "first", "second"].map(|name| costs(name).map(Value::status));
        assert_eq!(statuses, [[Status::Exact, Status::Partial]; 3]);
        assert_eq!([costs("within"), costs("afterwards")], [[Value::Exact(2); 2], [Value::Exact(4); 2]]);
        assert_eq!(scope_totals("around the disorder").out_of_order, 0);
        let metrics = Report::take().unwrap().display(Format::Prometheus).to_string();
        assert_eq!(metrics.lines().filter(|line| line.contains("self_status{") && line.contains("=\"partial\"")).count(), 3);
    }

    #[needs(Breakpoints)]
    fn a_leaked_region_is_reported_and_spoils_no_later_call() {
        let word = start_watching(Probes::options().self_cost());
        let call = |is_leaked: bool| {
            scope!("leaks");
            let region = region!("leaked");
            word.write(1);
            if is_leaked {
                std::mem::forget(region);
            }
        };
        (0..1000).for_each(|_| call(true));
        let report = Report::take_and_reset().unwrap();
        assert_eq!((scope_in(&report, "leaked").calls, scope_in(&report, "leaks").out_of_order), (0, 1000));
        call(false);
        assert_eq!(["leaks", "leaked"].map(costs), [[1, 0], [1, 1]].map(|pair| pair.map(Value::Exact)));
        assert_eq!(scope_totals("leaked").unfinished, 1000);
    }

    fn a_region_that_outlives_its_recorder_counts_as_unattached() {
        Probes::options().self_cost().slowest(1).set_up().unwrap();
        let begin = |recorder: &Recorder| region!(in recorder.handle(), "outlives");
        let mut stale = begin(&Recorder::attach().unwrap());
        let second = Recorder::attach().unwrap();
        let mut current = begin(&second);
        current.tag(2);
        stale.tag(1);
        stale.end();
        current.end();
        let totals = scope_totals("outlives");
        assert_eq!((totals.calls, totals.unattached, totals.unfinished, totals.out_of_order), (1, 1, 0, 0));
        assert_eq!(totals.slowest().next().unwrap().tag, Some(2));
    }

    #[needs(Breakpoints)]
    fn a_region_inside_a_scope_of_its_own_site_is_recursion() {
        let word = start_watching(Probes::options());
        let site = Site::register("both").unwrap();
        {
            scope!(site = site);
            let _inside = region!(site = site);
            word.write(1);
        }
        let totals = scope_totals("both");
        assert_eq!((totals.calls, totals.recursive_calls, totals.events()), (2, 1, &[Value::Exact(1)][..]));
    }

    #[needs(Breakpoints)]
    fn a_region_that_only_ends_inside_a_scope_of_its_own_site_is_measured() {
        let word = start_watching(Probes::options());
        let site = Site::register("ends inside").unwrap();
        let region = region!(site = site);
        word.write(5);
        {
            scope!(site = site);
            region.end();
        }
        assert_eq!(first_event("ends inside"), 5);
    }

    fn calls_that_outlast_their_recorders_leak_nothing() {
        Probes::options().self_cost().set_up().unwrap();
        let outlast = || {
            let recorder = Recorder::attach().unwrap();
            scope!(in recorder.handle(), "outlasts");
            let _region = region!(in recorder.handle(), "outlasts too");
            drop(recorder);
        };
        outlast();
        crate::support::assert_leaks_nothing(|| (0..2000).for_each(|_| outlast()));
        assert_eq!(scope_totals("outlasts").unattached, 2001);
    }
}
