//! One sampling event, before it has a ring.

use core::sync::atomic::AtomicBool;

use bareperf_core::abi::AttrFlags;
use bareperf_core::record::Layout;
use bareperf_linux::heap::heap_sort;
use bareperf_linux::{Errno, MappedVec};

use crate::error::Misuse;
use crate::open::{Plan, Settings};
use crate::target::Who;
use crate::{
    Dynamic, Error, Group, Operation, Rate, ReadFormat, SampleFields, Sampling, Target, Tid,
    current_tid,
};

#[derive(Debug)]
pub(super) struct Source {
    pub(super) group: Group,
    pub(super) layout: Layout,
    /// Whether samples get their `PERIOD` from the open, and not from the kernel.
    pub(super) period_is_implied: bool,
    pub(super) was_refreshed: AtomicBool,
    pub(super) opened_by: Tid,
}

impl Source {
    pub(super) fn open(
        plan: &mut Plan<'_>,
        target: Target,
        sampling: &Sampling,
    ) -> Result<Self, Error> {
        let event = plan.event(0);
        let refuse = |misuse: Misuse| misuse.during(Operation::Open).blaming(0, &event);
        let is_one_thread =
            matches!(target.who, Who::One(_)) && !target.flags.contains(AttrFlags::INHERIT);
        if target.cpu.is_none() && !is_one_thread {
            return Err(refuse(Misuse::NeedsCpu));
        }
        let mut attr = sampling.template().map_err(refuse)?;
        attr.flags |= target.flags;
        let rate = plan
            .named_leader()
            .and_then(|named| named.period())
            .map_or(sampling.rate, |period| Rate::Period(period.get()));
        attr.sample_period = rate.checked_for(&event).map_err(refuse)?;
        attr.flags.set(AttrFlags::FREQ, matches!(rate, Rate::Frequency(_)));

        // Asked for this field, the kernel ignores a software event's period and samples every hit.
        let is_hit_by_hit =
            !plan.cores.count(&event) && !event.is_clock() && matches!(rate, Rate::Period(_));
        let period_is_implied = is_hit_by_hit && attr.sample_type.contains(SampleFields::PERIOD);
        let implied = (period_is_implied && attr.sample_period > 1).then_some(attr.sample_period);
        attr.sample_type.set(
            SampleFields::PERIOD,
            attr.sample_type.contains(SampleFields::PERIOD) && implied.is_none(),
        );

        let group_flag = if plan.all().len() > 1 { ReadFormat::GROUP } else { ReadFormat::empty() };
        attr.read_format =
            sampling.read_format.unwrap_or(ReadFormat::TIMES | ReadFormat::LOST | group_flag);
        if !attr.read_format.contains(group_flag) {
            return Err(refuse(Misuse::NeedsGroupFormat));
        }
        let mut open = |template| {
            Group::<Dynamic>::open_plan(
                plan,
                target,
                &Settings { template, user_reads: false, read_by_owner: false },
            )
        };
        let group = match open(attr) {
            // Linux has counted losses for each event only since 6.0.
            Err(error)
                if error.errno() == Some(Errno::EINVAL.get()) && sampling.read_format.is_none() =>
            {
                attr.read_format -= ReadFormat::LOST;
                open(attr)
            }
            opened => opened,
        }?;
        let layout = Layout::new(&attr)?;
        Ok(Self {
            group,
            layout: implied.map_or(layout, |period| layout.with_period(period)),
            period_is_implied,
            was_refreshed: false.into(),
            opened_by: current_tid(),
        })
    }

    /// Adds a layout for each of its descriptors, in order of id. The kernel's ids only rise, so
    /// they follow those of any source that opened earlier.
    pub(super) fn append_layouts(
        &self,
        index: usize,
        layouts: &mut MappedVec<Layout>,
    ) -> Result<(), Error> {
        if !self.group.leader.attr.sample_type.contains(SampleFields::IDENTIFIER) {
            return Err(self.group.misuse(Misuse::NeedsIdentifier));
        }
        let no_memory = |errno| Error::os(Operation::Map, errno);
        let mut ids = MappedVec::new();
        for leader in self.group.leaders() {
            let id = leader.id().map_err(|errno| Error::os(Operation::Control, errno))?;
            ids.push(id).map_err(no_memory)?;
        }
        heap_sort(&mut ids, |id| *id);
        ids.iter()
            .try_for_each(|id| layouts.push(self.layout.for_event(*id, index)))
            .map_err(no_memory)
    }
}
