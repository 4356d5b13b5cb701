//! Tallies and their registry.

use std::sync::Barrier;
use std::thread;

use bareperf_probe::{ProbeError, Tallies};

fn figures<const N: usize>(tallies: &Tallies<N>) -> Vec<(u64, u64, i64, i64)> {
    tallies
        .snapshot()
        .map(|tally| (tally.increments, tally.decrements, tally.level, tally.peak))
        .collect()
}

#[test]
fn the_level_survives_a_reset_and_becomes_the_peak() {
    let tallies = Tallies::<2>::new();
    let (up, down) = (tallies.create("up").unwrap(), tallies.create("down").unwrap());
    up.add(5);
    up.subtract(3);
    up.increment();
    down.decrement();
    assert_eq!(figures(&tallies), [(6, 3, 3, 5), (0, 1, -1, 0)]);
    tallies.reset();
    assert_eq!(figures(&tallies), [(0, 0, 3, 3), (0, 0, -1, -1)]);
}

#[test]
fn rates_are_over_the_time_since_creation_or_reset() {
    let tallies = Tallies::<1>::new();
    for is_reset in [false, true] {
        let before = bareperf_probe::now();
        if is_reset {
            tallies.reset();
        }
        let tally = tallies.get_or_create("rate").unwrap();
        let started = bareperf_probe::now();
        tally.add(1000);
        tally.subtract(10);
        thread::sleep(std::time::Duration::from_millis(20));
        let least = bareperf_probe::now() - started;
        let snapshot = tallies.snapshot().next().unwrap();
        assert!((least..=bareperf_probe::now() - before).contains(&snapshot.elapsed));
        let seconds = snapshot.elapsed.as_secs_f64();
        assert_eq!(snapshot.increment_rate(), Some(1000.0 / seconds));
        assert_eq!(snapshot.decrement_rate(), Some(10.0 / seconds));
    }
}

#[test]
fn a_registry_keeps_order_and_refuses_duplicates_bad_names_and_overflow() {
    let (tallies, longest) = (Tallies::<3>::new(), "é".repeat(32));
    let first = tallies.create("zebra crossing").unwrap();
    for name in ["", "a\0b", &format!("{longest}x")] {
        assert_eq!(tallies.create(name).unwrap_err(), ProbeError::BadName);
    }
    tallies.get_or_create(&longest).and(tallies.create("zebra crossings")).unwrap();
    assert_eq!(tallies.create("zebra crossing").unwrap_err(), ProbeError::Duplicate);
    assert!(matches!(tallies.get_or_create("zebra"), Err(ProbeError::Full { capacity: 3, .. })));
    let second = tallies.snapshot().nth(1).unwrap();
    assert!(std::ptr::eq(
        tallies.by_index(1).unwrap(),
        tallies.get_or_create(second.name()).unwrap()
    ));
    assert!(tallies.by_index(3).is_none() && Tallies::<1>::new().by_index(0).is_none());
    assert!(std::ptr::eq(first, tallies.get_or_create("zebra crossing").unwrap()));
    let names: Vec<_> = tallies.snapshot().map(|tally| tally.name().to_owned()).collect();
    assert_eq!(names, ["zebra crossing", &longest, "zebra crossings"]);
}

#[test]
fn threads_that_race_to_add_the_same_names_make_each_once() {
    let names: Vec<_> =
        (0..16).map(|number| format!("a long shared start, and then {number}")).collect();
    for _ in 0..200 {
        let (tallies, barrier) = (Tallies::<16>::new(), Barrier::new(4));
        let add_all = |first: usize| {
            barrier.wait();
            let turns = names.iter().cycle().skip(first).take(names.len());
            turns.filter(|name| tallies.create(name).is_ok()).count()
        };
        let added: usize = thread::scope(|threads| {
            [0, 0, 5, 9]
                .map(|first| threads.spawn(move || add_all(first)))
                .map(|thread| thread.join().unwrap())
                .iter()
                .sum()
        });
        assert_eq!(added, names.len());
        assert!(names.iter().all(|name| tallies.snapshot().any(|tally| tally.name() == name)));
    }
}
