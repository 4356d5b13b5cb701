//! Closures that take turns, and the PMU's self-test.

use std::cell::RefCell;
use std::hint::black_box;

use bareperf::*;
use bareperf_rig::workload::*;
use bareperf_rig::{Need, os, tests};

use crate::support::*;

tests! {
    fn each_event_gets_its_own_ratio_and_a_pause_is_left_out() {
        let counters = ThreadCounters::open([Event::PAGE_FAULTS.user(), Event::MAJOR_FAULTS.user()]).unwrap();
        let with_set_up = |iteration: &mut Iteration<'_, Fixed<2>>| {
            iteration.pause();
            touch_pages(70);
            iteration.resume();
            touch_pages(51);
        };
        let [faults, major] = counters.compare(9, |_| touch_pages(50), with_set_up).unwrap();
        assert_eq!((faults.ratio, faults.to_string()), (1.02, "+2.00%".into()));
        assert_eq!((major.is_different(), major.to_string()), (false, "no difference found".into()));
    }

    fn several_take_turns_in_every_order() {
        let counters = ThreadCounters::open(&[Event::PAGE_FAULTS.user()][..]).unwrap();
        let turns = RefCell::new(Vec::with_capacity(1000));
        let turn = |pages: u64| (turns.borrow_mut().push(pages), touch_pages(pages)).1;
        let [half, double] = counters.compare_many(150, &mut |_| turn(4), [&mut |_| turn(2), &mut |_| turn(8)]).unwrap();
        assert_eq!([half[0].ratio, double[0].ratio], [0.5, 2.0]);
        let turns = turns.take();
        let orders = std::collections::BTreeSet::from_iter(turns.chunks(3));
        assert_eq!((turns.len(), orders.len()), (3 * 151, 6));
    }

    fn too_few_or_too_many_rounds_are_refused_and_so_is_a_forked_child() {
        let counters = ThreadCounters::open([Event::TASK_CLOCK]).unwrap();
        for rounds in [0, 5, 1_000_001, usize::MAX] {
            assert_error(counters.compare(rounds, |_| panic!("it ran"), |_| ()), ErrorKind::InvalidInput, "from 6 to 1,000,000");
        }
        os::in_child(|| _ = assert_error(counters.compare(6, |_| (), |_| ()), ErrorKind::Forked, "parent process"));
    }

    #[needs(ExactCounts, UserReads)]
    fn one_percent_more_instructions_is_found() {
        let counters = ThreadCounters::open([Event::INSTRUCTIONS.user()]).unwrap();
        let [more] = counters.compare(9, |_| run_instructions(100_000), |_| run_instructions(101_000)).unwrap();
        assert!(more.is_different() && (more.ratio - 1.01).abs() < 0.0001, "{more}");
    }

    /// Chance alone gives 15 of 300, and over 30 once in 7,000 runs.
    #[needs(Thorough, Optimised, RealCpu)]
    fn closures_that_are_alike_are_rarely_found_to_differ() {
        let counters = ThreadCounters::open([Event::TASK_CLOCK]).unwrap();
        let data = Vec::from_iter(0..2000u64);
        let work = |_: &mut Iteration<'_, Fixed<1>>| black_box(&data).iter().map(|n| black_box(n) * 3).sum::<u64>();
        let differing = (0..300).filter(|_| counters.compare(100, work, work).unwrap()[0].is_different()).count();
        assert!(differing <= 30, "{differing} of 300");
    }

    #[needs(Instructions)]
    fn a_sound_pmu_passes_the_self_test() {
        let before = os::open_fds();
        let test = SelfTest::run().unwrap();
        assert!(test.counts_are_right() && test.to_string().starts_with("counts are right"), "{test}");
        if Need::ExactCounts.is_met() {
            assert_eq!((test.faults(), test.interrupt_event()), (&[][..], None), "{test}");
        }
        assert_eq!(os::open_fds(), before);
    }

    #[needs(NoPmu)]
    fn with_no_pmu_the_self_test_says_so() {
        assert_error(SelfTest::run(), ErrorKind::NotSupported, "no PMU");
    }
}
