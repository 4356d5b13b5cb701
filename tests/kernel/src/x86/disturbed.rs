//! Reads while the kernel preempts, moves, interrupts and reprograms.

use std::cell::Cell;
use std::time::Duration;

use bareperf_rig::workload::*;
use bareperf_rig::{os, tests};

use super::*;
use crate::support::*;

fn group_agrees_with_the_kernel<const N: usize>() {
    let cpus = os::allowed_cpus();
    let events = std::array::from_fn(|event| [INSTRUCTIONS, CYCLES, BRANCHES][event % 3]);
    let counters = ThreadCounters::<Fixed<N>>::open(events).unwrap();
    let kernel = Kernel::new();
    for round in 0..140 {
        match round % 7 {
            0 => nap(),
            1 => std::thread::yield_now(),
            2 => os::pin_to_cpu(cpus[round / 7 % cpus.len()]),
            3 => run_instructions(200_000),
            // Another group makes the kernel assign the registers anew.
            4 => drop(ThreadCounters::open([INSTRUCTIONS]).unwrap()),
            5 => drop(ThreadCounters::open([CYCLES]).unwrap()),
            _ => touch_pages(3),
        }
        kernel.assert_agrees(&counters, round);
    }
    assert_eq!(counters.read_path(), ReadPath::UserSpace);
}

tests! {
    #[needs(Thorough, X86Model)]
    fn groups_of_each_size_agree_with_the_kernel() {
        os::in_child(group_agrees_with_the_kernel::<1>);
        os::in_child(group_agrees_with_the_kernel::<2>);
        os::in_child(group_agrees_with_the_kernel::<3>);
        os::in_child(group_agrees_with_the_kernel::<5>);
    }

    #[needs(Thorough, X86Model)]
    fn a_loop_preempted_by_a_rival_with_counters_is_exact() {
        os::pin_to_cpu(0);
        let counters = ThreadCounters::open([INSTRUCTIONS, CYCLES]).unwrap();
        let rival = os::Child::fork(|| _ = excess(&ThreadCounters::open([CYCLES, INSTRUCTIONS]).unwrap(), 100_000_000));
        let before = std::time::Instant::now();
        let excesses = [2, 2, 2000, 100_000_000].map(|instructions| excess(&counters, instructions));
        // An instruction takes a nanosecond.
        assert!(before.elapsed() > Duration::from_millis(150), "the rival did not run");
        rival.succeeds();
        assert!(excesses[1..].iter().all(|excess| *excess == excesses[1]), "{excesses:?}");
    }

    #[needs(Thorough, X86Model, Root)]
    fn thousands_of_migrations_lose_nothing() {
        let mover = os::move_about(4000);
        let counters = ThreadCounters::open([INSTRUCTIONS, CYCLES]).unwrap();
        let kernel = Kernel::new();
        let moves = started(Event::CPU_MIGRATIONS, ME);
        let mut last = counters.read().unwrap();
        while last[0].raw() < 30_000_000 {
            let (raw, now) = (counters.read_raw().unwrap(), counters.read().unwrap());
            for event in 0..2 {
                let seen = [last[event].raw(), raw[event], now[event].value().exact().unwrap()];
                assert!(seen.is_sorted() && seen[2] - seen[0] < 20_000, "{last:?} {raw:?} {now:?}");
            }
            last = now;
        }
        kernel.assert_agrees(&counters, "the moves");
        assert!(moves.read_raw().unwrap() > 500, "{:?}", moves.read());
        mover.succeeds();
    }

    #[needs(Thorough, X86Model, Root)]
    fn a_migrated_loop_is_exact() {
        let mover = os::move_about(2000);
        let counters = ThreadCounters::open([INSTRUCTIONS]).unwrap();
        let multiplexed = MultiplexedCounters::open([INSTRUCTIONS]).unwrap();
        let counter = started(INSTRUCTIONS, ME);
        let ([excess], [count]) = multiplexed.measure(|| excess(&counters, 50_000_000)).unwrap();
        // A move in the middle of a read makes it start over.
        assert!(excess < 3000, "{excess}");
        for count in [count.value().exact().unwrap(), counter.read_raw().unwrap()] {
            assert!((50_000_000..50_010_000).contains(&count), "{count}");
        }
        mover.succeeds();
    }

    #[needs(Thorough, X86Model, Root)]
    fn a_signal_handler_reads_while_the_thread_is_moved() {
        let mover = os::move_about(1000);
        let counters = ThreadCounters::open([INSTRUCTIONS, CYCLES, BRANCHES]).unwrap();
        let (latest, handled) = (Cell::new([0; 3]), Cell::new(0));
        let read = || {
            let (floor, now) = (latest.get(), counters.read_raw().unwrap());
            assert!((0..3).all(|event| (floor[event]..floor[event] + 1_000_000).contains(&now[event])), "{floor:?} {now:?}");
            now
        };
        let handler: &dyn Fn() = &|| {
            read();
            handled.set(handled.get() + 1);
        };
        let storm = os::Interrupter::every(Duration::from_micros(97), &handler);
        while std::hint::black_box(&handled).get() < 500 {
            latest.set(read());
        }
        drop(storm);
        mover.succeeds();
    }

    /// The model's event 0xee counts 2^umask for each instruction.
    #[needs(Thorough, X86Model)]
    fn a_register_wraps_hundreds_of_times_under_a_reader() {
        const SHIFT: u64 = 28;
        os::pin_to_cpu(0);
        let pmu = if bareperf_rig::Need::IntelHybrid.is_met() { "cpu_core" } else { "cpu" };
        let events = [0xc0, SHIFT << 8 | 0xee].map(|code| Names::new().event(&format!("{pmu}/config={code:#x}/u")).unwrap());
        let counters = ThreadCounters::open(events).unwrap().require_user_space().unwrap();
        let kernel = Kernel::<2>::new();
        let mut last = counters.read_raw().unwrap();
        while last[1] < 100 << 48 {
            let now = counters.read_raw().unwrap();
            // Both count the same instructions, and are read a few apart.
            assert!((now[1] >> SHIFT).abs_diff(now[0]) < 2000 && now[1] > last[1], "{last:x?} {now:x?}");
            last = now;
        }
        assert!([last[1], kernel.read()[1], counters.read_raw().unwrap()[1]].is_sorted());
    }

    #[needs(Thorough, X86Model)]
    fn fourteen_multiplexed_events_estimate_a_known_loop() {
        os::pin_to_cpu(0);
        let counters = MultiplexedCounters::open([INSTRUCTIONS; 14]).unwrap();
        let ((), counts) = counters.measure(|| run_instructions(300_000_000)).unwrap();
        for count in counts {
            assert!(matches!(count.value(), Value::Scaled(294_000_000..306_000_000)), "{count}");
        }
    }

    /// Each of these makes the kernel rewrite the page after a `read(2)` has moved its baseline.
    #[needs(Thorough, X86Model)]
    fn neighbours_come_and_go() {
        let counters = ThreadCounters::open([INSTRUCTIONS, CYCLES]).unwrap();
        let kernel = Kernel::new();
        kernel.assert_agrees(&counters, "opening");
        reference::set_all_enabled(true);
        kernel.assert_agrees(&counters, "enabling again");
        reference::set_all_enabled(false);
        reference::set_all_enabled(true);
        kernel.assert_agrees(&counters, "stopping and starting");
        let neighbour = started(BRANCHES, ME);
        kernel.assert_agrees(&counters, "a neighbour's start");
        drop(neighbour);
        kernel.assert_agrees(&counters, "a neighbour's end");
        std::thread::scope(|scope| _ = scope.spawn(|| kernel.read()));
        kernel.assert_agrees(&counters, "another thread's read");
    }

    #[needs(Thorough, X86Model)]
    fn a_sampler_takes_every_sample_and_leaves_a_reader_right() {
        const PERIOD: u64 = 100_003;
        os::pin_to_cpu(0);
        let counters = ThreadCounters::open([INSTRUCTIONS, BRANCHES]).unwrap();
        let kernel = Kernel::new();
        let mut sampler = Sampler::open(CYCLES, ME, &Sampling::period(PERIOD)).unwrap();
        sampler.start().unwrap();
        let mut last = counters.read_raw().unwrap();
        while last[0] < 20_000_000 {
            let now = counters.read_raw().unwrap();
            assert!((1..5000).contains(&(now[0] - last[0])), "{last:x?} {now:x?}");
            last = now;
        }
        sampler.stop().unwrap();
        kernel.assert_agrees(&counters, "sampling");
        let cycles = sampler.read().unwrap().value().exact().unwrap();
        assert_eq!(sampler.drain().unwrap().records().count() as u64, cycles / PERIOD);
    }

    /// The kernel zeroes the slots register at each `read(2)` of a group with metrics.
    #[needs(Thorough, X86Model, TopDown)]
    fn top_down_slots_add_up() {
        os::pin_to_cpu(0);
        let pmu = if bareperf_rig::Need::IntelHybrid.is_met() { "cpu_core" } else { "cpu" };
        let names = ["slots", "topdown-retiring", "topdown-bad-spec", "topdown-fe-bound", "topdown-be-bound"];
        for names in [&names[..1], &names] {
            let list = Vec::from_iter(names.iter().map(|name| format!("{pmu}/{name}/u"))).join(",");
            let counters = ThreadCounters::open(&Names::new().list(&list).unwrap()).unwrap();
            for _ in 0..3 {
                let ((), counts) = counters.measure(|| run_instructions(1_000_000)).unwrap();
                assert!((4_000_000..4_020_000).contains(&counts[0]), "{counts:?}");
                assert!(counts.len() == 1 || counts[1..].iter().sum::<u64>().abs_diff(counts[0]) < 40_000, "{counts:?}");
            }
        }
    }
}
