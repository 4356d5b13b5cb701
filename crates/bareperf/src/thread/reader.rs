//! The reads behind the inlined ones: any register width, hybrid CPUs, and last of all `read(2)`.

use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;

use bareperf_core::abi::Times;
use bareperf_linux::{Snapshot, Unreadable};

use super::registers::{Registers, Scheduling};
use crate::error::Cause;
use crate::open::{OpenGroup, Plan};
use crate::{Error, Fallback, MAX_EVENTS, Operation, ReadPath};

/// A read is a few dozen instructions, so to be interrupted this often something must be
/// single-stepping it. `read(2)` always gets through.
const ATTEMPTS: usize = 4;

/// Which numbers a read needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Wanted {
    Count,
    CountAndTimes,
}

/// One running group on the calling thread.
#[derive(Debug)]
pub(super) struct Reader {
    group: OpenGroup,
    first_slot: usize,
    obstacle: Option<Fallback>,
    /// Pinning does not keep the count whole if some kind of core has no part of the group.
    must_check_whole: bool,
}

/// Why the registers gave no answer.
enum Miss {
    Fallback(Fallback),
    /// For this many nanoseconds in all, no part of the group seems to have run.
    Gap(u64),
}

impl Reader {
    pub(super) fn open(
        registers: &mut Registers,
        plan: &mut Plan<'_>,
        members: Range<usize>,
        scheduling: Scheduling,
    ) -> Result<Self, Error> {
        let must_check_whole =
            scheduling == Scheduling::Pinned && !plan.covers_every_core(&members);
        let (group, obstacle) = registers.open(plan, members.clone(), scheduling)?;
        Ok(Self { group, first_slot: members.start, obstacle, must_check_whole })
    }

    pub(super) fn descriptors_held(&self) -> usize {
        self.group.descriptors_held()
    }

    #[inline(always)]
    pub(super) fn always_asks_the_kernel(&self) -> bool {
        self.obstacle.is_some() && !self.must_check_whole
    }

    /// False if registers may serve, or the read is anything but the usual one.
    #[inline(always)]
    pub(super) fn ask_the_kernel(&self, counts: &mut [u64]) -> bool {
        self.always_asks_the_kernel() && self.group.read_quickly(counts).is_some()
    }

    /// Calls `store` with each event's position in the group, count and times. It may be called
    /// again for the same event, and then the last call holds.
    #[inline]
    pub(super) fn read(
        &self,
        registers: &Registers,
        wanted: Wanted,
        mut store: impl FnMut(usize, u64, Times),
    ) -> Result<(), Error> {
        let Err(miss) = self.read_registers(registers, wanted, &mut store) else { return Ok(()) };
        let mut counts = [0; MAX_EVENTS];
        let counts = counts.get_mut(..self.group.width()).unwrap_or_default();
        let times = self.read_by_syscall(registers, counts)?;
        // A move between cores in mid-read shows a gap that is not there, so a second look must agree.
        if let Miss::Gap(first) = miss
            && let Err(Miss::Gap(second)) =
                self.read_registers(registers, wanted, &mut |_, _, _| ())
        {
            registers.pages.harmless_gap().fetch_max(first.min(second), Relaxed);
        }
        for (member, count) in counts.iter().enumerate() {
            store(member, *count, times);
        }
        Ok(())
    }

    pub(super) fn read_by_syscall(
        &self,
        registers: &Registers,
        counts: &mut [u64],
    ) -> Result<Times, Error> {
        if registers.pages.is_forked() {
            return Err(Error::new(Operation::Read, Cause::Forked));
        }
        let times = self.group.add_to(counts)?;
        if self.must_check_whole && !times.is_whole() {
            return Err(Error::new(Operation::Read, Cause::Partial));
        }
        Ok(times)
    }

    pub(super) fn path(&self, registers: &Registers, wanted: Wanted) -> ReadPath {
        match self.read_registers(registers, wanted, &mut |_, _, _| ()) {
            Ok(()) | Err(Miss::Gap(_)) => ReadPath::UserSpace,
            Err(Miss::Fallback(why)) => ReadPath::by_syscall(why),
        }
    }

    #[inline]
    fn read_registers(
        &self,
        registers: &Registers,
        wanted: Wanted,
        store: &mut impl FnMut(usize, u64, Times),
    ) -> Result<(), Miss> {
        if let Some(why) = self.obstacle {
            return Err(Miss::Fallback(why));
        }
        for member in 0..self.group.width() {
            let (count, times) = self.read_member(registers, member, wanted)?;
            store(member, count, times);
        }
        Ok(())
    }

    /// Adds up the event's parts. One is on a register, and an idle one publishes its exact count.
    #[inline]
    fn read_member(
        &self,
        registers: &Registers,
        member: usize,
        wanted: Wanted,
    ) -> Result<(u64, Times), Miss> {
        let mut count = 0u64;
        let mut running = 0u64;
        let mut active = None;
        let mut latest_enabled = 0;
        let mut slot = member;
        while slot < self.group.fd_count() {
            let part =
                snapshot(registers, self.first_slot + slot, wanted).map_err(Miss::Fallback)?;
            count = count.wrapping_add(part.count);
            running = running.wrapping_add(part.published.running);
            latest_enabled = part.published.enabled.max(latest_enabled);
            if part.on_register {
                active = Some(part);
            }
            slot += self.group.width();
        }
        let active = active.ok_or(Miss::Fallback(Fallback::NotScheduled))?;
        let mut times = Times { enabled: active.published.enabled, running };
        if registers.mixed_cores() {
            // An idle part's page does not show an eviction, but the time that it lost does. Some
            // gap comes from starting the parts in turn, and `read(2)` tells the two apart.
            let gap = latest_enabled.saturating_sub(running);
            if gap > registers.pages.harmless_gap().load(Relaxed) {
                return Err(Miss::Gap(gap));
            }
            times.enabled = running;
        }
        if wanted == Wanted::CountAndTimes {
            let elapsed = active.since_published.ok_or(Miss::Fallback(Fallback::NoClock))?;
            times = times.plus(Times { enabled: elapsed, running: elapsed });
        }
        Ok((count, times))
    }
}

#[inline]
pub(super) fn snapshot(
    registers: &Registers,
    slot: usize,
    wanted: Wanted,
) -> Result<Snapshot, Fallback> {
    for _ in 0..ATTEMPTS {
        match registers.snapshot(slot, wanted == Wanted::CountAndTimes) {
            Ok(snapshot) => return Ok(snapshot),
            Err(Unreadable::Interrupted) => {}
            Err(Unreadable::NoPage) => return Err(Fallback::NotMapped),
            Err(Unreadable::NotAllowed) => return Err(Fallback::AccessDisabled),
            Err(Unreadable::UnsafeRegister) => return Err(Fallback::UnsafeRegister),
        }
    }
    Err(Fallback::NotScheduled)
}
