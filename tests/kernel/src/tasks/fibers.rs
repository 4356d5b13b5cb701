//! Fibers with stacks of their own, which may move between threads.

#![allow(unsafe_code, reason = "moves a suspended stack to another thread")]

use std::hint::black_box;

use bareperf::{Event, Status};
use bareperf_probe::*;
use bareperf_rig::tests;
use bareperf_rig::workload::*;
use corosensei::Coroutine;

use super::*;

struct Green(Fiber, Coroutine<(), (), ()>);

// SAFETY: their stacks hold nothing of a thread's but scopes, which the option `fibers` lets move.
unsafe impl Send for Green {}

fn fiber(name: &str) -> Fiber {
    Fiber::new(Site::register(name).unwrap()).unwrap()
}

impl Green {
    fn new(name: &str, body: impl FnOnce(&dyn Fn()) + 'static) -> Self {
        Self(fiber(name), Coroutine::new(|yielder, ()| body(&|| yielder.suspend(()))))
    }

    /// Gives it one turn on the calling thread.
    fn step(&mut self) {
        let thread = attach_thread().unwrap();
        thread.switch_to(&self.0);
        self.1.resume(());
        thread.leave_fiber();
    }

    fn end(self) -> Cost {
        self.0.end(attach_thread().unwrap())
    }
}

/// Not inlined, so that no address of thread-local storage is kept across a switch.
#[inline(never)]
fn in_a_scope(depth: u32, work: &dyn Fn()) {
    scope!("on a fiber");
    if depth > 1 { in_a_scope(depth - 1, work) } else { work() }
}

/// Writes this often in each of three turns: the first outside any scope, and the others within two.
fn writer(name: &str, word: &'static Watched, times: u64) -> Green {
    Green::new(name, move |suspend| {
        word.write(times);
        in_a_scope(2, &|| (suspend(), word.write(times), suspend(), word.write(times)).0);
    })
}

tests! {
    fn a_fiber_needs_its_option() {
        let site = Site::register("no option").unwrap();
        assert_eq!(Fiber::new(site).unwrap_err(), ProbeError::NotRunning);
        set_up(&[]).unwrap();
        assert_eq!(Fiber::new(site).unwrap_err().to_string(), "the probes were set up without the option `fibers`");
    }

    #[needs(Breakpoints)]
    fn each_owner_has_its_own_turns_and_idling_is_one() {
        let word = watching(Probes::options().fibers().self_cost());
        let thread = attach_thread().unwrap();
        let [first, second, idle] = ["first owner", "second owner", "idle"].map(fiber);
        {
            scope!("the scheduler's own");
            word.write(1);
            for (owner, times) in [(&first, 2), (&second, 4), (&second, 4), (&idle, 16), (&first, 2)] {
                thread.switch_to(owner);
                word.write(times);
            }
            let cost = first.end(thread);
            assert_eq!((cost.polls, cost.events()), (2, &[Value::Exact(4)][..]));
            assert!(cost.longest_poll < cost.time && !cost.waiting.is_zero());
            word.write(1);
        }
        idle.end(thread);
        drop(second);
        let names = ["the scheduler's own", "first owner", "second owner", "idle"];
        assert_eq!(names.map(costs), [2, 4, 8, 16].map(|writes| [Value::Exact(writes); 2]));
        assert_eq!(names.map(|name| (row(name).polls, row(name).cancelled)), [(0, 0), (2, 0), (1, 1), (1, 0)]);
    }

    #[needs(Breakpoints)]
    fn open_scopes_follow_their_fibers_between_threads() {
        let word = watching(Probes::options().fibers().self_cost().slowest(4).timeline(100));
        let mut fibers = [writer("one each", word, 1), writer("ten each", word, 10)];
        fibers.iter_mut().for_each(Green::step);
        assert_eq!(row("on a fiber").unfinished, 2);
        on_a_thread(|| fibers.iter_mut().for_each(|fiber| (word.write(5), fiber.step()).1));
        on_a_thread(|| fibers.iter_mut().rev().for_each(Green::step));
        assert_eq!(fibers.map(|fiber| fiber.end().events()[0]), [3, 30].map(Value::Exact));
        assert_eq!(["one each", "ten each", "on a fiber"].map(costs), [[3, 1], [30, 10], [22, 22]].map(|pair| pair.map(Value::Exact)));
        let scopes = row("on a fiber");
        assert_eq!((scopes.calls, scopes.recursive_calls, scopes.unfinished, scopes.out_of_order), (4, 2, 0, 0));
        assert!(scopes.time < row("one each").time + row("ten each").time);

        let report = Report::take().unwrap();
        let turns = report.timeline().filter(|call| call.kind == CallKind::Poll && call.site.label() == Some("ten each"));
        assert!(turns.map(|turn| turn.cost.events()[0]).eq([Value::Exact(10); 3]));
        let trace = report.display(Format::Trace).to_string();
        assert_eq!(trace.matches("\"ph\": \"b\", \"name\": \"on a fiber\"").count(), 4);
    }

    #[needs(Breakpoints)]
    fn a_turn_on_a_thread_with_no_counters_makes_the_fiber_and_its_scopes_partial() {
        let word = watching(Probes::options().fibers().descriptors(1));
        let mut fiber = writer("strays", word, 1);
        fiber.step();
        on_a_thread(|| fiber.step());
        fiber.step();
        let cost = fiber.end();
        assert_eq!((cost.status, cost.events()), (Status::Exact, &[Value::Partial(2)][..]));
        assert_eq!(row("on a fiber").events(), [Value::Partial(1)]);
    }

    fn a_turn_that_no_switch_ended_leaves_no_number() {
        Probes::options().events(&[Event::PAGE_FAULTS]).fibers().set_up().unwrap();
        let [left, taken_over] = ["left running", "taken over"].map(fiber);
        on_a_thread(|| attach_thread().unwrap().switch_to(&left));
        on_a_thread(|| attach_thread().unwrap().switch_to(&taken_over));
        let thread = attach_thread().unwrap();
        thread.switch_to(&taken_over);
        for cost in [taken_over.end(thread), left.end(thread)] {
            assert_eq!((cost.status, cost.events()), (Status::NotCounted, &[Value::NotCounted][..]));
        }
    }

    fn a_scope_that_ends_on_the_wrong_fiber_is_not_exact() {
        Probes::options().fibers().set_up().unwrap();
        let (thread, other) = (attach_thread().unwrap(), fiber("other"));
        in_a_scope(1, &|| thread.switch_to(&other));
        thread.leave_fiber();
        in_a_scope(1, &|| ());
        let totals = row("on a fiber");
        assert_eq!((totals.calls, totals.recursive_calls, totals.unattached, totals.status), (1, 0, 1, Status::Partial));
    }

    fn fibers_that_come_and_go_leak_nothing() {
        Probes::options().fibers().set_up().unwrap();
        let thread = attach_thread().unwrap();
        let live = || {
            let short_lived = fiber("short-lived fiber");
            thread.switch_to(&short_lived);
            in_a_scope(2, &|| ());
            assert_eq!(short_lived.end(thread).polls, 1);
        };
        live();
        crate::support::assert_leaks_nothing(|| (0..2000).for_each(|_| live()));
    }

    #[needs(ExactCounts, UserReads)]
    fn each_turn_adds_one_constant() {
        Probes::options().events(&[Event::INSTRUCTIONS.user()]).fibers().set_up().unwrap();
        let thread = attach_thread().unwrap();
        let extra = |instructions: u64| {
            let once = |_| {
                let owners = ["counted owner", "its neighbour"].map(fiber);
                for (owner, work) in owners.iter().zip([instructions, 7000]).cycle().take(black_box(6)) {
                    thread.switch_to(owner);
                    run_instructions(black_box(work));
                }
                owners.map(|owner| owner.end(thread))[0].events()[0].exact().unwrap()
            };
            (0..4).map(once).min().unwrap() - 3 * instructions
        };
        // A turn that is the longest yet takes a few more.
        let extras = [2, 5000, 900_000].map(extra);
        assert!(extras.iter().all(|extra| extra.abs_diff(extras[0]) < 40 && *extra < 1500), "{extras:?}");
    }
}
