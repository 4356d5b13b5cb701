//! Where an event's records have which fields.

use super::header::header;
use super::{BranchFilter, RecordKind, SampleFields};
use crate::abi::{Attr, AttrFlags};
use crate::words::{Word, Words, halves};
use crate::{DecodeError, EventId, ReadFormat, Reading};

/// The one-word fields that start a sample, in the kernel's order.
#[derive(Clone, Copy)]
pub(super) enum Fixed {
    Identifier,
    Ip,
    Tid,
    Time,
    Addr,
    Id,
    StreamId,
    Cpu,
    Period,
}

const FIXED: [SampleFields; 9] = {
    use SampleFields as F;
    [F::IDENTIFIER, F::IP, F::TID, F::TIME, F::ADDR, F::ID, F::STREAM_ID, F::CPU, F::PERIOD]
};

/// The fields that follow, from the first whose length varies. This is not the order of their bits.
#[derive(Clone, Copy)]
pub(super) enum Later {
    Read,
    Callchain,
    Raw,
    BranchStack,
    RegsUser,
    StackUser,
    Weight,
    DataSrc,
    Transaction,
    RegsIntr,
    PhysAddr,
    Cgroup,
    DataPageSize,
    CodePageSize,
    Aux,
}

const LATER: [(Later, SampleFields); 15] = {
    use SampleFields as F;
    [
        (Later::Read, F::READ),
        (Later::Callchain, F::CALLCHAIN),
        (Later::Raw, F::RAW),
        (Later::BranchStack, F::BRANCH_STACK),
        (Later::RegsUser, F::REGS_USER),
        (Later::StackUser, F::STACK_USER),
        (Later::Weight, F::WEIGHT.union(F::WEIGHT_STRUCT)),
        (Later::DataSrc, F::DATA_SRC),
        (Later::Transaction, F::TRANSACTION),
        (Later::RegsIntr, F::REGS_INTR),
        (Later::PhysAddr, F::PHYS_ADDR),
        (Later::Cgroup, F::CGROUP),
        (Later::DataPageSize, F::DATA_PAGE_SIZE),
        (Later::CodePageSize, F::CODE_PAGE_SIZE),
        (Later::Aux, F::AUX),
    ]
};

const CALLCHAIN_ALONE: u16 = 1 << Later::Callchain as u16;

/// A position past the end of any record, so that an absent field needs no test of its own.
const ABSENT: u16 = u16::MAX;

/// The layout of one event's records, worked out once from its attr.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The word of each fixed field, with the header as word 0.
    positions: [u16; FIXED.len()],
    fixed_words: u16,
    /// A bit for each later field present, in their order.
    later: u16,
    pub(super) fields: SampleFields,
    pub(super) has_origin: bool,
    pub(super) read_format: ReadFormat,
    pub(super) branches: BranchFilter,
    pub(super) user_registers: u64,
    pub(super) interrupt_registers: u64,
    pub(super) implied_period: Option<u64>,
    pub(super) id: Option<EventId>,
    pub(super) source_index: usize,
}

impl Layout {
    /// The layout of an event opened with `attr`.
    ///
    /// # Errors
    /// If the attr asks for a field that this version does not know, which could stand anywhere.
    pub fn new(attr: &Attr) -> Result<Self, DecodeError> {
        let fields = attr.sample_type;
        let known =
            SampleFields::all().contains(fields) && ReadFormat::all().contains(attr.read_format);
        if !known || !BranchFilter::all().contains(attr.branch_sample_type) {
            return Err(DecodeError::UnknownFormat);
        }
        let mut fixed_words = 1;
        let positions = FIXED.map(|field| {
            let position = if fields.contains(field) { fixed_words } else { ABSENT };
            fixed_words += u16::from(position != ABSENT);
            position
        });
        let later = LATER
            .iter()
            .filter(|(_, field)| fields.intersects(*field))
            .fold(0, |mask, (later, _)| mask | 1 << *later as u16);
        Ok(Self {
            positions,
            fixed_words,
            later,
            fields,
            has_origin: attr.flags.contains(AttrFlags::SAMPLE_ID_ALL),
            read_format: attr.read_format,
            branches: attr.branch_sample_type,
            user_registers: attr.sample_regs_user,
            interrupt_registers: attr.sample_regs_intr,
            implied_period: None,
            id: None,
            source_index: 0,
        })
    }

    /// Gives this period to samples that hold none.
    #[must_use]
    pub const fn with_period(mut self, period: u64) -> Self {
        self.implied_period = Some(period);
        self
    }

    /// For a shared ring: the id that marks this event's records, and the index that they report.
    #[must_use]
    pub const fn for_event(mut self, id: EventId, index: usize) -> Self {
        (self.id, self.source_index) = (Some(id), index);
        self
    }

    #[inline]
    pub(super) fn position(&self, field: Fixed) -> usize {
        self.positions.get(field as usize).map_or(usize::MAX, |position| usize::from(*position))
    }

    /// The header of every sample, less its `misc`, if they all have the same size.
    #[inline]
    pub(super) fn plain_header(&self) -> Option<u64> {
        (self.later == 0).then(|| header(RecordKind::SAMPLE, 0, self.fixed_words.wrapping_mul(8)))
    }

    #[inline]
    pub(super) fn has_callchain_alone(&self) -> bool {
        self.later == CALLCHAIN_ALONE
    }

    /// The header and the fixed fields.
    #[inline]
    pub(super) fn fixed_words(&self) -> usize {
        self.fixed_words.into()
    }

    /// Why the fields do not fill the sample exactly, if they do not.
    #[inline(always)]
    pub(super) fn misfit(&self, sample: Words<'_>) -> Option<DecodeError> {
        let fixed = usize::from(self.fixed_words);
        // The two usual layouts need no walk.
        let fits = match self.later {
            0 => sample.len() == fixed,
            CALLCHAIN_ALONE => {
                sample.get(fixed).is_some_and(|frames| frames == (sample.len() - fixed - 1) as u64)
            }
            _ => false,
        };
        if fits { None } else { self.misfit_by_walking(sample.head, sample.tail) }
    }

    #[cold]
    #[inline(never)]
    fn misfit_by_walking(&self, head: &[Word], tail: &[Word]) -> Option<DecodeError> {
        let sample = Words { head, tail };
        self.fill(sample, self.indexes_empty_stack(sample)).err()
    }

    /// Whether the fields fill the sample only if an empty branch stack has its index.
    pub(super) fn indexes_empty_stack(&self, sample: Words<'_>) -> bool {
        self.branches.contains(BranchFilter::HW_INDEX)
            && self.fill(sample, false).is_err()
            && self.fill(sample, true).is_ok()
    }

    fn fill(&self, sample: Words<'_>, indexes_empty_stack: bool) -> Result<(), DecodeError> {
        if self.skip(sample, self.later, indexes_empty_stack)?.len() == 0 {
            Ok(())
        } else {
            Err(DecodeError::TrailingBytes)
        }
    }

    /// The sample from the start of a later field on, if it has that field.
    #[inline(always)]
    pub(super) fn find<'a>(&self, sample: Words<'a>, field: Later) -> Option<Words<'a>> {
        let bit = 1 << field as u16;
        sample.from(match self.later & (bit - 1) {
            _ if self.later & bit == 0 => return None,
            0 => self.fixed_words.into(),
            earlier => self.words_before(sample.head, sample.tail, earlier)?,
        })
    }

    #[cold]
    #[inline(never)]
    fn words_before(&self, head: &[Word], tail: &[Word], earlier: u16) -> Option<usize> {
        let sample = Words { head, tail };
        sample
            .len()
            .checked_sub(self.skip(sample, earlier, self.indexes_empty_stack(sample)).ok()?.len())
    }

    /// Whether the call chain is a sample's last field.
    #[inline]
    pub(super) fn ends_in_callchain(&self) -> bool {
        self.later >> Later::Callchain as u16 == 1
    }

    /// What follows the fixed fields and the later ones in `mask`.
    fn skip<'a>(
        &self,
        mut rest: Words<'a>,
        mask: u16,
        indexes_empty_stack: bool,
    ) -> Result<Words<'a>, DecodeError> {
        rest.take(self.fixed_words.into())?;
        for (field, _) in LATER.iter().filter(|(field, _)| mask >> *field as u16 & 1 == 1) {
            match field {
                Later::Read => _ = Reading::take(self.read_format, &mut rest)?,
                Later::Callchain => _ = super::Callchain::take(&mut rest)?,
                Later::Raw => _ = take_raw(&mut rest)?,
                Later::BranchStack => {
                    _ = super::BranchStack::take(self.branches, indexes_empty_stack, &mut rest)?
                }
                Later::RegsUser => _ = super::Registers::take(self.user_registers, &mut rest)?,
                Later::RegsIntr => _ = super::Registers::take(self.interrupt_registers, &mut rest)?,
                Later::StackUser => _ = take_stack(&mut rest)?,
                Later::Aux => _ = take_sized(&mut rest)?,
                _ => _ = rest.u64()?,
            }
        }
        Ok(rest)
    }
}

/// A 32-bit length, then the data, which pads the two to whole words.
pub(super) fn take_raw<'a>(rest: &mut Words<'a>) -> Result<super::Bytes<'a>, DecodeError> {
    let len = u64::from(halves(rest.get(0).ok_or(DecodeError::Truncated)?).0);
    rest.items((len + 4).div_ceil(8), 1)?.bytes().slice(4, len as usize)
}

pub(super) fn take_sized<'a>(rest: &mut Words<'a>) -> Result<super::Bytes<'a>, DecodeError> {
    let len = rest.u64()?;
    rest.items(len.div_ceil(8), 1)?.bytes().slice(0, len as usize)
}

/// The room, and unless there is none, how much of it the kernel could fill.
pub(super) fn take_stack<'a>(rest: &mut Words<'a>) -> Result<super::Bytes<'a>, DecodeError> {
    let room = take_sized(rest)?;
    let filled = rest.u64_if(!room.is_empty())?.unwrap_or(0);
    usize::try_from(filled)
        .ok()
        .and_then(|filled| room.slice(0, filled).ok())
        .ok_or(DecodeError::BadSize)
}
