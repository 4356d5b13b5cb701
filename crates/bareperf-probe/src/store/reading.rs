//! Merging a site's slots for a report, while their threads go on.
//!
//! A reset of the sums only raises a baseline, so whatever it does not see is left for the next
//! report. The extremes cannot be subtracted, so a reset takes them out.

use core::slice;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use super::histogram::{self, BUCKETS};
use super::slot::LANE_WORDS;
use super::{MAX_MEASURES, Measurement, Ranking, Shape, SiteId, SiteRow, Slot, Store};
use crate::sync::{AtomicU64, fence};

/// A site's sums since the last reset.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sums {
    pub(crate) measured: u64,
    pub(crate) recursive: u64,
    pub(crate) skipped: u64,
    pub(crate) unattached: u64,
    pub(crate) bytes: u64,
    pub(crate) out_of_order: u64,
    pub(crate) unsure: u64,
    /// How many calls are open now. No reset changes it.
    pub(crate) unfinished: u64,
    pub(crate) lacks_overhead: bool,
    pub(crate) held_across_await: u64,
    pub(crate) cancelled: u64,
    pub(crate) polls: u64,
    /// In ticks, as is the next.
    pub(crate) waiting: u64,
    pub(crate) longest_poll: u64,
    pub(crate) taken: u64,
    pub(crate) not_taken: u64,
    pub(crate) measures: [MeasureSums; MAX_MEASURES],
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct MeasureSums {
    pub(crate) total: u64,
    pub(crate) own: u64,
    /// The measured calls in which it was counted, and those in which it was not.
    pub(crate) counted: u64,
    pub(crate) missed: u64,
    /// Those of the counted calls in which it was estimated.
    pub(crate) scaled: u64,
    /// The calls of which an unknown part is missing.
    pub(crate) partial: u64,
}

impl MeasureSums {
    /// The calls that are taken to be like the counted ones.
    pub(crate) fn unmeasured(&self, sums: &Sums) -> u64 {
        sums.skipped.saturating_add(if self.partial == 0 { self.missed } else { 0 })
    }

    /// Whether its total must be worked out from a part of the calls, or of their time.
    pub(crate) fn is_estimated(&self, sums: &Sums) -> bool {
        self.unmeasured(sums) != 0 || self.scaled != 0
    }
}

/// One report's look at one site that has been hit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading {
    shape: &'static Shape,
    row: &'static SiteRow,
    reset: bool,
}

impl Store {
    /// `None` if the site has never been hit. It changes no figure yet.
    pub(crate) fn reading(&'static self, site: SiteId, reset: bool) -> Option<Reading> {
        let row = self.rows.get(site.index())?;
        let unattached = [&row.unattached, &row.unattached_taken, &row.unattached_not_taken];
        let is_hit = row.newest_slot.get().is_some()
            || unattached.iter().any(|count| count.load(Relaxed) != 0);
        is_hit.then_some(Reading { shape: &self.shape, row, reset })
    }

    /// Makes room for a reset, so that it cannot fail later. `None` if there is no memory.
    pub(crate) fn prepare(&self, reading: Reading) -> Option<()> {
        if reading.reset && reading.row.baseline.get().is_none() {
            reading.row.baseline.replace(None, Slot::new(&self.common.arena, &self.shape)?);
        }
        Some(())
    }
}

impl Reading {
    fn slots(self) -> impl Iterator<Item = &'static Slot> {
        self.row.newest_slot.iter(|slot| &slot.older)
    }

    /// What one part of the slots has gained since the baseline, which a reset then raises.
    fn gain(self, gains: &mut [u64], part: &dyn Fn(&'static Slot) -> &'static [AtomicU64]) {
        let baseline = self.row.baseline.get().map_or(&[][..], part);
        gains.fill(0);
        if !self.reset {
            // The baseline is read first, so that the slots are at least as new as it is.
            for (gain, base) in gains.iter_mut().zip(baseline) {
                *gain = base.load(Acquire).wrapping_neg();
            }
        }
        for slot in self.slots() {
            for (gain, sum) in gains.iter_mut().zip(part(slot)) {
                *gain = gain.wrapping_add(sum.load(Relaxed));
            }
        }
        if self.reset {
            // Leaving zeros alone keeps most of a baseline's histograms out of memory.
            for (gain, base) in gains.iter_mut().zip(baseline).filter(|(gain, _)| **gain != 0) {
                *gain = gain.saturating_sub(base.fetch_max(*gain, AcqRel));
            }
        }
    }

    fn gain_of(self, sum: fn(&Slot) -> &AtomicU64) -> u64 {
        let mut gain = 0;
        self.gain(slice::from_mut(&mut gain), &|slot| slice::from_ref(sum(slot)));
        gain
    }

    /// For a word that every writer changes atomically, or for an extreme.
    fn take_leaving(self, word: &AtomicU64, none: u64) -> u64 {
        let value = word.load(Relaxed);
        if self.reset && value != none { word.swap(none, Relaxed) } else { value }
    }

    fn take(self, word: &AtomicU64) -> u64 {
        self.take_leaving(word, 0)
    }

    pub(crate) fn branch_sums(self) -> Sums {
        let taken = self.take(&self.row.unattached_taken);
        let not_taken = self.take(&self.row.unattached_not_taken);
        Sums {
            taken: self.gain_of(|slot| &slot.taken).wrapping_add(taken),
            not_taken: self.gain_of(|slot| &slot.not_taken).wrapping_add(not_taken),
            unattached: taken.wrapping_add(not_taken),
            ..Sums::default()
        }
    }

    pub(crate) fn scope_sums(self) -> Sums {
        let whole_calls = self.gain_of(|slot| &slot.whole_calls);
        let mut sums = Sums {
            measured: whole_calls.wrapping_add(self.gain_of(|slot| &slot.other_calls)),
            recursive: self.gain_of(|slot| &slot.recursive_calls),
            skipped: self.gain_of(|slot| &slot.sampling[0]),
            unattached: self.take(&self.row.unattached),
            bytes: self.gain_of(|slot| &slot.bytes),
            out_of_order: self.gain_of(|slot| &slot.out_of_order),
            unsure: self.gain_of(|slot| &slot.unsure_calls),
            unfinished: self.unfinished(),
            held_across_await: self.gain_of(|slot| &slot.held_across_await),
            cancelled: self.gain_of(|slot| &slot.cancelled),
            polls: self.gain_of(|slot| &slot.polls),
            waiting: self.gain_of(|slot| &slot.waiting),
            longest_poll: self.slots().map(|slot| self.take(&slot.longest_poll)).max().unwrap_or(0),
            lacks_overhead: self.shape.subtracts_overhead,
            ..Sums::default()
        };
        let mut totals = [0; MAX_MEASURES];
        let mut lanes = [[0; LANE_WORDS]; MAX_MEASURES];
        self.gain(&mut totals, &|slot| {
            slot.totals.get(..self.shape.measures()).unwrap_or_default()
        });
        self.gain(lanes.as_flattened_mut(), &|slot| slot.lanes.get());
        let mut self_costs = [0; MAX_MEASURES];
        self.gain(&mut self_costs, &|slot| slot.self_costs.get().map_or(&[], |costs| costs));
        for (((measure, total), own), lane) in
            sums.measures.iter_mut().zip(totals).zip(self_costs).zip(lanes)
        {
            let [counted, missed, scaled, partial] = lane;
            let counted = counted.wrapping_add(whole_calls);
            *measure = MeasureSums { total, own, counted, missed, scaled, partial };
        }
        sums
    }

    /// A task may end on another thread than it began on, so all the ends are read first.
    fn unfinished(self) -> u64 {
        let sum = |of: fn(&Slot) -> u64| self.slots().map(of).fold(0, u64::wrapping_add);
        let ended = sum(|slot| slot.regions_ended.load(Acquire))
            .wrapping_add(self.row.ended_unattached.load(Acquire));
        let open = sum(|slot| slot.regions_begun.load(Relaxed)).saturating_sub(ended);
        open.wrapping_add(sum(|slot| slot.claim.is_held().into()))
    }

    /// Fills in one measure's buckets, and gives its least and greatest value, unless they are all empty.
    pub(crate) fn histogram(self, measure: usize, buckets: &mut [u64]) -> Option<[u64; 2]> {
        let words = move |slot: &Slot| slot.histograms().nth(measure);
        let buckets = buckets.get_mut(..BUCKETS)?;
        self.gain(buckets, &|slot| words(slot).map_or(&[], |[_, _, buckets @ ..]| buckets));
        fence(Acquire);
        // An earlier reset may have taken the extremes of a call that was ending just then. Its
        // bucket still tells nearly where they were.
        let mut least = *histogram::values_in(buckets.iter().position(|calls| *calls != 0)?).end();
        let mut greatest =
            *histogram::values_in(buckets.iter().rposition(|calls| *calls != 0)?).start();
        for [own_least, own_greatest, ..] in self.slots().filter_map(words) {
            least = least.min(self.take_leaving(own_least, histogram::NO_LEAST));
            greatest = greatest.max(self.take(own_greatest));
        }
        Some([least.min(greatest), greatest.max(least)])
    }

    /// Calls `visit` with each thread's slowest calls.
    pub(crate) fn slowest(self, ranking: Ranking, visit: &mut dyn FnMut(&Measurement)) {
        for slot in self.slots() {
            let list = if ranking == Ranking::Time {
                Some(&slot.slowest)
            } else {
                slot.longest_lived.get()
            };
            if let Some(list) = list {
                list.read(self.shape, self.reset, visit);
            }
        }
    }
}
