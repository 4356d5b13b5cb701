//! Every read, interrupted at every instruction and every pair of instructions.

use bareperf::*;
use bareperf_rig::emulator::{Config, Cores, Exploration, Moment, explore, install};
use bareperf_rig::tests;

use super::*;

#[track_caller]
fn assert_always_right(outcome: Exploration) {
    assert!(
        outcome.wrong.is_empty(),
        "{} of {} wrong, such as {:?}",
        outcome.wrong.len(),
        outcome.schedules,
        outcome.wrong[0]
    );
    assert!(outcome.schedules > 9 * outcome.instructions * outcome.instructions / 2);
}

fn raw_reads<const N: usize>(config: Config, first_reads: bool, events: [Event; N]) {
    install(config);
    let open = || ThreadCounters::open(events).unwrap();
    assert_always_right(explore(
        first_reads,
        open,
        |counters| counters.read_raw().unwrap(),
        was_true,
    ));
}

fn is_true_with_times([count]: &[Count; 1], moments: &[Moment]) -> bool {
    was_true(&[count.raw()], moments)
        && count.time_enabled() == count.time_running()
        && moments
            .iter()
            .any(|moment| u128::from(moment.running) == count.time_running().as_nanos())
}

tests! {
    #[needs(RdpmcTraps, Optimised)]
    fn first_raw_reads() {
        raw_reads(Config::default(), true, ONE);
    }

    #[needs(RdpmcTraps, Optimised)]
    fn raw_reads_of_a_group() {
        raw_reads(Config::default(), false, TWO);
    }

    #[needs(RdpmcTraps, Optimised)]
    fn raw_reads_of_an_unusual_width() {
        raw_reads(Config { width: 40, ..Config::default() }, false, ONE);
    }

    #[needs(RdpmcTraps, Optimised)]
    fn reads_with_times() {
        install(Config::default());
        let open = || ThreadCounters::open(ONE).unwrap();
        assert_always_right(explore(false, open, |counters| counters.read().unwrap(), is_true_with_times));
    }

    #[needs(RdpmcTraps, Optimised)]
    fn fenced_regions() {
        install(Config::default());
        let open = || ThreadCounters::open(ONE).unwrap().fenced();
        let is_a_true_difference = |[counted]: &[u64; 1], moments: &[Moment]| {
            moments.iter().any(|begin| was_true(&[begin.counts[0].wrapping_add(*counted)], moments)) && *counted < 1 << 60
        };
        assert_always_right(explore(false, open, |counters| counters.measure(|| ()).unwrap().1, is_a_true_difference));
    }

    /// The parts are read in turn, so the sum lies between the truths at the start and the end.
    #[needs(RdpmcTraps, Optimised)]
    fn raw_reads_on_a_hybrid() {
        install(Config { cores: Cores::IntelHybrid, ..Config::default() });
        let open = || {
            let counters = ThreadCounters::open(ONE).unwrap();
            for _ in 0..6 {
                bareperf_rig::emulator::machine(|machine| (machine.migrate(), machine.work(5000)));
                counters.read_raw().unwrap();
            }
            // The next register is one that the small core lacks.
            bareperf_rig::emulator::machine(|machine| (0..7).for_each(|_| machine.reschedule()));
            counters
        };
        let is_between = |[count]: &[u64; 1], moments: &[Moment]| {
            (moments[0].counts[0]..=moments[moments.len() - 1].counts[0]).contains(count)
        };
        assert_always_right(explore(false, open, |counters| counters.read_raw().unwrap(), is_between));
    }
}
