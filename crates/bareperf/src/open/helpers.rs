//! Events that nobody asked for, which keep the kernel's counts and times right.

use core::ops::Range;

use bareperf_core::abi::{Attr, AttrFlags};
use bareperf_linux::{EventFd, process};

use super::cores::is_software;
use super::diagnose::Refusal;
use super::open_group::Enabled;
use super::{OpenGroup, Place, Plan, Settings};
use crate::{Error, Event, ReadFormat};

/// The format of an event that keeps time for a group.
pub(super) const CLOCK_FORMAT: ReadFormat = ReadFormat::TIMES.union(ReadFormat::ID);

/// Before Linux 6.2, a task keeps its software and its hardware events in separate contexts.
fn has_separate_contexts() -> bool {
    process::kernel_version() < (6, 2)
}

impl Plan<'_> {
    /// The kernel's time enabled misleads in three cases, where a dummy event keeps time instead.
    ///
    /// - A thread's event on one CPU stays enabled while the thread is on another, which looks like
    ///   multiplexing.
    /// - A pinned event's times both stop when it is evicted. That looks like a whole count once the
    ///   thread has exited, or if it was a child's copy.
    /// - Many kernels from 5.13 to 6.14 forget the time that an exiting child's copy has just spent
    ///   waiting for a counter, which looks like a whole count too.
    pub(super) fn correct_time_enabled(
        &self,
        group: &mut OpenGroup,
        members: &Range<usize>,
        settings: &Settings,
    ) -> Result<(), Error> {
        let flags = settings.template.flags;
        let place = group.place();
        if place.subject.is_cpu_wide() {
            return Ok(());
        }
        let may_hide_eviction = flags.contains(AttrFlags::PINNED) && !settings.read_by_owner;
        let is_always_misleading = place.cpu.is_some() || may_hide_eviction;
        if self.members(members).all(|(_, request)| is_software(request.event)) {
            if is_always_misleading {
                group.enabled = Enabled::SameAsRunning;
            }
            return Ok(());
        }
        let may_forget_a_wait =
            flags.contains(AttrFlags::INHERIT) && self.first_on_a_core(members).is_some();
        if is_always_misleading || may_forget_a_wait {
            let mut attr = Event::DUMMY.user().attr();
            attr.flags |= flags & (AttrFlags::INHERIT | AttrFlags::ENABLE_ON_EXEC);
            attr.read_format = CLOCK_FORMAT;
            group.enabled = Enabled::Clock {
                event: self.open_stopped(attr, place)?,
                drifts: !is_always_misleading && has_separate_contexts(),
            };
        }
        Ok(())
    }

    /// Keeps `enable_on_exec` working for every child of a thread.
    ///
    /// If a child inherits all of its parent's events, the kernel may swap the two sets at a context
    /// switch. The child's `exec` then clears the flag on the originals, and later children never
    /// start. One event that is not inherited prevents the swap, in the context that it belongs to.
    pub(super) fn prevent_swaps(
        &self,
        group: &mut OpenGroup,
        members: &Range<usize>,
        settings: &Settings,
    ) -> Result<(), Error> {
        let place = group.place();
        let flags = AttrFlags::INHERIT | AttrFlags::ENABLE_ON_EXEC;
        if !settings.template.flags.contains(flags) || place.subject.is_cpu_wide() {
            return Ok(());
        }
        group.hold(self.open_stopped(Event::DUMMY.user().attr(), place)?)?;
        if self.first_on_a_core(members).is_some() && has_separate_contexts() {
            group.hold(self.open_stopped(self.core_attr, place)?)?;
        }
        Ok(())
    }

    fn open_stopped(&self, mut attr: Attr, place: Place) -> Result<EventFd, Error> {
        attr.flags |= AttrFlags::DISABLED;
        EventFd::open(&mut attr, place.subject, place.cpu, None)
            .map_err(|errno| Refusal::new(errno, &attr, place, &self.cores).into_error())
    }
}

/// The same event at the same privilege levels, only counting, stopped and not inherited.
pub(super) fn plain_copy(own: &Attr) -> Attr {
    let kept = AttrFlags::EXCLUDE_KERNEL | AttrFlags::EXCLUDE_HV | AttrFlags::EXCLUDE_GUEST;
    let mut attr = Attr::EMPTY;
    attr.type_ = own.type_;
    attr.bp_type = own.bp_type;
    attr.config = own.config;
    attr.config1 = own.config1;
    attr.config2 = own.config2;
    attr.flags = own.flags & kept | AttrFlags::DISABLED;
    attr
}

/// Intel's `mem-loads-aux`, to lead the group of a sampled `mem-loads`. Its count means nothing.
pub(super) fn companion_of(sampled: &Attr) -> Attr {
    const MEM_LOADS_AUX: u64 = 0x8203;
    let mut attr = plain_copy(sampled);
    attr.config = MEM_LOADS_AUX;
    attr.config1 = 0;
    // The kernel wants these to be the same throughout a group, or to be set on its leader.
    let shared = AttrFlags::INHERIT | AttrFlags::USE_CLOCKID | super::plan::LEADER_ONLY;
    attr.flags |= sampled.flags & shared;
    attr.clockid = sampled.clockid;
    attr
}
