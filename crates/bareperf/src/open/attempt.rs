//! Opening one event: building its attr, and trying again with less where that is sound.

use bareperf_core::abi::{Attr, AttrFlags};
use bareperf_core::record::{BranchFilter, SampleFields};
use bareperf_linux::{Errno, EventFd, arch};

use super::cores::is_software;
use super::diagnose::Refusal;
use super::helpers::{companion_of, plain_copy};
use super::plan::{LEADER_ONLY, bit};
use super::{OpenGroup, Plan, Settings};
use crate::{Error, Event, NamedEvent, Precision, ReadFormat, SideRecords};

const PRECISE_IP: AttrFlags = AttrFlags::PRECISE_IP_LOW.union(AttrFlags::PRECISE_IP_HIGH);

impl Plan<'_> {
    pub(super) fn open_event(
        &mut self,
        group: &mut OpenGroup,
        index: usize,
        event: Event,
        settings: &Settings,
    ) -> Result<EventFd, Error> {
        let named = self.requests.get(index).and_then(|request| request.named);
        let event = match named.and_then(NamedEvent::probe) {
            // The kernel reads the function or path from here, during the call.
            Some(probe) => self
                .as_permitted(index, event)
                .with_config1(probe.as_ptr().expose_provenance() as u64),
            None => self.as_permitted(index, event),
        };
        let (mut attr, mut opened) = self.attempt(group, &event, settings);
        if let (Err(Errno::EACCES), Some(narrowed)) = (&opened, self.narrow(index, &event)) {
            match self.attempt(group, &narrowed, settings) {
                // A PMU that cannot tell user from kernel: only the permission would help.
                (_, Err(Errno::EINVAL)) if !self.cores.count(&event) && !is_software(&event) => {}
                second => (attr, opened) = second,
            }
            self.narrowed |= if opened.is_ok() { bit(index) } else { 0 };
        }
        if opened.is_ok() {
            if index == 0 {
                self.leader_attr = attr;
            }
            if self.cores.count(&event) {
                self.core_attr = plain_copy(&attr);
            }
            if (attr.flags - event.attr().flags).contains(AttrFlags::EXCLUDE_GUEST) {
                self.host_only |= bit(index);
            }
        }
        opened.map_err(|errno| {
            let place = group.place();
            let mut alone = attr;
            alone.flags |= AttrFlags::DISABLED;
            let is_member = group.leader_of_incomplete_part().is_some();
            let opens_alone = errno == Errno::EINVAL
                && is_member
                && EventFd::open(&mut alone, place.subject, place.cpu, None).is_ok();
            Refusal {
                named,
                opens_alone,
                opens_elsewhere: group.parts() > 0,
                ..Refusal::new(errno, &attr, place, &self.cores)
            }
            .into_error()
        })
    }

    /// Apple's PMUs, and a host's while it lends its PMU to a guest, cannot count in virtual machines.
    /// Others refuse to leave them out, so that is asked for only after a refusal.
    fn attempt(
        &self,
        group: &mut OpenGroup,
        event: &Event,
        settings: &Settings,
    ) -> (Attr, Result<EventFd, Errno>) {
        let attr = self.attr(group, event, settings);
        let first = open_most_precise(group, attr, event.precision());
        // An event that names guests is never changed: adding `host` to it excludes nothing.
        let host_only = event.host().attr().flags & AttrFlags::EXCLUDE_GUEST;
        if matches!(first.1, Err(Errno::EOPNOTSUPP))
            && !attr.flags.contains(host_only)
            && self.cores.count(event)
        {
            let mut attr = attr;
            attr.flags |= host_only;
            if let second @ (_, Ok(_)) = open_most_precise(group, attr, event.precision()) {
                return second;
            }
        }
        first
    }

    fn attr(&self, group: &OpenGroup, event: &Event, settings: &Settings) -> Attr {
        let own = event.attr();
        let mut attr = settings.template;
        (attr.type_, attr.bp_type) = (own.type_, own.bp_type);
        (attr.config, attr.config1, attr.config2, attr.config3) =
            (own.config, own.config1, own.config2, own.config3);
        attr.flags |= own.flags | AttrFlags::DISABLED;
        if group.fd_count() > 0 {
            // One event is enough to report each mapping, fork and so on.
            attr.flags -= SideRecords::all().attr_flags();
        }
        if group.leader_of_incomplete_part().is_some() {
            // Members only count. They open enabled, so that the leader alone starts and stops them.
            attr.flags -= LEADER_ONLY | AttrFlags::DISABLED | AttrFlags::FREQ | AttrFlags::SIGTRAP;
            (attr.sample_period, attr.sample_type, attr.branch_sample_type) =
                (0, SampleFields::empty(), BranchFilter::empty());
        }
        if attr.sample_type.contains(SampleFields::CALLCHAIN)
            && attr.flags.contains(AttrFlags::EXCLUDE_KERNEL)
        {
            // Newer kernels deny an ordinary user call chains without this.
            attr.flags |= AttrFlags::EXCLUDE_CALLCHAIN_KERNEL;
        }
        if settings.user_reads && self.cores.count(event) {
            attr.config1 |= arch::USER_READ_CONFIG1;
        }
        attr
    }
}

fn open_most_precise(
    group: &mut OpenGroup,
    mut attr: Attr,
    precision: Precision,
) -> (Attr, Result<EventFd, Errno>) {
    let mut precisions_to_try =
        if precision == Precision::Highest && attr.sample_period != 0 { 3 } else { 0 };
    loop {
        attr.flags |=
            AttrFlags::from_bits_retain(precisions_to_try * AttrFlags::PRECISE_IP_LOW.bits());
        let place = group.place();
        let leader = group.leader_of_incomplete_part();
        let mut opened = EventFd::open(&mut attr, place.subject, place.cpu, leader);
        if matches!(opened, Err(Errno::ENODATA)) && !attr.read_format.contains(ReadFormat::GROUP) {
            opened = open_with_companion(group, attr);
        }
        if opened.is_ok() || precisions_to_try == 0 {
            return (attr, opened);
        }
        precisions_to_try -= 1;
        attr.flags -= PRECISE_IP;
    }
}

/// Some of Intel's cores sample the data source of loads only behind another event.
#[cold]
fn open_with_companion(group: &mut OpenGroup, mut attr: Attr) -> Result<EventFd, Errno> {
    let place = group.place();
    let companion = EventFd::open(&mut companion_of(&attr), place.subject, place.cpu, None)?;
    attr.flags -= AttrFlags::PINNED | AttrFlags::EXCLUSIVE;
    let sampled = EventFd::open(&mut attr, place.subject, place.cpu, Some(&companion))?;
    group.add_companion(companion)?;
    Ok(sampled)
}
