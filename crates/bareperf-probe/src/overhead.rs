//! Measuring the probes themselves, with an empty scope inside another.

use core::sync::atomic::Ordering::Relaxed;

use crate::registry::{EMPTY_SCOPE, SCOPE_AROUND_IT};
use crate::scope::{Scope, slot_of};
use crate::setup::is_running;
use crate::store::{Attached, MAX_MEASURES, OwnSlot};
use crate::{Cost, RecorderRef};

/// The least of these is the figure, since whatever disturbs a round only adds to it.
const ROUNDS: usize = 32;
/// A figure that is too high does more harm when it is subtracted.
const ROUNDS_TO_SUBTRACT: usize = 256;

/// What measuring costs, from [`Report::overhead`](crate::Report::overhead).
///
/// It is the least that an empty `scope!` took on the first thread that attached with each event. A
/// region takes some more, and so does a scope whose memory is not in the cache.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Overhead {
    /// What an empty scope counts for itself. Each call's figures include this once.
    pub own: Cost,
    /// What an empty scope adds to each of the scopes around it.
    pub nested: Cost,
    /// Whether both have been [subtracted](crate::Options::subtract_overhead) from every call.
    pub is_subtracted: bool,
}

/// Measures on a thread that has just attached, unless nothing needs the figures.
pub(crate) fn measure(thread: Attached) -> Option<()> {
    let equipment = thread.equipment();
    let shared = equipment.shared;
    let measures = shared.store.shape.measures();
    let is_news = |measure: usize| {
        let is_open = measure
            .checked_sub(1)
            .is_none_or(|event| equipment.events().unavailable(event).is_none());
        is_open && shared.findings.overhead(measure).is_none()
    };
    if !shared.store.shape.subtracts_overhead && !(0..measures).any(is_news) {
        return None;
    }
    let memory = thread.memory();
    for word in memory.own_overhead.iter().chain(&memory.nested_overhead) {
        word.store(0, Relaxed);
    }
    let inner = slot_of(thread, &EMPTY_SCOPE)?;
    let outer = slot_of(thread, &SCOPE_AROUND_IT)?;
    let mut least = [[None; MAX_MEASURES]; 2];
    for _ in 0..if shared.store.shape.subtracts_overhead { ROUNDS_TO_SUBTRACT } else { ROUNDS } {
        let before = [inner, outer].map(progress);
        one_scope_in_another(RecorderRef::new(thread.lease()));
        for ((least, before), after) in
            least.iter_mut().zip(before).zip([inner, outer].map(progress))
        {
            keep_the_least(least, before, after);
        }
    }
    // After a shut-down the scopes measured nothing.
    let [inner, outer] = is_running().then_some(least)?;
    let words = memory.own_overhead.iter().zip(&memory.nested_overhead);
    for (measure, (least, words)) in inner.into_iter().zip(outer).zip(words).enumerate() {
        if let (Some(own), Some(around)) = least {
            let nested = around.saturating_sub(own);
            shared.findings.note_overhead(measure, [own, nested]);
            words.0.store(own, Relaxed);
            words.1.store(nested, Relaxed);
        }
    }
    Some(())
}

/// Each measure's sum, and the calls that it missed.
type Progress = [Option<[u64; 2]>; MAX_MEASURES];

fn progress(slot: OwnSlot) -> Progress {
    core::array::from_fn(|measure| slot.progress(measure))
}

fn keep_the_least(least: &mut [Option<u64>], before: Progress, after: Progress) {
    for (least, both) in least.iter_mut().zip(before.into_iter().zip(after)) {
        if let (Some([sum_before, missed_before]), Some([sum, missed])) = both
            && missed == missed_before
        {
            let amount = sum.wrapping_sub(sum_before);
            *least = Some(least.map_or(amount, |least| least.min(amount)));
        }
    }
}

#[inline(never)]
fn one_scope_in_another(recorder: RecorderRef) {
    let _outer = Scope::enter(&SCOPE_AROUND_IT, None, false, || Some(recorder));
    let _inner = Scope::enter(&EMPTY_SCOPE, None, false, || Some(recorder));
}
