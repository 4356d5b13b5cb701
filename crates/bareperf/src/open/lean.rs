//! Opening a pinned group on the calling thread with as little code as will do.
//!
//! It leaves out what makes up most of a [`Plan`](super::Plan): the parts for a hybrid CPU, the walk
//! through sysfs on x86_64, and the further tries that tell why the kernel refused an event. Only the
//! leader keeps its descriptor. The other events stay open because their pages are mapped.

use core::mem::MaybeUninit;

use bareperf_core::abi::{AttrFlags, Times};
use bareperf_core::sysfs::CoreMix;
use bareperf_linux::{Errno, EventFd, Subject, arch};

use super::Cores;
use super::plan::misleading_modifier;
use crate::error::lean::{EVICTED, MISLEADING};
use crate::{Event, MAX_EVENTS, PmuType, ReadFormat};

const FORMAT: ReadFormat = ReadFormat::TIMES.union(ReadFormat::GROUP);

/// How many of these events the cores count, and whether the cores may be of several kinds.
#[inline]
pub(crate) fn count_on_cores(events: &[Event]) -> (usize, bool) {
    if arch::TELLS_MIXED_CORES {
        let is_on_a_core = |event: &&Event| {
            matches!(event.encoding().0, PmuType::HARDWARE | PmuType::CACHE | PmuType::RAW)
        };
        (events.iter().filter(is_on_a_core).count(), arch::may_mix_cores())
    } else {
        let cores = Cores::for_events(events.iter());
        (
            events.iter().filter(|event| cores.count(event)).count(),
            cores.mix() != Some(CoreMix::Uniform),
        )
    }
}

/// Opens a stopped leader, or a member of its group. The event is narrowed to user space if it must be.
#[inline]
pub(crate) fn open(
    event: &mut Event,
    leader: Option<&EventFd>,
    user_reads: bool,
) -> Result<EventFd, Errno> {
    // An event that has been narrowed cannot be narrowed again, so this ends.
    loop {
        // Opaque, or the compiler would work out every test of it ahead, and keep each on the stack.
        let event = core::hint::black_box(&mut *event);
        if misleading_modifier(event, false).is_some() {
            return Err(MISLEADING);
        }
        let mut attr = event.attr();
        attr.read_format = FORMAT;
        match leader {
            None => attr.flags |= AttrFlags::DISABLED | AttrFlags::PINNED,
            Some(_) => attr.flags -= AttrFlags::PINNED,
        }
        if user_reads {
            attr.config1 |= arch::USER_READ_CONFIG1;
        }
        match EventFd::open(&mut attr, Subject::CallingThread, None, leader) {
            Err(Errno::EACCES) if event.narrow(false) => {}
            opened => return opened,
        }
    }
}

arch::rarely_called! {
/// One `read(2)` of the group, after a check that the descriptor is still ours.
pub(crate) fn read(leader: &EventFd, counts: &mut [(u64, Times)]) -> Result<(), Errno> {
    let mut buffer = [MaybeUninit::uninit(); FORMAT.size(MAX_EVENTS)];
    let word = |bytes: &[u8; 8]| u64::from_ne_bytes(*bytes);
    let [_, enabled, running, raws @ ..] = leader.read_guarded(&mut buffer)?.as_chunks().0 else {
        return Err(EVICTED);
    };
    for (count, raw) in counts.iter_mut().zip(raws) {
        *count = (word(raw), Times { enabled: word(enabled), running: word(running) });
    }
    Ok(())
}
}
