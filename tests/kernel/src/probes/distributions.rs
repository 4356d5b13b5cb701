//! Histograms, the slowest calls and the overhead.

use std::hint::black_box;
use std::thread;
use std::time::Duration;

use bareperf::{Event, Value};
use bareperf_probe::*;
use bareperf_rig::tests;
use bareperf_rig::workload::*;

use super::*;

const INSTRUCTIONS: [Event; 1] = [Event::INSTRUCTIONS.user()];

fn write(word: &Watched, times: u64) {
    scope!("write", tag = times);
    word.write(times);
}

#[inline(never)]
fn known_call(instructions: u64) {
    scope!("known call", tag = instructions);
    run_instructions(instructions);
}

#[inline(never)]
fn around_known_calls() {
    scope!("around");
    run_instructions(50_000);
    for _ in 0..10 {
        known_call(black_box(20_000));
    }
}

/// A timer interrupt inside a read makes it retry, so the least of several tries is the figure.
fn least_of_five(figure: impl Fn() -> u64) -> u64 {
    (0..5).map(|_| figure()).min().unwrap()
}

#[track_caller]
fn assert_within(found: u64, expected: u64, fraction: f64) {
    assert!(
        found.abs_diff(expected) as f64 <= expected as f64 * fraction,
        "{found} is not {expected}"
    );
}

tests! {
    #[needs(Breakpoints)]
    fn histograms_merge_across_threads_and_start_again_after_a_reset() {
        let word = start_watching(Probes::options().histograms());
        (1..=5).for_each(|times| write(word, times));
        let other = || attach_thread().map(|_| (6..=10).for_each(|times| write(word, times)));
        thread::spawn(other).join().unwrap().unwrap();
        // The totals outlive their report.
        let totals = scope_in(&Report::take_and_reset().unwrap(), "write");
        let writes = totals.event_histogram(0).unwrap();
        assert_eq!([writes.count(), writes.sum(), writes.min(), writes.max()], [10, 55, 1, 10]);
        assert_eq!([0.0, 0.1, 0.11, 0.5, 0.7, 0.99, 1.0].map(|fraction| writes.quantile(fraction).unwrap()), [1, 1, 2, 5, 7, 10, 10]);
        assert_eq!([-0.1, 99.0, f64::NAN].map(|fraction| writes.quantile(fraction)), [None; 3]);
        assert!(writes.buckets().eq((1..=10).map(|times| (times..=times, 1))));
        assert_eq!(totals.time_histogram().map(|times| (times.count(), times.sum())), Some((10, totals.time)));
        assert!(totals.event_histogram(1).is_none() && totals.self_cost().is_none() && totals.slowest().count() == 0);

        assert!(scope_totals("write").time_histogram().is_none());
        write(word, 3);
        let totals = scope_totals("write");
        assert_eq!(totals.event_histogram(0).map(|writes| [writes.count(), writes.min(), writes.max()]), Some([1, 3, 3]));
    }

    #[needs(PerfEvents)]
    fn each_of_sixteen_events_has_its_own_figures() {
        let mut events = [Event::DUMMY; 16];
        (events[0], events[6], events[15]) = (FAULTS, FAULTS, FAULTS);
        start_with(Probes::options().events(&events).histograms().self_cost().slowest(1));
        {
            scope!("sixteen");
            touch_pages(100);
        }
        let totals = scope_totals("sixteen");
        let faults = totals.events()[0].exact().unwrap();
        assert_faults(faults, 100);
        let expected = events.map(|event| Value::Exact(if event == FAULTS { faults } else { 0 }));
        assert_eq!(totals.events(), expected);
        assert_eq!(totals.self_cost().unwrap().events(), expected);
        assert_eq!(totals.slowest().next().unwrap().cost.events(), expected);
        assert!((0..16).map(|event| Value::Exact(totals.event_histogram(event).unwrap().max())).eq(expected));
        assert!(table().contains("sixteen"));
    }

    fn resets_under_running_threads_lose_no_call_and_no_extreme() {
        const CALLS: u64 = 30_000;
        Probes::options().histograms().slowest(1).attach_on_first_hit().set_up().unwrap();
        let workers = [0, 1].map(|_| thread::spawn(|| (0..CALLS).for_each(|call| {
            scope!("busy", tag = call);
            if call == CALLS / 2 {
                thread::sleep(Duration::from_millis(300));
            }
        })));
        let (mut calls, mut in_buckets, mut longest, mut slowest) = (0, 0, Duration::ZERO, Vec::new());
        loop {
            let is_last = workers.iter().all(|worker| worker.is_finished());
            let totals = scope_in(&Report::take_and_reset().unwrap(), "busy");
            calls += totals.calls;
            if let Some(times) = totals.time_histogram() {
                in_buckets += times.count();
                longest = longest.max(times.max());
            }
            slowest.extend(totals.slowest());
            if is_last {
                break;
            }
        }
        assert_eq!([calls, in_buckets], [2 * CALLS; 2]);
        let slowest = slowest.iter().max_by_key(|call| call.cost.time).unwrap();
        assert_eq!(longest, slowest.cost.time);
        assert!(longest > Duration::from_millis(299));
    }

    fn the_slowest_calls_of_all_threads_have_their_thread_tag_and_time() {
        start_with(Probes::options().slowest(3).attach_on_first_hit());
        let sleep = |steps: u64| {
            let mut call = region!("sleep");
            thread::sleep(Duration::from_millis(150 * steps));
            call.tag(steps);
        };
        let before = now();
        let other = thread::spawn(move || ([0, 3, 0, 0, 1].map(sleep), bareperf::current_tid()).1);
        [0, 0, 0, 0, 0, 2, 0].into_iter().for_each(sleep);
        let other = other.join().unwrap();
        let slowest = Vec::from_iter(scope_in(&Report::take_and_reset().unwrap(), "sleep").slowest());
        let owners = Vec::from_iter(slowest.iter().map(|call| (call.tag.unwrap(), call.thread)));
        assert_eq!(owners, [(3, other), (2, bareperf::current_tid()), (1, other)]);
        let slack = Duration::from_millis(2);
        for call in slowest {
            assert!(call.cost.time + slack >= Duration::from_millis(150 * call.tag.unwrap()));
            assert!(call.began + slack >= before && call.began + call.cost.time <= now() + slack, "{call:?}");
        }
        sleep(0);
        assert!(scope_totals("sleep").slowest().map(|call| call.tag).eq([Some(0)]));
    }

    #[needs(ExactCounts, UserReads)]
    fn calls_of_known_lengths_give_the_right_quantiles_and_slowest_calls() {
        start_with(Probes::options().events(&INSTRUCTIONS).histograms().slowest(3));
        // Time is no measure of length where the emulator shares a CPU, unless the lengths are far apart.
        let lengths = (1..=97).map(|call| 1000 * (1 + call * 37 % 97)).chain([60_000_000, 20_000_000, 180_000_000]);
        let mut lengths = Vec::from_iter(lengths);
        lengths.iter().for_each(|length| known_call(black_box(*length)));
        lengths.sort();
        let report = Report::take().unwrap();
        let totals = scope_in(&report, "known call");
        let own = report.overhead().unwrap().own.events()[0].exact().unwrap();
        let counts = totals.event_histogram(0).unwrap();
        assert!(counts.min().abs_diff(1000 + own) < 30, "{counts:?} {own}");
        for percent in [10, 50, 90, 97, 99] {
            assert_within(counts.quantile(percent as f64 / 100.0).unwrap(), lengths[percent - 1] + own, 0.063);
        }
        assert!(totals.slowest().map(|call| call.tag.unwrap()).eq([180_000_000, 60_000_000, 20_000_000]));
        for call in totals.slowest() {
            assert_within(call.cost.events()[0].exact().unwrap(), call.tag.unwrap(), 1e-4);
        }
        assert_eq!(totals.slowest().next().unwrap().cost.events(), [Value::Exact(counts.max())]);
    }

    #[needs(ExactCounts, UserReads)]
    fn the_overhead_is_what_separates_self_costs_from_known_lengths() {
        start_with(Probes::options().events(&INSTRUCTIONS).self_cost());
        let overhead = Report::take().unwrap().overhead().unwrap().clone();
        let [own, nested] = [overhead.own, overhead.nested].map(|cost| cost.events()[0].exact().unwrap());
        assert!(!overhead.is_subtracted && 10 < own && own < nested, "{own} {nested}");
        let self_cost = |name| least_of_five(|| {
            around_known_calls();
            scope_in(&Report::take_and_reset().unwrap(), name).self_cost().unwrap().events()[0].exact().unwrap()
        });
        // What is left over is the calls themselves, and the loop around them.
        assert!(self_cost("known call").abs_diff(10 * (20_000 + own)) < 300);
        assert!(self_cost("around").abs_diff(50_000 + own + 10 * (nested - own)) < 600);
    }

    #[needs(ExactCounts, UserReads)]
    fn subtracting_the_overhead_leaves_the_work() {
        start_with(Probes::options().events(&INSTRUCTIONS).self_cost().histograms().subtract_overhead());
        let figure = |name, figure: fn(ScopeTotals) -> u64| least_of_five(|| {
            around_known_calls();
            figure(scope_in(&Report::take_and_reset().unwrap(), name))
        });
        assert!(figure("known call", |totals| totals.event_histogram(0).unwrap().min()).abs_diff(20_000) < 30);
        assert!(figure("around", |totals| totals.events()[0].estimate().unwrap()).abs_diff(250_000) < 600);
        assert!(figure("around", |totals| totals.self_cost().unwrap().events()[0].estimate().unwrap()).abs_diff(50_000) < 600);
        assert!(Report::take().unwrap().overhead().unwrap().is_subtracted);
    }

    fn subtracting_marks_the_totals_and_leaves_no_call_less_than_those_inside() {
        start_with(Probes::options().events(&[FAULTS]).subtract_overhead());
        for _ in 0..50 {
            {
                scope!("parent of many");
                (0..100).for_each(|_| known_call(black_box(200)));
            }
            let report = Report::take_and_reset().unwrap();
            let [parent, children] = ["parent of many", "known call"].map(|name| scope_in(&report, name));
            assert!(parent.time >= children.time && parent.status == bareperf::Status::Scaled, "{parent:?} {children:?}");
        }
    }

    fn the_overhead_is_in_every_format_once_a_thread_has_attached() {
        set_up(&[]).unwrap();
        assert!(Report::take().unwrap().overhead().is_none());
        attach_thread().unwrap();
        let report = Report::take().unwrap();
        assert!(report.overhead().unwrap().nested.time > Duration::ZERO);
        assert!(report.scopes().iter().all(|scope| scope.calls == 0));
        for format in [Format::Table, Format::Json, Format::Csv, Format::Prometheus, Format::Trace] {
            let text = report.display(format).to_string();
            assert!(text.contains("overhead") && text.contains("nested"), "{format:?}");
        }
    }

    #[needs(Breakpoints)]
    fn prometheus_gets_cumulative_buckets() {
        let word = start_watching(Probes::options().histograms());
        [0, 1, 3, 4, 15, 16].into_iter().for_each(|times| write(word, times));
        let text = Report::take().unwrap().display(Format::Prometheus).to_string();
        let samples = |name: &str| {
            let lines = text.lines().filter(|line| line.starts_with(&format!("bareperf_{name}{{")));
            Vec::from_iter(lines.map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap()))
        };
        assert_eq!(samples("scope_call_events_bucket")[..5], [1.0, 3.0, 5.0, 6.0, 6.0]);
        assert_eq!([samples("scope_call_events_sum"), samples("scope_call_events_count")], [[39.0], [6.0]]);
        let times = samples("scope_call_seconds_bucket");
        assert!(times.is_sorted() && times.len() == 21 && (times[0], times[19], times[20]) == (0.0, 6.0, 6.0), "{times:?}");
        assert_eq!(samples("scope_call_seconds_sum"), samples("scope_seconds_total").into_iter().take(1).collect::<Vec<_>>());
        assert!(text.contains("# TYPE bareperf_scope_call_seconds histogram\n") && text.contains(",le=\"0.001\"} "));
    }
}
