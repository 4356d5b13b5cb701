//! Every kind of record.

use core::time::Duration;

use super::{
    Aux, AuxFlags, BpfEvent, Cgroup, Comm, KernelSymbol, Mmap, Namespaces, Record, RecordKind,
    Sample, Switch, Task, TextPoke, Thread,
};
use crate::words::Words;
use crate::{CgroupId, DecodeError, EventId, Reading};

/// What a [`Record`] says.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Body<'a> {
    /// A sample.
    Sample(Sample<'a>),
    /// Records were dropped here, because the ring was full or paused.
    Lost(Lost),
    /// The hardware dropped samples.
    #[non_exhaustive]
    LostSamples {
        /// How many.
        samples: u64,
    },
    /// The kernel suspended sampling, which took too much of the CPU.
    Throttle(Throttle),
    /// It resumed.
    Unthrottle(Throttle),
    /// A new mapping, from an `MMAP` or an `MMAP2` record.
    Mmap(Mmap<'a>),
    /// A thread's new name.
    Comm(Comm<'a>),
    /// A new thread or process.
    Fork(Task),
    /// The end of a thread.
    Exit(Task),
    /// A context switch, from a `SWITCH` or a `SWITCH_CPU_WIDE` record.
    Switch(Switch),
    /// The final counts of a thread that inherited the event.
    Read(ReadRecord<'a>),
    /// A thread's namespaces.
    Namespaces(Namespaces<'a>),
    /// A new cgroup.
    Cgroup(Cgroup<'a>),
    /// A kernel symbol came or went.
    KernelSymbol(KernelSymbol<'a>),
    /// A BPF program came or went.
    BpfEvent(BpfEvent),
    /// The kernel changed its own code.
    TextPoke(TextPoke<'a>),
    /// New data in the AUX area.
    Aux(Aux),
    /// An instruction trace started on this thread.
    TraceStart(Thread),
    /// The id by which the hardware marks this event's output in the AUX area.
    #[non_exhaustive]
    AuxHardwareId {
        /// The id.
        id: u64,
    },
    /// A kind that this version does not know. [`Record::bytes`] has it.
    Unknown,
}

/// A gap in the ring.
///
/// The kernel writes this only before the next record that fits, so a loss at the end of a run has
/// none. The sampler's `lost` has the full number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lost {
    /// How many records are missing, of all the events that share the ring.
    pub records: u64,
    /// The event that wrote next.
    pub id: EventId,
}

/// When an event was throttled or unthrottled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Throttle {
    /// The time, by the event's clock.
    pub time: Duration,
    /// The event.
    pub id: EventId,
    /// Its inherited copy.
    pub stream_id: EventId,
}

/// A thread's final counts.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReadRecord<'a> {
    /// The thread.
    pub thread: Thread,
    /// Its counts.
    pub reading: Reading<'a>,
}

impl<'a> Body<'a> {
    pub(super) fn decode(record: &Record<'a>, mut body: Words<'a>) -> Result<Self, DecodeError> {
        let body = &mut body;
        let misc = record.misc();
        let throttle = |body: &mut Words<'_>| {
            Ok(Throttle {
                time: Duration::from_nanos(body.u64()?),
                id: EventId::new(body.u64()?),
                stream_id: EventId::new(body.u64()?),
            })
        };
        Ok(match record.kind() {
            RecordKind::LOST => {
                Self::Lost(Lost { id: EventId::new(body.u64()?), records: body.u64()? })
            }
            RecordKind::LOST_SAMPLES => Self::LostSamples { samples: body.u64()? },
            RecordKind::THROTTLE => Self::Throttle(throttle(body)?),
            RecordKind::UNTHROTTLE => Self::Unthrottle(throttle(body)?),
            kind @ (RecordKind::MMAP | RecordKind::MMAP2) => {
                Self::Mmap(Mmap::take(body, misc, kind == RecordKind::MMAP2)?)
            }
            RecordKind::COMM => Self::Comm(Comm::take(body, misc)?),
            RecordKind::FORK => Self::Fork(Task::take(body)?),
            RecordKind::EXIT => Self::Exit(Task::take(body)?),
            RecordKind::SWITCH => Self::Switch(Switch::new(misc, None)),
            RecordKind::SWITCH_CPU_WIDE => {
                Self::Switch(Switch::new(misc, Some(Thread::take(body)?)))
            }
            RecordKind::READ => Self::Read(ReadRecord {
                thread: Thread::take(body)?,
                reading: Reading::take(record.layout.read_format, body)?,
            }),
            RecordKind::NAMESPACES => Self::Namespaces(Namespaces::take(body)?),
            RecordKind::CGROUP => Self::Cgroup(Cgroup {
                id: CgroupId::new(body.u64()?),
                path: body.bytes().c_string()?,
            }),
            RecordKind::KSYMBOL => Self::KernelSymbol(KernelSymbol::take(body)?),
            RecordKind::BPF_EVENT => Self::BpfEvent(BpfEvent::take(body)?),
            RecordKind::TEXT_POKE => Self::TextPoke(TextPoke::take(body)?),
            RecordKind::AUX => Self::Aux(Aux {
                offset: body.u64()?,
                len: body.u64()?,
                flags: AuxFlags::from_bits_retain(body.u64()?),
            }),
            RecordKind::ITRACE_START => Self::TraceStart(Thread::take(body)?),
            RecordKind::AUX_OUTPUT_HW_ID => Self::AuxHardwareId { id: body.u64()? },
            _ => Self::Unknown,
        })
    }
}
