//! `scoped!`, `counted`, and `scope!` across `.await`.

use std::collections::{BTreeMap, BTreeSet};
use std::hint::black_box;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use bareperf::{Event, Status};
use bareperf_probe::*;
use bareperf_rig::workload::*;
use bareperf_rig::{Need, os, tests};

use super::*;

struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

/// Runs 1,000 tasks on four workers. Each does its own amount of `work` in each of its polls, and every
/// seventh is cancelled, with one more in its drop. Gives each one's work, its turns and its count.
fn run_many(work: impl Fn(u64) + Copy + Send + 'static, amount: fn(u64) -> u64) -> Vec<[u64; 3]> {
    static PARKED: AtomicU64 = AtomicU64::new(0);
    let is_cancelled = |task: u64| task.is_multiple_of(7);
    let steps = |task: u64| 2 + task % 3;
    let body = move |task: u64| async move {
        for _ in 0..steps(task) {
            work(amount(task));
            tokio::task::yield_now().await;
        }
        if is_cancelled(task) {
            let _cleanup = OnDrop(move || work(amount(task)));
            PARKED.fetch_add(1, Relaxed);
            std::future::pending::<()>().await;
        }
    };
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(4).build().unwrap();
    runtime.block_on(async {
        let tasks = Vec::from_iter(
            (0..1000).map(|task| tokio::spawn(scoped!("many", body(task), tag = task))),
        );
        while PARKED.load(Relaxed) < 143 {
            std::thread::sleep(Duration::from_millis(1));
        }
        for (task, handle) in (0..).zip(tasks) {
            if is_cancelled(task) {
                handle.abort();
            }
            assert_eq!(handle.await.is_err(), is_cancelled(task));
        }
    });
    drop(runtime);

    let report = Report::take().unwrap();
    let totals = report.scope("many").unwrap();
    assert_eq!(
        (totals.calls, totals.cancelled, totals.unfinished, totals.status),
        (1000, 143, 0, Status::Exact)
    );
    let mut threads = BTreeMap::<_, BTreeSet<_>>::new();
    for poll in report.timeline().filter(|call| call.kind == CallKind::Poll) {
        threads.entry(poll.task).or_default().insert(poll.thread);
    }
    assert!(
        threads.is_empty() || threads.values().any(|threads| threads.len() > 1),
        "no task moved"
    );
    Vec::from_iter(totals.slowest().map(|call| {
        let task = call.tag.unwrap();
        assert_eq!(call.cost.polls, steps(task) + 1);
        let drops = u64::from(is_cancelled(task));
        [
            (steps(task) + drops) * amount(task),
            call.cost.polls + drops,
            call.cost.events()[0].exact().unwrap(),
        ]
    }))
}

async fn held(word: &Watched, writes: u64) {
    scope!("held");
    word.write(writes);
    std::thread::sleep(Duration::from_millis(5));
    pause().await;
}

tests! {
    #[needs(Breakpoints)]
    fn a_thousand_tasks_on_four_workers_are_each_charged_exactly_their_own() {
        let word = watching(automatic().slowest(1000).timeline(10_000));
        let amount = if Need::QuickTraps.is_met() { |task| 1 + task % 11 } else { |task| task % 2 };
        let tasks = run_many(move |times| word.write(times), amount);
        assert!(tasks.len() == 1000 && tasks.iter().all(|[work, _, counted]| work == counted), "{tasks:?}");
    }

    #[needs(ExactCounts, UserReads)]
    fn a_thousand_tasks_are_charged_their_own_instructions_and_a_little_for_each_poll() {
        automatic().events(&[Event::INSTRUCTIONS.user()]).slowest(1000).set_up().unwrap();
        let tasks = run_many(run_instructions, |task| 100_000 + 200 * task);
        // The rest is tokio's own yield, which is unoptimised here, and now and then an interrupted read.
        let is_right = |[work, turns, counted]: &[u64; 3]| (*work..work + 5000 * turns).contains(counted);
        assert!(tasks.len() == 1000 && tasks.iter().all(is_right), "{:?}", tasks.iter().find(|task| !is_right(task)));
    }

    #[needs(ExactCounts, UserReads)]
    fn each_poll_adds_one_constant_on_any_thread() {
        automatic().events(&[Event::INSTRUCTIONS.user()]).set_up().unwrap();
        let extra = |polls: u64, instructions: u64| {
            let once = |_| {
                let mut task = pin!(counted(poll_fn(move |_| (run_instructions(black_box(instructions)), Poll::<()>::Pending).1)));
                (0..polls).for_each(|_| on_a_thread(|| _ = poll(task.as_mut())));
                task.cost().events()[0].exact().unwrap()
            };
            // A timer interrupt inside a read makes it retry, so the least of several is the figure.
            (0..4).map(once).min().unwrap() - polls * instructions
        };
        let constant = extra(1, 2);
        assert_eq!([extra(1, 500_000), extra(3, 1000), extra(5, 20_000)], [1, 3, 5].map(|polls| polls * constant));
    }

    #[needs(Breakpoints)]
    fn a_request_gets_its_own_cost_with_its_polls_and_its_waiting() {
        let word = watching(automatic());
        let mut request = pin!(counted(async {
            let _held = OnDrop(|| word.write(100));
            writes(word, &[1, 2]).await;
            std::thread::sleep(Duration::from_millis(20));
            pause().await;
            "response"
        }));
        assert!(poll(request.as_mut()).is_pending());
        word.write(7);
        std::thread::sleep(Duration::from_millis(50));
        let (response, cost) = on_a_thread(|| finish(request));
        assert_eq!((response, cost.polls, cost.events(), cost.status), ("response", 3, &[Value::Exact(103)][..], Status::Exact));
        assert!(cost.waiting > Duration::from_millis(49) && cost.longest_poll > Duration::from_millis(19) && cost.time > cost.longest_poll, "{cost:?}");
        assert!(cost.to_string().contains(" in 3 polls (longest ") && cost.to_string().ends_with(" 103"), "{cost}");
        assert!(Report::take().unwrap().scopes().iter().all(|scope| scope.calls == 0));
    }

    #[needs(Breakpoints)]
    fn futures_and_scopes_nest() {
        let word = watching(automatic().self_cost().histograms());
        let outer = scoped!("outer task", async {
            word.write(1);
            scoped!("inner task", writes(word, &[2, 4])).await;
            let (_, cost) = counted(writes(word, &[8, 8])).await;
            scope!("in a poll");
            word.write(32);
            cost
        });
        let cost = {
            scope!("executor");
            finish(outer)
        };
        assert_eq!(cost.events(), [Value::Exact(16)]);
        let expected = [[55, 0], [55, 17], [6, 6], [32, 32]].map(|pair| pair.map(Value::Exact));
        assert_eq!(["executor", "outer task", "inner task", "in a poll"].map(costs), expected);
        assert_eq!((row("outer task").polls, row("outer task").event_histogram(0).unwrap().min()), (3, 55));
    }

    #[needs(Breakpoints)]
    fn a_task_that_panics_keeps_what_it_took_and_spoils_no_other() {
        let word = watching(automatic().self_cost());
        let mut task = Box::pin(scoped!("panics", async {
            let _held = OnDrop(|| word.write(4));
            writes(word, &[1, 2]).await;
            std::panic::resume_unwind(Box::new(()));
        }));
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| finish(&mut task))).is_err());
        assert_eq!(row("panics").unfinished, 1);
        finish(scoped!("after the panic", writes(word, &[8])));
        drop(task);
        assert_eq!([costs("panics"), costs("after the panic")], [[Value::Exact(7); 2], [Value::Exact(8); 2]]);
        assert_eq!((row("panics").cancelled, row("panics").polls, row("panics").unfinished), (1, 2, 0));
    }

    #[needs(Breakpoints)]
    fn a_poll_on_a_thread_with_no_counters_makes_the_result_partial() {
        let word = watching(Probes::options().slowest(2).descriptors(1));
        attach_thread().unwrap();
        for attaches in [false, true] {
            let mut task = pin!(counted(scoped!("strays", writes(word, &[1, 2, 4]))));
            assert!(poll(task.as_mut()).is_pending());
            on_a_thread(|| (attaches.then(attach_thread).is_some(), poll(task.as_mut()).is_pending()));
            let (_, cost) = finish(task);
            assert_eq!((cost.events(), cost.status, cost.polls), (&[Value::Partial(5)][..], Status::Exact, 3));
        }
        assert_eq!(row("strays").events(), [Value::Partial(10)]);
        assert!(row("strays").slowest().all(|call| call.cost.events() == [Value::Partial(5)]));
        assert_eq!(on_a_thread(|| finish(counted(writes(word, &[1])))).1.events(), [Value::NotCounted]);
    }

    fn a_task_that_is_slow_by_waiting_is_among_the_longest() {
        automatic().slowest(1).set_up().unwrap();
        let request = |id: u64| scoped!("mixed", async move { (spin_ms(if id == 1 { 20 } else { 0 }), pause().await) }, tag = id);
        let mut waiter = pin!(request(2));
        assert!(poll(waiter.as_mut()).is_pending());
        for id in [0, 1, 3] {
            finish(request(id));
        }
        finish(waiter);
        let totals = row("mixed");
        assert_eq!(Vec::from_iter(totals.slowest().chain(totals.longest_lived()).map(|call| call.tag)), [Some(1), Some(2)]);
        let json: serde_json::Value = Report::take().unwrap().display(Format::Json).to_string().parse().unwrap();
        let [tag, time, waiting, lifetime] = ["tag", "time_ns", "waiting_ns", "lifetime_ns"].map(|key| json["long_lived_tasks"][0][key].as_u64().unwrap());
        assert!(tag == 2 && waiting >= 20_000_000 && lifetime == time + waiting, "{json}");
    }

    fn a_task_is_never_exact_if_it_ran_before_set_up_or_lost_its_thread() {
        let mut early = pin!(counted(pause()));
        assert!(poll(early.as_mut()).is_pending());
        assert_eq!(finish(counted(pause())).1.to_string(), "time not counted");
        automatic().events(&[Event::PAGE_FAULTS]).set_up().unwrap();
        assert_eq!(finish(early).1.status, Status::Partial);
        let (_, cost) = finish(counted(async { (touch_pages(10), detach_thread()) }));
        assert_eq!(cost.events(), [Value::NotCounted]);
    }

    fn a_task_from_before_a_fork_counts_only_in_the_parent() {
        automatic().set_up().unwrap();
        let mut task = Some(Box::pin(scoped!("forked task", pause())));
        os::in_child(|| {
            finish(task.take().unwrap());
            assert_eq!((row("forked task").calls, row("forked task").unfinished), (0, 0));
        });
        finish(task.unwrap());
        assert_eq!(row("forked task").calls, 1);
    }

    #[needs(Breakpoints)]
    fn a_scope_that_is_held_across_await_is_marked_and_disturbs_no_other() {
        let word = watching(automatic().self_cost());
        let mut parked = pin!(held(word, 1));
        assert!(poll(parked.as_mut()).is_pending());
        {
            scope!("beside it");
            (0..20).for_each(|_| finish(Box::pin(held(word, 1))));
            finish(parked);
        }
        let totals = row("held");
        assert_eq!((totals.calls, totals.held_across_await, totals.recursive_calls), (21, 21, 0));
        assert_eq!((totals.status, totals.events()), (Status::Partial, &[Value::Partial(41)][..]));
        assert!(totals.average_ns().unwrap() > 4.9e6);
        assert_eq!((costs("beside it"), row("beside it").out_of_order), ([Value::Exact(20); 2], 0));
        assert!(Report::take().unwrap().display(Format::Table).to_string().contains("held is held across .await"));
    }

    fn only_a_scope_that_is_really_held_is_marked() {
        automatic().set_up().unwrap();
        finish(async {
            let (flag, number) = black_box((true, 7u8));
            {
                scope!("before an await");
            }
            scope!("first held");
            scope!("sampled and held", one_in = 1);
            pause().await;
            std::iter::once(()).for_each(|()| { scope!("in a closure"); });
            scope!("after the last await");
            black_box((flag, number));
        });
        let names = ["before an await", "first held", "sampled and held", "in a closure", "after the last await"];
        assert_eq!(names.map(|name| row(name).held_across_await), [0, 1, 1, 0, 0]);
    }

    fn a_task_is_in_the_trace_with_its_polls_on_their_threads() {
        automatic().timeline(100).set_up().unwrap();
        let mut task = pin!(scoped!(["traced"][0], pause(), tag = 9));
        let first = on_a_thread(|| (poll(task.as_mut()), bareperf::current_tid().get())).1;
        finish(task);
        let trace: serde_json::Value = Report::take().unwrap().display(Format::Trace).to_string().parse().unwrap();
        let events = Vec::from_iter(trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["name"] == "traced"));
        let of_phase = |phase: &str| Vec::from_iter(events.iter().copied().filter(|event| event["ph"] == phase));
        let (polls, [begin, end]) = (of_phase("X"), ["b", "e"].map(|phase| of_phase(phase)[0]));
        let threads = BTreeSet::from_iter(polls.iter().map(|poll| poll["tid"].as_u64().unwrap() as u32));
        assert_eq!(threads, [first, bareperf::current_tid().get()].into());
        assert!(begin["cat"] == "task" && begin["args"]["polls"] == 2 && begin["args"]["task"].is_u64(), "{begin}");
        for poll in polls {
            assert!(poll["args"]["task"] == begin["args"]["task"] && poll["args"]["tag"] == 9);
            assert!([begin, poll, end].map(|event| event["ts"].as_f64().unwrap()).is_sorted());
        }
    }
}
