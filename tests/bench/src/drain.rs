//! Draining a real ring, beside the least unsafe code that does the same.

#![allow(unsafe_code, reason = "the bare loop")]

use std::hint::black_box;

use bareperf::record::Sample;
use bareperf::{Error, Event, SampleFields, Sampler, Sampling, Target};
use bareperf_rig::workload::{page_size, touch_pages_below_frames};

use crate::Role;
use crate::allocations::charged;
use crate::timing::Contender;

/// The size of each contender's ring.
pub const RING_BYTES: usize = 256 << 10;
/// The frames in a call chain.
pub const FRAMES: u16 = 18;
const SAMPLES: u64 = 1000;

type Drain = fn(&mut Sampler) -> Result<(u64, u64), Error>;

#[inline(always)]
fn add((sum, samples): (u64, u64), sample: Sample<'_>) -> (u64, u64) {
    let tid = sample.thread().map(|thread| thread.tid.get().into());
    let fields = [sample.ip(), tid, sample.time_ns(), sample.period()].into_iter().flatten();
    let sum = fields.fold(sum, u64::wrapping_add);
    (
        sample.callchain().map_or(sum, |chain| chain.entries().fold(sum, u64::wrapping_add)),
        samples + 1,
    )
}

#[inline(never)]
pub(crate) fn by_for_loop(sampler: &mut Sampler) -> Result<(u64, u64), Error> {
    let mut sums = (0, 0);
    for record in &mut sampler.drain()? {
        if let Some(sample) = record?.sample()? {
            sums = add(sums, sample);
        }
    }
    Ok(sums)
}

#[inline(never)]
pub(crate) fn by_fold(sampler: &mut Sampler) -> Result<(u64, u64), Error> {
    let mut failure = None;
    let sums = sampler.drain()?.records().fold(
        (0, 0),
        #[inline(always)]
        |sums, record| match record.and_then(
            #[inline(always)]
            |record| record.sample(),
        ) {
            Ok(Some(sample)) => add(sums, sample),
            Ok(None) => sums,
            Err(error) => {
                failure = Some(error);
                sums
            }
        },
    );
    failure.map_or(Ok(sums), |error| Err(error.into()))
}

/// Knows the layout, checks nothing, and masks each index for the wrap. It leaves the tail alone,
/// so that the library can drain the same records.
///
/// # Safety
/// `page` must be a mapped ring of `RING_BYTES`, whose samples have the four fields and, with
/// `CHAINS`, a call chain.
#[inline(never)]
unsafe fn bare<const CHAINS: bool>(page: *const u64, data: *const u64) -> (u64, u64) {
    const WORDS: usize = RING_BYTES / 8;
    // SAFETY: the caller's promise.
    unsafe {
        let head = page.add(128).read_volatile() as usize / 8;
        let mut at = page.add(129).read_volatile() as usize / 8;
        let word = |index: usize| *data.add(index % WORDS);
        let mut sum = 0u64;
        let mut samples = 0;
        while at < head {
            let header = word(at);
            if header as u32 == 9 {
                sum = [word(at + 1), word(at + 2) >> 32, word(at + 3), word(at + 4)]
                    .into_iter()
                    .fold(sum, u64::wrapping_add);
                if CHAINS {
                    sum = (0..word(at + 5) as usize)
                        .map(|frame| word(at + 6 + frame))
                        .fold(sum, u64::wrapping_add);
                }
                samples += 1;
            }
            at += (header >> 48) as usize / 8;
        }
        (sum, samples)
    }
}

/// A second mapping of a contender's ring.
#[derive(Debug)]
pub struct Ring {
    page: *const u64,
    data: *const u64,
}

impl Ring {
    /// Maps the ring of this event.
    pub fn of(fd: i32) -> Self {
        let page = bareperf_rig::reference::map_ring(fd, page_size() + RING_BYTES);
        Self { page, data: page.wrapping_byte_add(page_size()) }
    }

    /// Brings the unread records into the cache, whose misses would hide the cost of decoding.
    pub fn warm(&self) {
        // SAFETY: the head and the tail are in the first page, and each index is within the data.
        unsafe {
            let [head, tail] =
                [128, 129].map(|word| self.page.add(word).read_volatile() as usize / 8);
            for word in tail..head {
                _ = self.data.add(word % (RING_BYTES / 8)).read_volatile();
            }
        }
    }
}

/// Takes the page faults that fill a ring for one round.
pub fn fault() {
    touch_pages_below_frames(SAMPLES, u64::from(FRAMES) + 2);
}

/// The samples of a drain that gave this sum and count.
pub fn checked((sum, samples): (u64, u64)) -> u64 {
    assert!(black_box(sum) != 0 && samples >= SAMPLES, "only {samples} samples");
    samples
}

fn open(chains: bool) -> Result<Sampler, Error> {
    let fields = SampleFields::IP | SampleFields::TID | SampleFields::TIME | SampleFields::PERIOD;
    let sampling = Sampling::period(1).fields(fields).ring_bytes(RING_BYTES);
    let sampling = if chains { sampling.max_frames(FRAMES) } else { sampling };
    charged(|| Sampler::open(Event::PAGE_FAULTS.user(), Target::calling_thread(), &sampling))
}

fn fill(sampler: &Sampler, ring: &Ring) {
    sampler.start().map(|()| fault()).and_then(|()| sampler.stop()).expect("sampling");
    ring.warm();
}

fn ring_of(sampler: &Sampler) -> Ring {
    Ring::of(sampler.descriptors().next().expect("a descriptor").as_raw_fd())
}

pub(crate) fn ours(chains: bool, drain: Drain) -> Result<Contender, Error> {
    let mut sampler = open(chains)?;
    let ring = ring_of(&sampler);
    Ok(Contender::new(Role::Ours, move |stopwatch| {
        fill(&sampler, &ring);
        stopwatch(&mut || checked(drain(&mut sampler).expect("a drain")));
    }))
}

pub(crate) fn floor<const CHAINS: bool>() -> Result<Contender, Error> {
    let mut sampler = open(CHAINS)?;
    // Every contender is warmed through another mapping than it reads, so all find the TLB equally cold.
    let ring = ring_of(&sampler);
    let for_warming = ring_of(&sampler);
    Ok(Contender::new(Role::Floor, move |stopwatch| {
        fill(&sampler, &for_warming);
        let mut drained = (0, 0);
        stopwatch(&mut || {
            // SAFETY: the ring is mapped, and `open` gave it that layout.
            drained = unsafe { bare::<CHAINS>(black_box(ring.page), ring.data) };
            checked(drained)
        });
        assert_eq!(by_fold(&mut sampler), Ok(drained));
    }))
}
