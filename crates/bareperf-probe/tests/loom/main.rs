//! The shipped source of the lock-free structures, compiled against loom's atomics.

#![cfg(feature = "enabled")]
#![allow(dead_code, unused_imports, reason = "the modules come whole")]

#[path = "../../src/entry_cell.rs"]
mod entry_cell;
#[path = "../../src/error.rs"]
mod error;
#[path = "../../src/gate.rs"]
mod gate;
#[path = "../../src/history.rs"]
mod history;
#[path = "../../src/store/mod.rs"]
mod store;
mod store_models;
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

mod registry {
    pub fn site_capacity() -> usize {
        2
    }
}

mod equipment {
    /// Stands for a thread's counters. Loom notices two threads at it, and one that is never dropped.
    #[derive(Debug, Default)]
    pub struct Equipment(loom::cell::UnsafeCell<()>, Option<loom::sync::Arc<()>>);

    impl Equipment {
        pub fn new() -> Self {
            Self(Default::default(), Some(Default::default()))
        }

        pub fn read(&self) {
            self.0.with_mut(|_| ());
        }
    }

    impl Drop for Equipment {
        fn drop(&mut self) {
            self.read();
        }
    }
}

use std::sync::Arc;

use bareperf::Tid;
use entry_cell::Entry;
use error::ProbeError;
use history::History;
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
