//! The shipped source of the lock-free structures, compiled against loom's atomics.

#![cfg(feature = "enabled")]
#![allow(dead_code, reason = "the modules come whole")]

#[path = "../../src/entry_cell.rs"]
mod entry_cell;
#[path = "../../src/error.rs"]
mod error;
#[path = "../../src/gate.rs"]
mod gate;
#[path = "../../src/history.rs"]
mod history;
#[path = "../../src/sums.rs"]
mod sums;
mod sync;
#[path = "../../src/tallies.rs"]
mod tallies;
#[path = "../../src/tally.rs"]
mod tally;
#[path = "../../src/text.rs"]
mod text;

mod clock {
    /// Every run of a model must be the same.
    pub fn now_ns() -> u64 {
        1
    }
}

use std::sync::Arc;

use bareperf::Tid;
use entry_cell::Entry;
use error::ProbeError;
use history::History;
use sums::{Sums, add_alone};
use sync::model;
use tallies::Tallies;
use tally::{Tally, TallySnapshot};

const MAX_EVENTS: usize = 1;
const THREAD: Tid = Tid::new(7);
/// Both words differ, so a mix of the two is neither.
const TEXTS: [&str; 2] = ["aaaaaaaaAAAA", "bbbbbbbbBBBB"];

fn beside<T: 'static, A: 'static, B>(
    shared: &Arc<T>,
    there: fn(&T) -> A,
    here: impl FnOnce(&T) -> B,
) -> (A, B) {
    let copy = Arc::clone(shared);
    let thread = loom::thread::spawn(move || there(&copy));
    let ours = here(shared);
    (thread.join().unwrap(), ours)
}

fn texts(history: &History<1>) -> Vec<String> {
    history
        .threads()
        .flat_map(|thread| thread.entries().to_vec())
        .map(|entry| entry.text().into())
        .collect()
}

#[test]
fn no_reader_of_a_history_sees_a_torn_entry() {
    model(|| {
        let history = Arc::new(History::<1>::new());
        history.record_for(THREAD, TEXTS[0]).unwrap();
        let (_, seen) = beside(&history, |history| history.record_for(THREAD, TEXTS[1]), texts);
        assert!(seen.iter().all(|text| TEXTS.contains(&text.as_str())), "{seen:?}");
        assert_eq!(texts(&history), [TEXTS[1]]);
    });
}

#[test]
fn of_two_writes_that_overlap_one_is_kept_and_one_counted_as_missing() {
    model(|| {
        let history = Arc::new(History::<1>::new());
        let results = beside(
            &history,
            |history| history.record_for(THREAD, TEXTS[0]),
            |history| history.record_for(THREAD, TEXTS[1]),
        );
        assert_eq!(results, (Ok(()), Ok(())));
        assert!(matches!(&texts(&history)[..], [text] if TEXTS.contains(&text.as_str())));
        assert_eq!(history.threads().next().unwrap().missing, 1);
    });
}

#[test]
fn two_names_with_one_start_race_for_a_place() {
    model(|| {
        let tallies = Arc::new(Tallies::<2>::new());
        beside(
            &tallies,
            |all| all.create("the same, 1").unwrap().add(1),
            |all| all.create("the same, 2").unwrap().add(2),
        );
        let mut found =
            Vec::from_iter(tallies.snapshot().map(|tally| (tally.name().to_owned(), tally.level)));
        found.sort();
        assert_eq!(found, [("the same, 1".into(), 1), ("the same, 2".into(), 2)]);
    });
}

#[test]
fn one_name_is_added_once() {
    model(|| {
        let add = |all: &Tallies<2>| all.create("the same name").is_ok();
        let tallies = Arc::new(Tallies::new());
        let (first, second) = beside(&tallies, add, add);
        assert!(first != second && tallies.snapshot().count() == 1);
    });
}

#[test]
fn a_reset_of_a_tally_loses_nothing() {
    model(|| {
        let tallies = Arc::new(Tallies::<1>::new());
        tallies.create("tally").unwrap();
        let change = |all: &Tallies<1>| {
            all.get_or_create("tally").map(|tally| (tally.add(5), tally.decrement())).is_ok()
        };
        let (_, first) = beside(&tallies, change, |all| all.snapshot_and_reset().next().unwrap());
        let second = tallies.snapshot().next().unwrap();
        assert_eq!(
            (
                first.increments + second.increments,
                first.decrements + second.decrements,
                second.level
            ),
            (5, 1, 4)
        );
    });
}

#[test]
fn each_call_of_a_scope_lands_in_exactly_one_report() {
    type Site = [Sums<sync::AtomicU64>; 2];
    fn report([baseline, thread]: &Site, reset: bool) -> [u64; 2] {
        let gain = baseline.gain_of([thread].into_iter(), reset);
        [gain.whole_calls, gain.events[0]]
    }
    fn call([_, thread]: &Site) {
        add_alone(&thread.events[0], 10);
        add_alone(&thread.whole_calls, 1);
    }
    model(|| {
        let site = Arc::new(Site::default());
        let (_, during) = beside(&site, |site| (call(site), call(site)), |site| report(site, true));
        let after = report(&site, false);
        assert_eq!([during[0] + after[0], during[1] + after[1]], [2, 20]);
    });
    model(|| {
        let site = Arc::new(Site::default());
        let (first, second) =
            beside(&site, |site| (call(site), report(site, true)).1, |site| report(site, true));
        assert_eq!([first[0] + second[0], first[1] + second[1]], [1, 10]);
        assert_eq!(report(&site, false), [0, 0]);
    });
}
