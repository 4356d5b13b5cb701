//! A registry of named tallies.

use core::sync::atomic::Ordering::{AcqRel, Acquire};

use crate::gate::{ENABLED, Gate};
use crate::sync::{AtomicU64, NAME_WORDS};
use crate::text::Text;
use crate::{ProbeError, Tally, TallySnapshot};

/// Each word of a name is written once, from zero. Threads that race for a place each go on only
/// while the words are theirs, so the place ends up with one whole name, the same name always finds
/// the same place, and no thread waits for another.
#[derive(Debug)]
struct NamedTally {
    name: [AtomicU64; NAME_WORDS],
    tally: Tally,
}

/// What callers get when tallies are compiled out.
static INERT: Tally = Tally::new();

/// Up to `N` named tallies. Make it a `static`.
///
/// ```
/// use bareperf_probe::Tallies;
///
/// static TALLIES: Tallies<8> = Tallies::new();
///
/// let connections = TALLIES.get_or_create("connections")?;
/// connections.add(3);
/// connections.decrement();
/// for tally in TALLIES.snapshot() {
///     assert_eq!((tally.name(), tally.increments, tally.level, tally.peak), ("connections", 3, 2, 3));
/// }
/// # Ok::<(), bareperf_probe::ProbeError>(())
/// ```
#[derive(Debug)]
pub struct Tallies<const N: usize>(Gate<[NamedTally; N]>);

impl<const N: usize> Tallies<N> {
    /// An empty registry.
    #[must_use]
    pub const fn new() -> Self {
        Self(Gate::new(
            [const {
                NamedTally { name: [const { AtomicU64::new(0) }; NAME_WORDS], tally: Tally::new() }
            }; N],
        ))
    }

    /// Creates a tally.
    ///
    /// # Errors
    /// If one has that name already, and as for [`get_or_create`](Self::get_or_create).
    pub fn create(&self, name: &str) -> Result<&Tally, ProbeError> {
        self.find(name)
            .and_then(|(tally, is_new)| is_new.then_some(tally).ok_or(ProbeError::Duplicate))
    }

    /// The tally of that name, created if need be. The search is linear, so on a hot path keep the
    /// result, or use [`by_index`](Self::by_index).
    ///
    /// # Errors
    /// If the registry is full, or the name is empty, longer than 64 bytes or holds a NUL.
    pub fn get_or_create(&self, name: &str) -> Result<&Tally, ProbeError> {
        self.find(name).map(|(tally, _)| tally)
    }

    /// The tally at this position in the order of creation, if there is one yet. It takes no search.
    #[inline]
    #[must_use]
    pub fn by_index(&self, index: usize) -> Option<&Tally> {
        if !ENABLED {
            return (index < N).then_some(&INERT);
        }
        let place = self.0.items().get(index)?;
        // The last word of a name is written last.
        (place.name.last()?.load(Acquire) != 0).then_some(&place.tally)
    }

    /// Every tally, in order of creation.
    pub fn snapshot(&self) -> impl Iterator<Item = TallySnapshot> {
        self.snapshots(false)
    }

    /// The same, and resets each as it is yielded. A concurrent increment lands in this snapshot or
    /// the next, never in neither. The level stays, and becomes the peak.
    #[must_use = "only the tallies iterated over are reset"]
    pub fn snapshot_and_reset(&self) -> impl Iterator<Item = TallySnapshot> {
        self.snapshots(true)
    }

    /// Resets every tally.
    pub fn reset(&self) {
        self.snapshots(true).for_each(drop);
    }

    fn snapshots(&self, reset: bool) -> impl Iterator<Item = TallySnapshot> {
        self.0.items().iter().filter_map(move |place| {
            let name = place.name.each_ref().map(|word| word.load(Acquire));
            name.iter()
                .all(|word| *word != 0)
                .then(|| place.tally.snapshot(Text::from_words(name), reset))?
        })
    }

    fn find(&self, name: &str) -> Result<(&Tally, bool), ProbeError> {
        if !ENABLED {
            return Ok((&INERT, true));
        }
        let (text, is_cut) = Text::<NAME_WORDS>::clip(name);
        if is_cut || name.is_empty() || name.bytes().any(|byte| byte == 0) {
            return Err(ProbeError::BadName);
        }
        let claim = |place: &NamedTally| {
            place.name.iter().zip(text.words()).try_fold(false, |_, (word, wanted)| {
                let known = word.load(Acquire);
                if known == 0 {
                    // Before the name is whole, so that no snapshot finds the clock unset.
                    place.tally.start_clock();
                }
                match if known == 0 {
                    word.compare_exchange(0, wanted, AcqRel, Acquire)
                } else {
                    Err(known)
                } {
                    Ok(_) => Some(true),
                    Err(known) => (known == wanted).then_some(false),
                }
            })
        };
        self.0
            .items()
            .iter()
            .find_map(|place| Some((&place.tally, claim(place)?)))
            .ok_or(ProbeError::Full { capacity: N })
    }
}

impl<const N: usize> Default for Tallies<N> {
    fn default() -> Self {
        Self::new()
    }
}
