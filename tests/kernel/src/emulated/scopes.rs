//! A scope, interrupted at every instruction by a reschedule, a wrap or a signal handler's scopes.

use std::cell::Cell;

use bareperf_probe::{Options, Probes, Recorder, RecorderRef, Report, ScopeTotals, region, scope};
use bareperf_rig::emulator::{
    Config, Exploration, Moment, explore, explore_singly, install, machine,
};
use bareperf_rig::tests;

use super::*;

/// Unlike any work of the interruptions' own, so that it shows in a sum.
const HANDLER_WORK: u64 = 3;

thread_local! {
    /// How much each event counts for a tick of work.
    static PER_TICK: Cell<[u64; 2]> = const { Cell::new([0; 2]) };
    static HANDLERS: Cell<u64> = const { Cell::new(0) };
}

type Probe = fn(RecorderRef);

#[inline(never)]
fn empty_scope(recorder: RecorderRef) {
    scope!(in recorder, "explored");
}

#[inline(never)]
fn empty_region(recorder: RecorderRef) {
    region!(in recorder, "explored region").end();
}

fn handlers_own_work(recorder: RecorderRef) {
    scope!(in recorder, "in the handler");
    machine(|machine| machine.work(HANDLER_WORK));
}

/// The explorer calls this as the signal handler too. It tells whether it was that.
fn hit((recorder, probe): &(RecorderRef, Probe)) -> bool {
    let is_handler = bareperf_rig::emulator::is_interrupting();
    if is_handler {
        HANDLERS.set(HANDLERS.get() + 1);
        probe(*recorder);
        handlers_own_work(*recorder);
    } else {
        probe(*recorder);
    }
    is_handler
}

/// Whether a count is what some stretch of the schedule really had, with up to this many handlers' work.
fn is_a_true_difference(counted: u64, event: usize, moments: &[Moment], handlers: u64) -> bool {
    let handlers = (0..=handlers).map(|handlers| handlers * HANDLER_WORK * PER_TICK.get()[event]);
    let ends = Vec::from_iter(
        moments.iter().flat_map(|moment| handlers.clone().map(|more| moment.counts[event] + more)),
    );
    ends.iter().any(|begin| ends.contains(&begin.wrapping_add(counted))) && counted < 1 << 60
}

fn is_right(totals: &ScopeTotals, handler: &ScopeTotals, moments: &[Moment]) -> bool {
    let counts_are_true = (0..TWO.len()).all(|event| {
        let Some(counted) = totals.events()[event].exact() else { return false };
        let per_tick = PER_TICK.get()[event];
        let in_histogram = totals.event_histogram(event).is_none_or(|histogram| {
            (histogram.count(), histogram.max()) == (totals.calls - totals.recursive_calls, counted)
        });
        let own_has_no_handler = totals.self_cost().is_none_or(|own| {
            own.events()[event]
                .exact()
                .is_some_and(|own| is_a_true_difference(own, event, moments, 0))
        });
        let handler_has_its_work = handler.events()[event].exact().unwrap_or(0)
            == HANDLERS.get() * HANDLER_WORK * per_tick;
        is_a_true_difference(counted, event, moments, HANDLERS.get())
            && in_histogram
            && own_has_no_handler
            && handler_has_its_work
    });
    let calls = [
        totals.calls,
        handler.calls,
        totals.unfinished,
        totals.out_of_order + handler.out_of_order,
    ];
    counts_are_true && calls == [1 + HANDLERS.get(), HANDLERS.get(), 0, 0]
}

fn explored(options: Options<'_>, name: &str, probe: Probe, pairs: bool) {
    // With the clock emulated too, a schedule takes the same path each time.
    install(Config { clock: true, ..Config::default() });
    options.events(&TWO).set_up().unwrap();
    let recorder = Recorder::attach().unwrap();
    let [before, after] =
        [0, 1].map(|ticks| machine(|machine| (machine.work(ticks), machine.now()).1));
    PER_TICK.set([0, 1].map(|event| after.counts[event] - before.counts[event]));
    let open = || {
        // The first hits make the slots and the frames.
        drop([(); 4].map(|()| region!(in recorder.handle(), "spare frames")));
        probe(recorder.handle());
        handlers_own_work(recorder.handle());
        Report::take_and_reset().unwrap();
        (recorder.handle(), probe)
    };
    let judge = |is_handler: &bool, moments: &[Moment]| {
        *is_handler || {
            let report = Report::take_and_reset().unwrap();
            let is_right = is_right(
                report.scope(name).unwrap(),
                report.scope("in the handler").unwrap(),
                moments,
            );
            HANDLERS.set(0);
            is_right && report.lost_from_timeline() == 0
        }
    };
    let Exploration { instructions, schedules, wrong } =
        if pairs { explore(false, open, hit, judge) } else { explore_singly(open, hit, judge) };
    assert!(wrong.is_empty(), "{} of {schedules} wrong, such as {:?}", wrong.len(), wrong[0]);
    assert!(instructions > 90 && schedules > 3 * instructions, "{instructions} {schedules}");
}

const EVERYTHING: Options<'_> = Probes::options().histograms().self_cost().slowest(2).timeline(16);

tests! {
    #[needs(RdpmcTraps, Optimised)]
    fn a_plain_scope() {
        explored(Probes::options(), "explored", empty_scope, false);
    }

    #[needs(Thorough, RdpmcTraps, Optimised)]
    fn a_plain_scope_with_every_pair() {
        explored(Probes::options(), "explored", empty_scope, true);
    }

    #[needs(RdpmcTraps, Optimised)]
    fn a_scope_with_histograms() {
        explored(Probes::options().histograms(), "explored", empty_scope, false);
    }

    #[needs(RdpmcTraps, Optimised)]
    fn a_scope_with_every_option() {
        explored(EVERYTHING, "explored", empty_scope, false);
    }

    #[needs(RdpmcTraps, Optimised)]
    fn a_region_with_every_option() {
        explored(EVERYTHING, "explored region", empty_region, false);
    }
}
