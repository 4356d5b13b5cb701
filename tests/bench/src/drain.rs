//! Draining a real ring, beside the least unsafe code that does the same.

#![allow(unsafe_code, reason = "the bare loop")]

use std::hint::black_box;
use std::time::Instant;

use bareperf::{Error, Event, SampleFields, Sampler, Sampling, Target};
use bareperf_rig::workload::{page_size, touch_pages_below_frames};

const SAMPLES: u64 = 2000;
const ROUNDS: usize = 201;
const RING_BYTES: usize = 512 << 10;

#[inline(never)]
fn drain(sampler: &mut Sampler) -> Result<(u64, u64), Error> {
    let (mut sum, mut samples) = (0u64, 0);
    for record in &mut sampler.drain()? {
        let Some(sample) = record?.sample()? else { continue };
        let tid = sample.thread().map(|thread| thread.tid.get().into());
        let fields = [sample.ip(), tid, sample.time_ns(), sample.period()].into_iter().flatten();
        sum = fields.fold(sum, u64::wrapping_add);
        sum = sample.callchain().map_or(sum, |chain| chain.entries().fold(sum, u64::wrapping_add));
        samples += 1;
    }
    Ok((sum, samples))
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
        let (head, mut at) = (
            page.add(128).read_volatile() as usize / 8,
            page.add(129).read_volatile() as usize / 8,
        );
        let word = |index: usize| *data.add(index % WORDS);
        let (mut sum, mut samples) = (0u64, 0);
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

/// The median nanoseconds a sample, for the library and for the bare loop, which take turns.
pub fn nanoseconds<const CHAINS: bool>() -> Result<[f64; 2], Error> {
    let sampling = Sampling::period(1)
        .fields(SampleFields::IP | SampleFields::TID | SampleFields::TIME | SampleFields::PERIOD);
    let sampling = if CHAINS { sampling.max_frames(18) } else { sampling }.ring_bytes(RING_BYTES);
    let mut sampler =
        Sampler::open(Event::PAGE_FAULTS.user(), Target::calling_thread(), &sampling)?;
    let fd = sampler.descriptors().next().expect("a descriptor").raw();
    let page = bareperf_rig::reference::map_ring(fd, page_size() + RING_BYTES);
    // SAFETY: the ring is mapped, and the sampling above gives it that layout.
    let bare = || unsafe { bare::<CHAINS>(black_box(page), page.wrapping_byte_add(page_size())) };
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        sampler.start()?;
        touch_pages_below_frames(SAMPLES, 20);
        sampler.stop()?;
        // Both find the records in the cache.
        let expected = bare();
        let start = Instant::now();
        black_box(bare());
        let middle = Instant::now();
        let drained = drain(&mut sampler)?;
        for (times, time) in times.iter_mut().zip([middle.elapsed(), middle - start]) {
            times.push(time.as_secs_f64() * 1e9 / expected.1 as f64);
        }
        assert!(drained == expected && expected.1 >= SAMPLES);
    }
    Ok(times.map(crate::median))
}
