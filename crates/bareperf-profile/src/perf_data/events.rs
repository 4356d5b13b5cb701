//! The events as the file describes them, which is as its records are laid out.

use bareperf::{PmuType, SampleFields, SideRecords};
use bareperf_core::abi::{Attr, AttrFlags};

use super::SECTION_SIZE;
use crate::Subject;
use crate::rings::{Rings, Stream};

/// `perf` refuses an attr longer than its own. This is that of Linux 4.1.
const SHORTEST_ATTR: usize = 112;

#[derive(Debug)]
pub(super) struct Described {
    pub(super) attr: Attr,
    pub(super) name: String,
    /// What tells its records from the others'. A lone event needs none.
    pub(super) id: Option<u64>,
}

#[derive(Debug)]
pub(super) struct Events {
    pub(super) list: Vec<Described>,
    pub(super) attr_size: usize,
}

impl Events {
    pub(super) fn new(
        rings: &Rings,
        names: impl Iterator<Item = String>,
        has_stack_copies: bool,
        subject: &Subject,
    ) -> Self {
        let are_several = rings.events().len() > 1;
        let mut list = Vec::new();
        let mut attr_size = SHORTEST_ATTR;
        for (position, name) in names.enumerate() {
            let mut attr = rings.first(Stream::Samples(position)).attr();
            // `perf` would want a tracepoint's format, though no sample here has its fields.
            if attr.type_ == PmuType::TRACEPOINT.get() {
                attr.type_ = PmuType::RAW.get();
            }
            if position == 0 {
                let side_records = AttrFlags::from_bits_retain(SideRecords::all().bits());
                attr.flags |= rings.first(Stream::Side).attr().flags & side_records;
            }
            if has_stack_copies {
                attr.flags |= AttrFlags::EXCLUDE_CALLCHAIN_USER;
            } else {
                attr.sample_type -= SampleFields::REGS_USER | SampleFields::STACK_USER;
                attr.sample_regs_user = 0;
                attr.sample_stack_user = 0;
            }
            attr.sample_type.set(SampleFields::IDENTIFIER, are_several);
            attr.sample_type.set(SampleFields::CPU, subject.is_the_machine());
            let last_used = attr.to_bytes().as_ref().iter().rposition(|byte| *byte != 0);
            attr_size = attr_size.max((last_used.unwrap_or(0) + 1).next_multiple_of(8));
            list.push(Described { attr, name, id: are_several.then_some(position as u64 + 1) });
        }
        Self { list, attr_size }
    }

    pub(super) fn include_the_kernel(&self) -> bool {
        self.list.iter().any(|event| !event.attr.flags.contains(AttrFlags::EXCLUDE_KERNEL))
    }

    pub(super) fn attr_bytes(&self, event: &Described) -> Vec<u8> {
        let mut attr = event.attr;
        attr.size = self.attr_size as u32;
        attr.to_bytes().as_ref()[..self.attr_size].to_vec()
    }

    /// An entry is an attr, and the section with its ids.
    pub(super) fn entry_size(&self) -> u64 {
        self.attr_size as u64 + SECTION_SIZE
    }

    /// The entries, to be written at `start`, and then the ids.
    pub(super) fn sections(&self, start: u64) -> Vec<u8> {
        let ids_start = start + self.entry_size() * self.list.len() as u64;
        let mut entries = Vec::new();
        let mut ids = Vec::new();
        for event in &self.list {
            let mut section = [0, 0];
            if let Some(id) = event.id {
                section = [ids_start + ids.len() as u64, 8];
                ids.extend(id.to_ne_bytes());
            }
            entries.extend(self.attr_bytes(event));
            entries.extend(section.map(u64::to_ne_bytes).as_flattened());
        }
        [entries, ids].concat()
    }
}
