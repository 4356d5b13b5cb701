//! Requests that make no sense, or whose result would mislead.

use super::{Cause, Error, Operation};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Misuse {
    ZeroRate,
    ClockPeriod,
    RateKind,
    PeriodImplied,
    RingTooBig,
    RingTooSmall,
    StackSize,
    FieldNeedsSetting,
    TwoWeights,
    NeedsCpu,
    NeedsIdentifier,
    RingMismatch,
    NeedsGroupFormat,
    NoSuchIndex,
    NoTimes,
    NoLostCount,
    NotForward,
    NotBackward,
    CannotMerge,
    Refresh,
    RefreshHangs,
    BreakpointStaysDeaf,
    BadSignal,
    NotTracepoint,
    BadFilter,
    SecondFilter,
    NotBreakpoint,
    NotBpfProgram,
    BpfWantsTracepoint,
    BpfWantsKprobe,
    BpfWantsPerfEvent,
    BpfNeverRuns,
    BpfOnManyProbes,
    BpfReadsTooFar,
    SecondBpf,
    InheritedProbe,
    SoftwareLeader,
    NeedsCompanion,
    Rounds,
    NeedsSlots,
}

impl Misuse {
    pub(crate) const fn during(self, operation: Operation) -> Error {
        Error::new(operation, Cause::Misuse(self))
    }

    pub(super) const fn explanation(self) -> &'static str {
        match self {
            Self::NeedsSlots => {
                "a topdown- event opens only in a group that `slots` leads, as in {slots,topdown-retiring}, and cannot \
                 sample; the metrics of the group `topdown` arrange that"
            }
            Self::Rounds => "a comparison takes from 6 to 1,000,000 rounds",
            Self::ZeroRate => "a period or frequency must be from 1 to 2^63 - 1",
            Self::ClockPeriod => {
                "a clock's period must be at least 10000 ns; the kernel would lengthen a shorter one unsaid"
            }
            Self::RateKind => {
                "a sampler opened with a period cannot change to a frequency, nor the reverse"
            }
            Self::PeriodImplied => {
                "samples of this event take their PERIOD from the open, so it cannot change; leave that field out"
            }
            Self::RingTooBig => "a ring holds at most 1 GiB",
            Self::RingTooSmall => "one sample with its user stack would not fit in the ring",
            Self::StackSize => "a user stack must be a multiple of 8 bytes, from 8 to 65528",
            Self::FieldNeedsSetting => {
                "registers, the user stack and branch stacks need a mask or size; ask for them with their own methods"
            }
            Self::TwoWeights => "WEIGHT and WEIGHT_STRUCT cannot both be sampled",
            Self::NeedsCpu => {
                "the kernel gives several threads one ring only on one CPU; add on_cpu, or use PerCpuSampler"
            }
            Self::NeedsIdentifier => {
                "events that share a ring must all sample IDENTIFIER, which tells their records apart"
            }
            Self::RingMismatch => "events that share a ring must have the same clock and direction",
            Self::NeedsGroupFormat => "a group's read format must have GROUP",
            Self::NoSuchIndex => "the sampler has no event with that index",
            Self::NoTimes => "a Count needs both times, which the chosen read format lacks",
            Self::NoLostCount => {
                "the read format lacks LOST, by choice or because the kernel is older than 6.0"
            }
            Self::NotForward => "an overwriting ring cannot be drained; take a snapshot",
            Self::NotBackward => "only an overwriting ring has snapshots; drain this one",
            Self::CannotMerge => {
                "merging CPUs needs a ring that is not overwritten, and a clock other than Clock::Perf"
            }
            Self::Refresh => {
                "a refresh needs 1 to 2^31 - 1 overflows, and an event that is not inherited and is on one PMU"
            }
            Self::RefreshHangs => "refreshing a clock event can hang Linux 6.16 and 6.17",
            Self::BreakpointStaysDeaf => {
                "since Linux 6.16, only the watched thread can restart a breakpoint after a refresh"
            }
            Self::BadSignal => "there is no such signal",
            Self::NotTracepoint => "only tracepoints and probes take a filter",
            Self::BadFilter => {
                "the kernel cannot parse the filter; the tracepoint's format file lists its fields"
            }
            Self::SecondFilter => "it already has a filter, which cannot be replaced",
            Self::NotBreakpoint => "only a breakpoint can be moved, and only to another breakpoint",
            Self::NotBpfProgram => "the descriptor is not that of a BPF program",
            Self::BpfWantsTracepoint => {
                "wrong type of BPF program; a tracepoint takes BPF_PROG_TYPE_TRACEPOINT"
            }
            Self::BpfWantsKprobe => "wrong type of BPF program; a probe takes BPF_PROG_TYPE_KPROBE",
            Self::BpfWantsPerfEvent => {
                "wrong type of BPF program; this event takes BPF_PROG_TYPE_PERF_EVENT"
            }
            Self::BpfNeverRuns => {
                "a BPF program on this event runs only on overflow, so it needs a sampler"
            }
            Self::BpfOnManyProbes => {
                "this handle has a probe for each CPU or thread, and the program would run once for each on every hit; \
                 attach it to one Counter, and it runs everywhere"
            }
            Self::BpfReadsTooFar => {
                "the BPF program reads past the end of this tracepoint's record"
            }
            Self::SecondBpf => "a BPF program is attached already, and cannot be replaced",
            Self::InheritedProbe => {
                "a probe that is given by name or path cannot be inherited, because the kernel would make the target's \
                 forks and new threads fail; count one thread or whole CPUs, or define the probe in tracefs and open \
                 it as a tracepoint"
            }
            Self::SoftwareLeader => {
                "on a hybrid CPU, children would count the hardware events twice in a group that a software event \
                 samples; sample a hardware event, or open them apart"
            }
            Self::NeedsCompanion => {
                "this CPU samples the data source of loads only in a group that mem-loads-aux leads, which is opened \
                 for a lone event; sample it with no other event and no GROUP format"
            }
        }
    }
}
