//! Each thread's last few entries.

use std::thread;

use bareperf::{Tid, current_tid};
use bareperf_probe::{Entry, History, ProbeError, now};

fn contents<const T: usize, const D: usize>(history: &History<T, D>) -> Vec<(u32, String, u64)> {
    let joined = |entries: &[Entry]| entries.iter().map(Entry::text).collect::<String>();
    history
        .threads()
        .map(|lane| (lane.thread.get(), joined(lane.entries()), lane.missing))
        .collect()
}

#[test]
fn the_latest_entry_has_its_thread_and_time() {
    let (history, before) = (History::<1>::new(), now());
    history.record("a").and(history.record("b")).unwrap();
    assert_eq!(contents(&history), [(current_tid().get(), "b".into(), 1)]);
    assert!((before..=now()).contains(&history.threads().next().unwrap().entries()[0].time));
}

#[test]
fn each_thread_keeps_its_last_few_until_it_is_forgotten() {
    let history = History::<2, 3>::new();
    (1..=5).for_each(|step| history.record_for(Tid::new(7), step).unwrap());
    history.record_for(Tid::new(8), "x").unwrap();
    assert!(matches!(
        history.record_for(Tid::new(9), "y"),
        Err(ProbeError::Full { capacity: 2, .. })
    ));
    assert_eq!(contents(&history), [(7, "345".into(), 2), (8, "x".into(), 0)]);
    history.forget(Tid::new(7));
    history.record_for(Tid::new(9), "z").unwrap();
    assert_eq!(contents(&history), [(9, "z".into(), 0), (8, "x".into(), 0)]);
    assert_eq!(history.refused(), 1);
}

#[test]
fn long_text_is_cut_between_characters_and_marked() {
    let (history, fits) = (History::<1, 2>::new(), "x".repeat(Entry::MAX_TEXT));
    history.record(&fits).and(history.record(format_args!("{}éy", &fits[1..]))).unwrap();
    let lane = history.threads().next().unwrap();
    assert!(
        lane.entries()
            .iter()
            .map(|entry| (entry.text(), entry.is_cut))
            .eq([(&*fits, false), (&fits[1..], true)])
    );
    assert!(lane.entries()[1].to_string().ends_with("x…"));
}

#[test]
fn no_reader_sees_a_torn_entry_even_with_several_writers() {
    let history = History::<1, 2>::new();
    let write = |letters: [&str; 2]| {
        let texts = letters.map(|letter| letter.repeat(Entry::MAX_TEXT));
        texts
            .iter()
            .cycle()
            .take(100_000)
            .for_each(|text| history.record_for(Tid::new(1), text).unwrap());
    };
    thread::scope(|threads| {
        let writers = [["a", "b"], ["c", "d"]].map(|letters| threads.spawn(move || write(letters)));
        while !writers.iter().all(|writer| writer.is_finished()) {
            for entry in history.threads().flat_map(|lane| lane.entries().to_vec()) {
                assert_eq!(entry.text(), entry.text()[..1].repeat(Entry::MAX_TEXT));
            }
        }
    });
    let lane = history.threads().next().unwrap();
    assert_eq!(lane.missing + lane.entries().len() as u64, 200_000);
}
