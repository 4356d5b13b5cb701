//! The descriptors behind thread counters, which were opened in the general way or the lean one.
//!
//! Reading and closing go through pointers that are chosen at the open. So a program that only opens
//! in the lean way links none of the code for the other.

use core::mem::ManuallyDrop;

use bareperf_core::abi::Times;
use bareperf_linux::arch::rarely_called;
use bareperf_linux::{Errno, EventFd, MappedVec};

use super::reader::{Reader, Wanted, snapshot};
use super::registers::Registers;
use crate::error::Cause;
use crate::error::lean::{FORKED, MIXED_CORES};
use crate::open::lean;
use crate::{Error, Event, Fallback, Operation, ReadPath};

rarely_called! {
    type Read = fn(&Backing, Wanted, &mut [(u64, Times)]) -> Result<(), Error>;
}

#[derive(Debug)]
pub(super) struct Backing {
    pub(super) registers: Registers,
    group: ManuallyDrop<Group>,
    read: Read,
    close: fn(&mut Self),
}

#[derive(Debug)]
enum Group {
    /// One reader, with the event that an error names. It is large, and so has a mapping of its own.
    General(MappedVec<(Reader, Event)>),
    Lean {
        leader: Option<EventFd>,
        user_reads: bool,
    },
}

impl Backing {
    pub(super) fn general(
        registers: Registers,
        reader: Reader,
        leader: Event,
    ) -> Result<Self, Error> {
        let mut place = MappedVec::new();
        place.push((reader, leader)).map_err(|errno| Error::os(Operation::Map, errno))?;
        let close = |backing: &mut Self| *backing.group = Group::General(MappedVec::new());
        Ok(Self {
            registers,
            group: ManuallyDrop::new(Group::General(place)),
            read: read_general,
            close,
        })
    }

    /// Opens and starts a pinned group, and narrows the events that must be.
    #[inline]
    pub(super) fn lean(events: &mut [Event]) -> Result<Self, Error> {
        let refuse = |errno: Errno| Error::new(Operation::Open, Cause::Lean(errno));
        let (on_cores, cores_may_differ) = lean::count_on_cores(events);
        if on_cores != 0 && cores_may_differ {
            return Err(refuse(MIXED_CORES));
        }
        let user_reads = on_cores == events.len();
        let mut registers = Registers::lean().map_err(refuse)?;
        let mut leader = None;
        for (slot, event) in events.iter_mut().enumerate() {
            if let Err(errno) = registers.add_lean(slot, event, &mut leader, user_reads) {
                return Err(refuse(errno).blaming(slot, event));
            }
        }
        // A pinned group that does not fit opens and starts well, and fails only when read.
        if let Some(leader) = &leader {
            leader.enable().map_err(refuse)?;
            lean::read(leader, &mut []).map_err(refuse)?;
        }
        for slot in 0..if user_reads { events.len() } else { 0 } {
            registers.arm(slot);
        }
        let group = ManuallyDrop::new(Group::Lean { leader, user_reads });
        Ok(Self { registers, group, read: read_lean, close: close_lean })
    }

    /// The read for when the inlined ones give nothing.
    #[inline]
    pub(super) fn read(&self, wanted: Wanted, counts: &mut [(u64, Times)]) -> Result<(), Error> {
        (self.read)(self, wanted, counts)
    }

    #[inline]
    fn general_parts(&self) -> Option<&(Reader, Event)> {
        match &*self.group {
            Group::General(place) => place.first(),
            Group::Lean { .. } => None,
        }
    }

    /// `None` after a lean open.
    #[inline]
    pub(super) fn reader(&self) -> Option<&Reader> {
        self.general_parts().map(|(reader, _)| reader)
    }

    pub(super) fn path(&self, events: usize, wanted: Wanted) -> ReadPath {
        if let Some(reader) = self.reader() {
            return reader.path(&self.registers, wanted);
        } else if let Group::Lean { user_reads: false, .. } = *self.group {
            return ReadPath::Syscall(Fallback::SoftwareEvent);
        }
        let obstacle =
            (0..events).find_map(|slot| obstacle_to_inlined_reads(&self.registers, slot, wanted));
        obstacle.map_or(ReadPath::UserSpace, ReadPath::by_syscall)
    }
}

impl Drop for Backing {
    #[inline]
    fn drop(&mut self) {
        (self.close)(self);
    }
}

rarely_called! {
    fn read_general(backing: &Backing, wanted: Wanted, counts: &mut [(u64, Times)]) -> Result<(), Error> {
        let Some((reader, leader)) = backing.general_parts() else { return read_lean(backing, wanted, counts) };
        let read = reader.read(&backing.registers, wanted, |member, raw, times| {
            if let Some(count) = counts.get_mut(member) {
                *count = (raw, times);
            }
        });
        read.map_err(|error| error.blaming(0, leader))
    }
}

rarely_called! {
    fn read_lean(backing: &Backing, _: Wanted, counts: &mut [(u64, Times)]) -> Result<(), Error> {
        let read = match &*backing.group {
            Group::Lean { leader: Some(leader), .. } if !backing.registers.pages.is_forked() => lean::read(leader, counts),
            _ => Err(FORKED),
        };
        read.map_err(|errno| Error::new(Operation::Read, Cause::Lean(errno)))
    }
}

/// A forked child may hold a copy of the descriptor, and then closing would leave the events running.
fn close_lean(Backing { registers, group, .. }: &mut Backing) {
    if let Group::Lean { leader: place, .. } = &mut **group {
        if let Some(leader) = place.as_ref()
            && !registers.pages.is_forked()
        {
            let _ = leader.disable();
        }
        *place = None;
    }
}

/// Only those use the registers of a lean group.
fn obstacle_to_inlined_reads(
    registers: &Registers,
    slot: usize,
    wanted: Wanted,
) -> Option<Fallback> {
    match snapshot(registers, slot, wanted) {
        Err(why) => Some(why),
        Ok(now) if !now.on_register => Some(Fallback::NotScheduled),
        Ok(_) if !registers.pages.is_armed(slot) => Some(Fallback::UnsafeRegister),
        Ok(now) if wanted == Wanted::CountAndTimes && now.since_published.is_none() => {
            Some(Fallback::NoClock)
        }
        Ok(_) => None,
    }
}
