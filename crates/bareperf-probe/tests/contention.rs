//! Eight threads make a million calls each, while snapshots reset the totals.

use std::thread;

use bareperf_probe::{Report, Tallies, attach_thread, branch, scope, set_up};

/// The sum of what `take` returned as the threads ran, and once more after.
fn summed<const N: usize>(call: impl Fn() + Sync, take: impl Fn() -> [u64; N]) -> [u64; N] {
    let mut sums = [0; N];
    let mut add = || sums.iter_mut().zip(take()).for_each(|(sum, part)| *sum += part);
    thread::scope(|threads| {
        let workers = [(); 8].map(|()| {
            threads.spawn(|| {
                attach_thread().unwrap();
                (0..1_000_000).for_each(|_| call());
            })
        });
        while !workers.iter().all(|worker| worker.is_finished()) {
            add();
        }
    });
    add();
    sums
}

#[test]
fn nothing_is_lost_or_counted_twice() {
    let tallies = Tallies::<1>::new();
    let tally = tallies.create("calls").unwrap();
    set_up(&[]).unwrap();
    let call = || {
        scope!();
        branch!(true);
        tally.increment();
    };
    let figures = |report: Report, increments| {
        [report.scopes()[0].calls, report.branches()[0].taken, increments]
    };
    let take_and_reset = || {
        figures(
            Report::take_and_reset().unwrap(),
            tallies.snapshot_and_reset().next().unwrap().increments,
        )
    };

    summed(call, || [Report::take().unwrap().scopes()[0].calls]);
    assert_eq!(take_and_reset(), [8_000_000; 3]);
    assert_eq!(summed(call, take_and_reset), [8_000_000; 3]);
    let last = tallies.snapshot().next().unwrap();
    assert_eq!((last.level, last.peak), (16_000_000, 16_000_000));
}
