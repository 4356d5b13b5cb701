//! The probes' store, with one site.

use std::sync::Arc;

use bareperf::Tid;

use crate::beside;
use crate::equipment::Equipment;
use crate::store::histogram::BUCKETS;
use crate::store::{
    self, Alone, Arena, Attached, Common, Hit, Keeper, Measurement, OwnSlot, Reading, Shape,
    SiteId, Store,
};
use crate::sync::{AtomicU64, EXITED, TID, model_with};

const PLAIN: Shape = Shape { events: 1, ..Shape::EMPTY };

fn model(test: fn()) {
    model_with(200, 2, test);
}

/// For a model whose second preemption takes minutes. That is left to a thorough run.
fn large_model(test: fn()) {
    model_with(200, if std::env::var_os("BAREPERF_THOROUGH").is_some() { 2 } else { 1 }, test);
}

fn site() -> SiteId {
    SiteId::new(1).unwrap()
}

fn new_store(shape: Shape) -> &'static Store {
    let (common, rows) = store::wiped::<Common, _>(2).unwrap();
    let store = Arena::<false>::new().keep(Store::new(shape, common, rows)).unwrap();
    store.seats.enter_process();
    store
}

fn attach_as(store: &'static Store, keeper: Keeper) -> Attached {
    let lease = store.seats.take(keeper).unwrap();
    lease.equip(|memory| memory.prepare(&store.shape, 0).map(|()| Equipment::new())).unwrap()
}

fn attach(store: &'static Store) -> (Attached, OwnSlot) {
    let thread = attach_as(store, Keeper::Itself);
    (thread, store.slot(thread, site(), Hit::Call).unwrap())
}

fn reading(store: &'static Store, reset: bool) -> Option<Reading> {
    store.reading(site(), reset).inspect(|reading| store.prepare(*reading).unwrap())
}

/// The calls, and the sum of their event.
fn sums(store: &'static Store, reset: bool) -> [u64; 2] {
    let sums = reading(store, reset).map(Reading::scope_sums).unwrap_or_default();
    [sums.measured, sums.measures[1].total]
}

/// All its words follow from its ticks, so a mix of two calls is neither.
fn call(ticks: u64) -> Measurement {
    Measurement { began: ticks, tag: Some(ticks), amounts: [ticks; 2], ..Measurement::new(0) }
}

fn whole_calls(read: impl FnOnce(&mut dyn FnMut(&Measurement))) -> Vec<u64> {
    let mut ticks = Vec::new();
    read(&mut |found| {
        assert_eq!(*found, call(found.ticks()));
        ticks.push(found.ticks());
    });
    ticks
}

/// Runs `report` on another thread, while this one does `work` on its slot.
fn while_reporting<R: 'static>(
    shape: Shape,
    before: fn(Attached, OwnSlot, &Shape),
    work: fn(Attached, OwnSlot, &Shape),
    report: fn(&&'static Store) -> R,
) -> [R; 2] {
    let store = new_store(shape);
    let (thread, slot) = attach(store);
    reading(store, true);
    before(thread, slot, &shape);
    let (during, ()) = beside(&Arc::new(store), report, |_| work(thread, slot, &shape));
    thread.lease().release();
    [during, report(&store)]
}

#[test]
fn each_call_lands_in_exactly_one_report() {
    model(|| {
        let two_calls =
            |_, slot: OwnSlot, _: &Shape| (0..2).for_each(|_| slot.add_whole::<Alone>(1, &[10]));
        let [during, after] =
            while_reporting(PLAIN, |_, _, _| (), two_calls, |store| sums(store, true));
        assert_eq!([during[0] + after[0], during[1] + after[1]], [2, 20]);
    });
}

#[test]
fn two_resets_at_once_share_the_calls() {
    model(|| {
        let store = new_store(PLAIN);
        let (thread, slot) = attach(store);
        slot.add_whole::<Alone>(1, &[10]);
        let (first, second) =
            beside(&Arc::new(store), |store| sums(store, true), |store| sums(store, true));
        assert_eq!([first[0] + second[0], first[1] + second[1]], [1, 10]);
        assert_eq!(sums(store, false), [0, 0]);
        thread.lease().release();
    });
}

#[test]
fn a_report_beside_a_first_hit_sees_a_whole_slot_or_none() {
    model(|| {
        let store = new_store(PLAIN);
        let thread = attach_as(store, Keeper::Itself);
        let first_hit =
            |_: &_| store.slot(thread, site(), Hit::Call).unwrap().add_whole::<Alone>(1, &[10]);
        let (during, ()) = beside(&Arc::new(store), |store| sums(store, true), first_hit);
        let after = sums(store, false);
        assert_eq!([during[0] + after[0], during[1] + after[1]], [1, 10]);
        thread.lease().release();
    });
}

#[test]
fn a_reset_loses_neither_a_bucket_nor_an_extreme() {
    model(|| {
        let histogram = |store: &&'static Store| {
            let mut buckets = [0; BUCKETS];
            let extremes = reading(store, true).unwrap().histogram(0, &mut buckets);
            let filled =
                || (0..).zip(buckets).filter(|(_, calls)| *calls != 0).map(|(value, _)| value);
            assert!(filled().all(|value| {
                extremes.is_some_and(|[least, greatest]| (least..=greatest).contains(&value))
            }));
            (Vec::from_iter(filled()), extremes)
        };
        let shape = Shape { has_histograms: true, ..Shape::EMPTY };
        let before = |_, slot: OwnSlot, _: &Shape| slot.add_to_histograms::<Alone>(5, &[]);
        let work = |_, slot: OwnSlot, _: &Shape| slot.add_to_histograms::<Alone>(9, &[]);
        let [(during, _), (after, extremes)] = while_reporting(shape, before, work, histogram);
        assert_eq!([during, after].concat(), [5, 9]);
        assert!(matches!(extremes, None | Some([9, 9])));
    });
}

#[test]
fn a_slow_call_lands_whole_in_exactly_one_report() {
    fn offer(slot: OwnSlot, ticks: u64, shape: &Shape) {
        if slot.slowest.is_contender(ticks) {
            slot.slowest.offer(&call(ticks), shape, store::Ranking::Time);
        }
    }
    large_model(|| {
        let before =
            |_, slot, shape: &Shape| [3, 4].into_iter().for_each(|ticks| offer(slot, ticks, shape));
        let slowest = |store: &&'static Store| {
            whole_calls(|visit| reading(store, true).unwrap().slowest(store::Ranking::Time, visit))
        };
        let shape = Shape { slowest: 1, ..PLAIN };
        let mut found =
            while_reporting(shape, before, |_, slot, shape| offer(slot, 9, shape), slowest)
                .concat();
        found.sort();
        assert!(found == [4, 9] || found == [3, 4, 9], "{found:?}");
    });
}

#[test]
fn each_slice_is_read_whole_or_counted_as_lost() {
    large_model(|| {
        let slices = |store: &&'static Store| {
            let mut lost = 0;
            let kept = whole_calls(|visit| lost = store.read_timelines(true, visit));
            kept.len() as u64 + lost
        };
        let before =
            |thread: Attached, _, shape: &Shape| thread.memory().timeline.push(&call(1), shape);
        let work =
            |thread: Attached, _, shape: &Shape| thread.memory().timeline.push(&call(2), shape);
        let [during, after] = while_reporting(Shape { timeline: 1, ..PLAIN }, before, work, slices);
        assert_eq!(during + after, 2);
    });
}

#[test]
fn a_seat_has_one_thread_at_a_time_and_keeps_its_totals() {
    fn visit(store: &&'static Store) {
        let (thread, slot) = attach(store);
        thread.equipment().read();
        slot.add_whole::<Alone>(1, &[10]);
        thread.lease().release();
        assert!(thread.lease().attached().is_none() && !thread.lease().needs_equipment());
    }
    model_with(200, 1, || {
        let store = new_store(PLAIN);
        visit(&store);
        beside(&Arc::new(store), visit, visit);
        assert_eq!(sums(store, false), [3, 30]);
    });
}

#[test]
fn the_seat_of_a_thread_that_has_exited_is_released_once() {
    model_with(200, 1, || {
        let store = new_store(PLAIN);
        TID.set(7);
        let left_behind = attach_as(store, Keeper::Anyone);
        TID.set(8);
        EXITED.set(vec![Tid::new(7)]);
        let visit = |store: &&'static Store| attach_as(store, Keeper::Anyone).lease().release();
        beside(&Arc::new(store), visit, visit);
        assert!(left_behind.lease().attached().is_none());
    });
}

#[test]
fn an_arena_gives_no_memory_twice() {
    model(|| {
        let take = |arena: &Arena<true>| {
            [(); 2].map(|()| std::ptr::from_ref(arena.zeros::<AtomicU64>().unwrap()).addr())
        };
        let (theirs, ours) = beside(&Arc::new(Arena::<true>::new()), take, take);
        assert_eq!(std::collections::BTreeSet::from_iter([theirs, ours].concat()).len(), 4);
    });
}
