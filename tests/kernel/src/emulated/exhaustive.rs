//! Every read, interrupted at every instruction and every pair of instructions.

use bareperf::*;
use bareperf_rig::emulator::{Config, Cores, Exploration, Moment, explore, install, machine};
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
    // There are nine kinds of pair. A read that gives up after the first interruption leaves fewer places for the second.
    assert!(outcome.schedules > 3 * outcome.instructions * outcome.instructions, "{outcome:?}");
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

/// Opens counters that have run on both kinds of core. They end on the big one, in the last registers
/// that every core has, so that a move lands a stale read on the edge of what is safe.
fn on_a_hybrid<const N: usize>(
    events: [Event; N],
    width: u16,
) -> impl Fn() -> ThreadCounters<Fixed<N>> {
    install(Config { cores: Cores::IntelHybrid, width, ..Config::default() });
    move || {
        let counters = ThreadCounters::open(events).unwrap();
        for _ in 0..6 {
            machine(|machine| (machine.migrate(), machine.work(5000)));
            counters.read_raw().unwrap();
        }
        machine(|machine| machine.last_register = None);
        while machine(|machine| machine.last_register) != Some(5) {
            machine(|machine| machine.reschedule());
            counters.read_raw().unwrap();
        }
        counters
    }
}

/// The slow path reads the parts in turn, so a sum lies between the truths at the start and the end.
fn lies_between<const N: usize>(counts: &[u64; N], moments: &[Moment]) -> bool {
    let (first, last) = (moments[0], moments[moments.len() - 1]);
    (0..N).all(|event| (first.counts[event]..=last.counts[event]).contains(&counts[event]))
}

/// It may give nothing only if something happened meanwhile.
fn is_true_or_disturbed<T>(
    is_true: impl Fn(&T, &[Moment]) -> bool,
) -> impl Fn(&Option<T>, &[Moment]) -> bool {
    move |read, moments| read.as_ref().map_or(moments.len() > 1, |read| is_true(read, moments))
}

tests! {
    #[needs(RdpmcTraps, Optimised)]
    fn reads_with_nothing_to_fall_back_on() {
        install(Config::default());
        let open = || ThreadCounters::open(TWO).unwrap();
        assert_eq!(open().read_registers().map(|counts| counts.len()), Some(2));
        assert_always_right(explore(false, open, ThreadCounters::read_registers, is_true_or_disturbed(was_true)));
    }

    #[needs(Thorough, RdpmcTraps, Optimised)]
    fn timed_reads_with_nothing_to_fall_back_on() {
        install(Config::default());
        let open = || ThreadCounters::open(ONE).unwrap();
        assert!(open().read_registers_timed().is_some());
        let is_true = |(counts, times): &([u64; 1], Times), moments: &[Moment]| {
            was_true(counts, moments) && times.enabled == times.running && moments.iter().any(|moment| moment.running == times.running)
        };
        assert_always_right(explore(false, open, ThreadCounters::read_registers_timed, is_true_or_disturbed(is_true)));
    }

    #[needs(Thorough, RdpmcTraps, Optimised)]
    fn reads_with_nothing_to_fall_back_on_on_a_hybrid() {
        let open = on_a_hybrid(ONE, 48);
        assert!(open().read_registers().is_some());
        assert_always_right(explore(false, open, ThreadCounters::read_registers, is_true_or_disturbed(lies_between)));
    }

    #[needs(RdpmcTraps, Optimised)]
    fn first_raw_reads() {
        raw_reads(Config::default(), true, ONE);
    }

    #[needs(RdpmcTraps, Optimised)]
    fn raw_reads_of_a_group() {
        raw_reads(Config::default(), false, TWO);
    }

    #[needs(Thorough, RdpmcTraps, Optimised)]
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

    #[needs(RdpmcTraps, Optimised)]
    fn raw_reads_on_a_hybrid() {
        let read = |counters: &ThreadCounters<Fixed<1>>| counters.read_raw().unwrap();
        assert_always_right(explore(false, on_a_hybrid(ONE, 48), read, lies_between));
    }

    #[needs(RdpmcTraps, Optimised)]
    fn raw_reads_of_a_group_on_a_hybrid() {
        let read = |counters: &ThreadCounters<Fixed<2>>| counters.read_raw().unwrap();
        assert_always_right(explore(false, on_a_hybrid(TWO, 48), read, lies_between));
    }

    #[needs(RdpmcTraps, Optimised)]
    fn reads_with_times_on_a_hybrid() {
        let is_right = |[count]: &[Count; 1], moments: &[Moment]| {
            let running = moments[0].running..=moments[moments.len() - 1].running;
            lies_between(&[count.value().exact().unwrap()], moments) && running.contains(&(count.time_running().as_nanos() as u64))
        };
        assert_always_right(explore(false, on_a_hybrid(ONE, 48), |counters| counters.read().unwrap(), is_right));
    }

    #[needs(Thorough, RdpmcTraps, Optimised)]
    fn raw_reads_of_an_unusual_width_on_a_hybrid() {
        let read = |counters: &ThreadCounters<Fixed<1>>| counters.read_raw().unwrap();
        assert_always_right(explore(false, on_a_hybrid(ONE, 40), read, lies_between));
    }
}
