//! What every record has.

use core::time::Duration;

use super::{Body, Bytes, Layout, Sample, SampleFields, Thread};
use crate::words::{Words, halves, quarters};
use crate::{Cpu, DecodeError, EventId};

/// The type of a [`Record`]. A newer kernel may write kinds that have no constant here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RecordKind(u32);

macro_rules! kinds {
    ($($name:ident = $number:literal)+) => {
        impl RecordKind {
            $(#[doc = concat!("`PERF_RECORD_", stringify!($name), "`.")] pub const $name: Self = Self($number);)+

            pub(super) const fn is_known(self) -> bool {
                matches!(self, $(Self::$name)|+)
            }
        }
    };
}

kinds! {
    MMAP = 1 LOST = 2 COMM = 3 EXIT = 4 THROTTLE = 5 UNTHROTTLE = 6 FORK = 7 READ = 8 SAMPLE = 9 MMAP2 = 10
    AUX = 11 ITRACE_START = 12 LOST_SAMPLES = 13 SWITCH = 14 SWITCH_CPU_WIDE = 15 NAMESPACES = 16
    KSYMBOL = 17 BPF_EVENT = 18 CGROUP = 19 TEXT_POKE = 20 AUX_OUTPUT_HW_ID = 21
}

impl RecordKind {
    /// The kernel's number.
    #[must_use]
    pub const fn get(self) -> u32 {
        self.0
    }

    #[inline]
    pub(super) fn of(header: u64) -> Self {
        Self(halves(header).0)
    }
}

/// A header from its fields.
#[inline]
pub(super) const fn header(kind: RecordKind, misc: u16, size: u16) -> u64 {
    let ([a, b, c, d], [e, f], [g, h]) =
        (kind.0.to_ne_bytes(), misc.to_ne_bytes(), size.to_ne_bytes());
    u64::from_ne_bytes([a, b, c, d, e, f, g, h])
}

pub(super) const MISC_BITS: u64 = header(RecordKind(0), u16::MAX, 0);

#[inline]
pub(super) fn size_in_bytes(header: u64) -> usize {
    quarters(halves(header).1).1.into()
}

/// Where the CPU was running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CpuMode {
    /// The kernel does not say.
    Unknown,
    /// In the kernel.
    Kernel,
    /// In user space.
    User,
    /// In the hypervisor.
    Hypervisor,
    /// In a virtual machine's kernel.
    GuestKernel,
    /// In a virtual machine's user space.
    GuestUser,
}

/// Where and when a record arose, as far as the sampled fields tell: the kernel's `sample_id`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Origin {
    /// The thread.
    pub thread: Option<Thread>,
    /// The time, by the event's clock.
    pub time: Option<Duration>,
    /// The event.
    pub id: Option<EventId>,
    /// The inherited copy of the event.
    pub stream_id: Option<EventId>,
    /// The CPU.
    pub cpu: Option<Cpu>,
}

const ORIGIN_FIELDS: SampleFields = {
    use SampleFields as F;
    F::TID.union(F::TIME).union(F::ID).union(F::STREAM_ID).union(F::CPU).union(F::IDENTIFIER)
};

/// One record, which borrows its ring. Only its header has been read so far.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub(super) header: u64,
    /// All of it, from the header on.
    pub(super) words: Words<'a>,
    pub(super) layout: &'a Layout,
    pub(super) is_checked_sample: bool,
}

impl<'a> Record<'a> {
    /// Its type.
    #[inline]
    #[must_use]
    pub fn kind(&self) -> RecordKind {
        RecordKind::of(self.header)
    }

    /// The header's `misc` bits, whose meaning depends on the kind.
    #[inline]
    #[must_use]
    pub fn misc(&self) -> u16 {
        quarters(halves(self.header).1).0
    }

    /// Where the CPU was running.
    #[must_use]
    pub fn cpu_mode(&self) -> CpuMode {
        match self.misc() & 7 {
            1 => CpuMode::Kernel,
            2 => CpuMode::User,
            3 => CpuMode::Hypervisor,
            4 => CpuMode::GuestKernel,
            5 => CpuMode::GuestUser,
            _ => CpuMode::Unknown,
        }
    }

    /// Which of the events that share the ring wrote it, in the order of adding.
    #[inline]
    #[must_use]
    pub fn source_index(&self) -> usize {
        self.layout.source_index
    }

    /// The whole record, header included.
    #[inline]
    #[must_use]
    pub fn bytes(&self) -> Bytes<'a> {
        self.words.bytes()
    }

    /// The sample, if it is one. This is [`decode`](Self::decode) for loops that want nothing else.
    ///
    /// # Errors
    /// If its fields do not fill it exactly.
    #[inline(always)]
    pub fn sample(&self) -> Result<Option<Sample<'a>>, DecodeError> {
        if self.is_checked_sample {
            return Ok(Some(Sample(*self)));
        } else if self.kind() != RecordKind::SAMPLE {
            return Ok(None);
        }
        match self.layout.misfit(self.words) {
            None => Ok(Some(Sample(*self))),
            Some(error) => Err(error),
        }
    }

    /// What it says.
    ///
    /// # Errors
    /// If it is malformed. An unknown kind is [`Body::Unknown`], not an error.
    #[inline]
    pub fn decode(&self) -> Result<Body<'a>, DecodeError> {
        match self.sample()? {
            Some(sample) => Ok(Body::Sample(sample)),
            None if self.kind().is_known() => Body::decode(self, self.split()?.0),
            None => Ok(Body::Unknown),
        }
    }

    /// Where and when it arose. Of an unknown kind of record, nothing is known.
    ///
    /// # Errors
    /// If it is malformed.
    pub fn origin(&self) -> Result<Origin, DecodeError> {
        if let Some(sample) = self.sample()? {
            let thread = sample.thread();
            let time = sample.time();
            let id = sample.id();
            let stream_id = sample.stream_id();
            return Ok(Origin { thread, time, id, stream_id, cpu: sample.cpu() });
        } else if !self.kind().is_known() || !self.layout.has_origin {
            return Ok(Origin::default());
        }
        let mut words = self.split()?.1;
        let mut field = |field: SampleFields| words.u64_if(self.layout.fields.contains(field));
        let mut origin = Origin {
            thread: field(SampleFields::TID)?.map(Thread::from_word),
            time: field(SampleFields::TIME)?.map(Duration::from_nanos),
            id: field(SampleFields::ID)?.map(EventId::new),
            stream_id: field(SampleFields::STREAM_ID)?.map(EventId::new),
            cpu: field(SampleFields::CPU)?.map(|word| Cpu::new(halves(word).0)),
        };
        origin.id = field(SampleFields::IDENTIFIER)?.map(EventId::new).or(origin.id);
        Ok(origin)
    }

    /// The body, and the origin that ends any record but a sample.
    fn split(&self) -> Result<(Words<'a>, Words<'a>), DecodeError> {
        let origin = if self.layout.has_origin {
            (self.layout.fields & ORIGIN_FIELDS).bits().count_ones()
        } else {
            0
        };
        let mut rest = self.words;
        rest.u64()?;
        let body =
            rest.take(rest.len().checked_sub(origin as usize).ok_or(DecodeError::Truncated)?)?;
        Ok((body, rest))
    }
}
