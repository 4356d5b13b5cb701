//! Opening events on the calling thread together with their pages.
//!
//! Reading a register is safe only for the thread's own events, and only with the machine's kinds
//! of core in mind. This file is where both are ensured.

#![allow(unsafe_code, reason = "vouches for the events that it maps")]

use core::ops::Range;

use bareperf_core::abi::AttrFlags;
use bareperf_core::sysfs::CoreMix;
use bareperf_linux::{CounterPages, Errno, EventFd, Snapshot, Unreadable};

use crate::open::{OpenGroup, Place, Plan, Settings, lean};
use crate::{Error, Event, Fallback, Operation, ReadFormat};

#[derive(Debug)]
pub(super) struct Registers {
    pub(super) pages: CounterPages,
    mix: Option<CoreMix>,
}

/// Whether a group may be multiplexed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scheduling {
    Pinned,
    Multiplexed,
}

impl Registers {
    pub(super) fn new(plan: &Plan<'_>) -> Result<Self, Error> {
        let pages = CounterPages::new().map_err(|errno| Error::os(Operation::Map, errno))?;
        Ok(Self { pages, mix: plan.cores.mix() })
    }

    /// Opens and starts a group, with its pages in the slots from `members.start` on. Also tells
    /// what rules out user reads for good, if anything does.
    pub(super) fn open(
        &mut self,
        plan: &mut Plan<'_>,
        members: Range<usize>,
        scheduling: Scheduling,
    ) -> Result<(OpenGroup, Option<Fallback>), Error> {
        let mut obstacle = match (self.mix, scheduling) {
            _ if !members.clone().all(|index| plan.cores.count(&plan.event(index))) => {
                Some(Fallback::SoftwareEvent)
            }
            (Some(CoreMix::Uniform), _) | (Some(CoreMix::IntelHybrid), Scheduling::Pinned) => None,
            (Some(_), _) => Some(Fallback::MixedCores),
            (None, _) => Some(Fallback::UnknownCores),
        };
        let format = if members.len() > 1 {
            ReadFormat::TIMES | ReadFormat::GROUP
        } else {
            ReadFormat::TIMES
        };
        let flags =
            if scheduling == Scheduling::Pinned { AttrFlags::PINNED } else { AttrFlags::empty() };
        let settings = Settings {
            user_reads: obstacle.is_none(),
            read_by_owner: true,
            ..Settings::counting(format, flags)
        };
        let group = plan.open(members.clone(), Place::CALLING_THREAD, &settings)?;
        if obstacle.is_none() {
            let mut slots = group.descriptors().zip(members.start..CounterPages::SLOTS);
            // SAFETY: this thread has just opened the events on itself, on any CPU, not inherited.
            let mapped = slots
                .try_for_each(|(descriptor, slot)| unsafe { self.pages.map(slot, descriptor.fd) });
            obstacle = mapped.err().map(|_| Fallback::NotMapped);
        }
        group
            .start_for_the_first_time()
            .map_err(|error| error.blaming(members.start, &plan.event(members.start)))?;
        if obstacle.is_none() && self.mix == Some(CoreMix::IntelHybrid) && group.parts() <= 2 {
            for slot in members.clone() {
                let other_part = (group.parts() == 2).then_some(slot + group.width());
                self.pages.arm_pair(slot, other_part);
            }
        }
        for slot in members {
            self.arm(slot);
        }
        Ok((group, obstacle))
    }

    /// For a lean open, which arms no page unless the cores are known to be alike.
    #[inline]
    pub(super) fn lean() -> Result<Self, Errno> {
        Ok(Self { pages: CounterPages::new()?, mix: Some(CoreMix::Uniform) })
    }

    /// Opens one more event in the lean way. The first is the leader, which alone can do without its page.
    #[inline]
    pub(super) fn add_lean(
        &mut self,
        slot: usize,
        event: &mut Event,
        leader: &mut Option<EventFd>,
        user_reads: bool,
    ) -> Result<(), Errno> {
        let fd = lean::open(event, leader.as_ref(), user_reads)?;
        // SAFETY: this thread has just opened the event on itself, on any CPU, not inherited.
        let mapped = unsafe { self.pages.map(slot, &fd) };
        if leader.is_some() {
            return mapped;
        }
        *leader = Some(fd);
        Ok(())
    }

    /// Lets the fast reads use a slot, if it is mapped, and now on a register that suits them.
    pub(super) fn arm(&self, slot: usize) {
        if !self.mixed_cores() {
            // SAFETY: the cores are all of one kind.
            unsafe { self.pages.arm(slot) };
        }
    }

    #[inline]
    pub(super) fn mixed_cores(&self) -> bool {
        self.mix != Some(CoreMix::Uniform)
    }

    #[inline]
    pub(super) fn snapshot(&self, slot: usize, with_clock: bool) -> Result<Snapshot, Unreadable> {
        // SAFETY: `mixed_cores` is false only where the cores are known to be of one kind.
        unsafe { self.pages.snapshot(slot, with_clock, self.mixed_cores()) }
    }
}
