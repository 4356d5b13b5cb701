//! The fields of a sample.

use core::time::Duration;

use super::layout::{Fixed, Later, take_raw, take_sized, take_stack};
use super::{
    BranchStack, Bytes, Callchain, DataSource, Record, Registers, SampleFields, Thread, Weight,
};
use crate::words::{Words, halves};
use crate::{CgroupId, Cpu, EventId, Reading};

/// A sample whose length has been checked. Each field is read when asked for, and is `None` unless
/// it was among the [`SampleFields`].
#[derive(Clone, Copy, Debug)]
pub struct Sample<'a>(pub(super) Record<'a>);

impl<'a> Sample<'a> {
    #[inline]
    fn fixed(&self, field: Fixed) -> Option<u64> {
        self.0.words.get(self.0.layout.position(field))
    }

    #[inline(always)]
    fn later(&self, field: Later) -> Option<Words<'a>> {
        self.0.layout.find(self.0.words, field)
    }

    #[inline]
    fn later_word(&self, field: Later) -> Option<u64> {
        self.later(field)?.get(0)
    }

    /// The instruction pointer.
    #[inline]
    #[must_use]
    pub fn ip(&self) -> Option<u64> {
        self.fixed(Fixed::Ip)
    }

    /// Whether the hardware vouches that [`ip`](Self::ip) is the very instruction.
    #[must_use]
    pub fn ip_is_exact(&self) -> bool {
        self.0.misc() & 1 << 14 != 0
    }

    /// The thread.
    #[inline]
    #[must_use]
    pub fn thread(&self) -> Option<Thread> {
        self.fixed(Fixed::Tid).map(Thread::from_word)
    }

    /// The time, by the event's clock.
    #[inline]
    #[must_use]
    pub fn time(&self) -> Option<Duration> {
        self.time_ns().map(Duration::from_nanos)
    }

    /// The same in nanoseconds, which spares a hot loop a division.
    #[inline]
    #[must_use]
    pub fn time_ns(&self) -> Option<u64> {
        self.fixed(Fixed::Time)
    }

    /// The address of the data.
    #[inline]
    #[must_use]
    pub fn address(&self) -> Option<u64> {
        self.fixed(Fixed::Addr)
    }

    /// The event's id, from either field that holds it.
    #[inline]
    #[must_use]
    pub fn id(&self) -> Option<EventId> {
        self.fixed(Fixed::Identifier).or(self.fixed(Fixed::Id)).map(EventId::new)
    }

    /// The id of the inherited copy of the event.
    #[inline]
    #[must_use]
    pub fn stream_id(&self) -> Option<EventId> {
        self.fixed(Fixed::StreamId).map(EventId::new)
    }

    /// The CPU.
    #[inline]
    #[must_use]
    pub fn cpu(&self) -> Option<Cpu> {
        self.fixed(Fixed::Cpu).map(|word| Cpu::new(halves(word).0))
    }

    /// How many events the sample stands for.
    #[inline]
    #[must_use]
    pub fn period(&self) -> Option<u64> {
        self.fixed(Fixed::Period).or(self.0.layout.implied_period)
    }

    /// The counts at that moment, since the open.
    #[must_use]
    pub fn reading(&self) -> Option<Reading<'a>> {
        Reading::take(self.0.layout.read_format, &mut self.later(Later::Read)?).ok()
    }

    /// The call chain.
    #[inline(always)]
    #[must_use]
    pub fn callchain(&self) -> Option<Callchain<'a>> {
        let mut field = self.later(Later::Callchain)?;
        if self.0.layout.ends_in_callchain() {
            field.from(1).map(Callchain)
        } else {
            Callchain::take(&mut field).ok()
        }
    }

    /// A tracepoint's fields, or what a BPF program wrote. Up to seven bytes of padding follow the
    /// data, and they may hold old contents of the ring.
    #[must_use]
    pub fn raw(&self) -> Option<Bytes<'a>> {
        take_raw(&mut self.later(Later::Raw)?).ok()
    }

    /// The last branches taken.
    #[must_use]
    pub fn branch_stack(&self) -> Option<BranchStack<'a>> {
        let Record { layout, words, .. } = self.0;
        BranchStack::take(
            layout.branches,
            layout.indexes_empty_stack(words),
            &mut self.later(Later::BranchStack)?,
        )
        .ok()
    }

    /// The registers in user space. A kernel thread has none.
    #[must_use]
    pub fn user_registers(&self) -> Option<Registers<'a>> {
        Registers::take(self.0.layout.user_registers, &mut self.later(Later::RegsUser)?).ok()?
    }

    /// The top of the user stack, as far as the kernel could read it.
    #[must_use]
    pub fn user_stack(&self) -> Option<Bytes<'a>> {
        take_stack(&mut self.later(Later::StackUser)?).ok()
    }

    /// What the event cost.
    #[must_use]
    pub fn weight(&self) -> Option<Weight> {
        let in_parts = self.0.layout.fields.contains(SampleFields::WEIGHT_STRUCT);
        self.later_word(Later::Weight).map(|word| Weight::new(word, in_parts))
    }

    /// Where in the memory hierarchy the data was.
    #[must_use]
    pub fn data_source(&self) -> Option<DataSource> {
        self.later_word(Later::DataSrc).map(DataSource)
    }

    /// Why a hardware transaction aborted: `PERF_TXN_*` bits, and the user's code in the upper half.
    #[must_use]
    pub fn transaction(&self) -> Option<u64> {
        self.later_word(Later::Transaction)
    }

    /// The registers at the interrupt.
    #[must_use]
    pub fn interrupt_registers(&self) -> Option<Registers<'a>> {
        Registers::take(self.0.layout.interrupt_registers, &mut self.later(Later::RegsIntr)?)
            .ok()?
    }

    /// The physical address of the data, or 0 if it has none.
    #[must_use]
    pub fn physical_address(&self) -> Option<u64> {
        self.later_word(Later::PhysAddr)
    }

    /// The thread's cgroup.
    #[must_use]
    pub fn cgroup(&self) -> Option<CgroupId> {
        self.later_word(Later::Cgroup).map(CgroupId::new)
    }

    /// The bytes in the data's page, or 0 if it is not mapped.
    #[must_use]
    pub fn data_page_size(&self) -> Option<u64> {
        self.later_word(Later::DataPageSize)
    }

    /// The bytes in the code's page, or 0 if it is not mapped.
    #[must_use]
    pub fn code_page_size(&self) -> Option<u64> {
        self.later_word(Later::CodePageSize)
    }

    /// A piece of the AUX trace.
    #[must_use]
    pub fn aux(&self) -> Option<Bytes<'a>> {
        take_sized(&mut self.later(Later::Aux)?).ok()
    }
}
