//! Criterion, and iterations with no harness.

use std::hint::black_box;
use std::time::Duration;

use bareperf::*;
use bareperf_criterion::EventCount;
use bareperf_rig::workload::*;
use bareperf_rig::{os, tests};
use criterion::Throughput;

/// What Criterion prints. It compares with the last run that had the same `home`.
fn benchmark(home: &tempfile::TempDir, event: &str, work: impl Fn()) -> String {
    let (outcome, output) = os::captured(|| {
        let criterion =
            EventCount::named(event).unwrap().into_criterion().output_directory(home.path());
        let brief = Duration::from_millis(10);
        let mut criterion = criterion
            .sample_size(10)
            .nresamples(1001)
            .warm_up_time(brief)
            .measurement_time(5 * brief)
            .noise_threshold(0.005);
        criterion
            .benchmark_group("group")
            .throughput(Throughput::Elements(50))
            .bench_function("work", |bencher| bencher.iter(&work));
    });
    assert_eq!(outcome, os::Outcome::Exited(0), "{output}");
    output
}

/// The estimate in the middle of `label: [low unit estimate unit high unit]`.
fn estimate(output: &str, label: &str) -> (f64, String) {
    let interval = output.split_once(label).unwrap().1.split(['[', ']']).nth(1).unwrap();
    let words: Vec<&str> = interval.split(' ').collect();
    let middle = &words[words.len() / 3..words.len() / 3 * 2];
    (middle[0].trim_end_matches('%').parse().unwrap(), middle[1..].join(" "))
}

tests! {
    fn criterion_counts_page_faults() {
        let output = benchmark(&tempfile::tempdir().unwrap(), "page-faults:u", || touch_pages(25));
        let ((faults, unit), (rate, per)) = (estimate(&output, "time:"), estimate(&output, "thrpt:"));
        assert!((faults - 25.0).abs() < 0.5 && (rate - 2.0).abs() < 0.05, "{output}");
        assert_eq!((&*unit, &*per), ("page-faults:u", "elem/page-faults:u"));
    }

    #[needs(ExactCounts, UserReads)]
    fn criterion_detects_one_percent_more_instructions() {
        assert_eq!(EventCount::new(Event::INSTRUCTIONS.user()).unwrap().read_path(), ReadPath::UserSpace);
        let home = tempfile::tempdir().unwrap();
        let run = |instructions: u64| benchmark(&home, "instructions:u", || run_instructions(instructions));
        let (first, same, more) = (run(100_000), run(100_000), run(101_000));
        assert!((estimate(&first, "time:").0 - 100.0).abs() < 0.05 && first.contains("K instructions:u"), "{first}");
        assert!(!same.contains("Performance has"), "{same}");
        assert!(more.contains("Performance has regressed") && (estimate(&more, "change:").0 - 1.0).abs() < 0.01, "{more}");
    }

    #[needs(NoPmu)]
    fn criterion_gets_no_event_that_is_unavailable() {
        assert!(EventCount::named("cycles").unwrap_err().to_string().contains("no PMU"));
        assert!(EventCount::named("cycels").unwrap_err().to_string().contains("did you mean"));
    }

    fn criterion_stops_when_the_event_is_not_counted() {
        let measurement = EventCount::new(Event::TASK_CLOCK).unwrap();
        let (outcome, output) = os::captured(|| _ = criterion::measurement::Measurement::start(&measurement));
        assert!(outcome == os::Outcome::Exited(101) && output.contains("parent process"), "{output}");
    }

    fn each_iteration_has_its_own_count_without_its_set_up() {
        struct FaultsOnDrop;
        impl Drop for FaultsOnDrop {
            fn drop(&mut self) {
                touch_pages(1000);
            }
        }
        let counters = ThreadCounters::open(&[Event::PAGE_FAULTS.user()][..]).unwrap();
        let mut pages = 0;
        let runs = counters.iterate(4, |iteration| {
            pages += 100;
            for _ in 0..2 {
                iteration.resume();
                touch_pages(pages / 2);
                iteration.pause();
                iteration.pause();
                touch_pages(300);
            }
            FaultsOnDrop
        });
        let runs: Vec<_> = runs.unwrap().map(|counts| counts.unwrap()[0]).collect();
        assert_eq!(runs.len(), 4);
        runs.into_iter().zip([100, 200, 300, 400]).for_each(|(counted, touched)| assert_faults(counted, touched));
    }

    fn iterations_in_a_forked_child_are_errors() {
        let counters = ThreadCounters::open([Event::TASK_CLOCK]).unwrap();
        let mut runs = counters.iterate(1, |_| ()).unwrap();
        os::in_child(|| assert_eq!(runs.next().unwrap().unwrap_err().kind(), ErrorKind::Forked));
    }

    #[needs(ExactCounts, UserReads)]
    fn iterations_leave_out_the_cost_of_measuring() {
        let counters = ThreadCounters::open([Event::INSTRUCTIONS.user()]).unwrap();
        fn least(runs: Result<impl Iterator<Item = Result<[u64; 1], Error>>, Error>) -> u64 {
            runs.unwrap().map(|counts| counts.unwrap()[0]).min().unwrap()
        }
        assert_eq!(least(counters.iterate(3, |_| ())), 0);
        let alone = least(counters.iterate(3, |_| run_instructions(1000)));
        assert!(alone.abs_diff(1000) <= 2, "{alone}");
        let with_set_up = least(counters.iterate(3, |iteration| {
            for _ in 0..3 {
                iteration.pause();
                run_instructions(black_box(50_000));
                iteration.resume();
                run_instructions(1000);
            }
        }));
        assert!(with_set_up.abs_diff(3000) < 30, "{with_set_up}");
    }
}
