//! Each particular cause of an error, with its class and its message.

use core::fmt;

use bareperf_linux::Errno;
use bareperf_linux::process::Limit;

use super::{ErrorKind, Misuse, Operation, lean};
use crate::{Cpu, DecodeError, Fallback, MAX_EVENTS};

/// What a refused event needed permission for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Privilege {
    AnyEvent,
    Kernel,
    WholeCpu,
    OtherThread,
    Probe,
    Namespaces,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    NoPmu,
    NoSuchEvent,
    NotOnEveryCore,
    NoSuchCores,
    NoSuchFeature,
    NoPerfEvents,
    OldKernel { attr_size: u32 },
    SyscallReads(Fallback),
    Denied { wanted: Privilege, paranoid: Option<i8> },
    Blocked,
    NoEvents,
    TooManyEvents,
    KernelOnly,
    DifferentCores,
    BadBreakpoint,
    BadProbe,
    PerPackage,
    Rejected,
    IgnoredModifier,
    BadSampling,
    Misuse(Misuse),
    TooFrequent(u32),
    StackTooDeep(u32),
    LockedMemory { limit_kib: u32, per_cpu_kib: u16 },
    NoCgroup,
    NoCpuList,
    NoTracefs,
    NeverStarted,
    NeverRan,
    NeverScheduled,
    MissedThreads,
    ForeignProc,
    DescriptorLost,
    NoSuchThread,
    NoProcess,
    NoSuchCpu(Cpu),
    OfflineCpu(Cpu),
    WentOffline(Cpu),
    BrokenGroup,
    FdLimit(u32),
    FdBudget(u32),
    NoMemory,
    NoBreakpointSlot,
    GroupTooBig,
    PmuBusy,
    Evicted,
    Partial,
    Forked,
    Malformed(DecodeError),
    Lean(Errno),
    Os,
}

impl Cause {
    /// What an errno means, whichever call gave it.
    pub(crate) fn of_any_call(errno: Errno) -> Self {
        match errno {
            Errno::EMFILE => Self::FdLimit(
                Limit::OpenFiles
                    .current()
                    .and_then(|limit| limit.try_into().ok())
                    .unwrap_or(u32::MAX),
            ),
            Errno::ENOMEM => Self::NoMemory,
            Errno::EBADF => Self::DescriptorLost,
            _ => Self::Os,
        }
    }

    pub(super) const fn kind(self) -> ErrorKind {
        match self {
            Self::NoPmu
            | Self::NoSuchEvent
            | Self::NotOnEveryCore
            | Self::NoSuchCores
            | Self::NoSuchFeature
            | Self::NoPerfEvents
            | Self::NoTracefs
            | Self::OldKernel { .. }
            | Self::SyscallReads(_) => ErrorKind::NotSupported,
            Self::Denied { .. } | Self::Blocked => ErrorKind::PermissionDenied,
            Self::NoEvents
            | Self::TooManyEvents
            | Self::KernelOnly
            | Self::DifferentCores
            | Self::BadBreakpoint
            | Self::BadProbe
            | Self::PerPackage
            | Self::IgnoredModifier
            | Self::BadSampling
            | Self::Misuse(_)
            | Self::Rejected => ErrorKind::InvalidInput,
            Self::NoCgroup
            | Self::NoCpuList
            | Self::NoSuchThread
            | Self::NoProcess
            | Self::ForeignProc
            | Self::NoSuchCpu(_)
            | Self::WentOffline(_)
            | Self::OfflineCpu(_) => ErrorKind::NoSuchTarget,
            Self::TooFrequent(_)
            | Self::StackTooDeep(_)
            | Self::LockedMemory { .. }
            | Self::FdLimit(_)
            | Self::FdBudget(_)
            | Self::NoMemory
            | Self::NoBreakpointSlot => ErrorKind::LimitReached,
            Self::GroupTooBig | Self::PmuBusy | Self::Evicted => ErrorKind::NoCounter,
            Self::Partial
            | Self::NeverStarted
            | Self::NeverRan
            | Self::NeverScheduled
            | Self::MissedThreads => ErrorKind::Partial,
            Self::DescriptorLost => ErrorKind::DescriptorLost,
            Self::Forked => ErrorKind::Forked,
            Self::Lean(errno) => lean::kind(errno),
            Self::BrokenGroup | Self::Malformed(_) | Self::Os => ErrorKind::Other,
        }
    }

    pub(super) fn explain(
        self,
        operation: Operation,
        errno: Option<Errno>,
        f: &mut fmt::Formatter<'_>,
    ) -> fmt::Result {
        let text = match self {
            Self::NoPmu => {
                "no PMU is exposed to this machine, as is usual in a virtual one; software events such as task-clock work"
            }
            Self::NoSuchEvent => "this CPU or kernel has no such event",
            Self::NotOnEveryCore => {
                "one kind of core on this CPU lacks this event; name the PMU of the kind that has it"
            }
            Self::NoSuchCores => "no core of the kind that counts this event is online",
            Self::NoSuchFeature => {
                "the PMU lacks a feature that was asked for, such as a modifier or sampling"
            }
            Self::NoPerfEvents => {
                "perf_event_open is not implemented by this kernel, emulator or sandbox"
            }
            Self::OldKernel { attr_size } => {
                return write!(
                    f,
                    "this kernel is too old for a field that is set; it knows {attr_size} bytes of the attr"
                );
            }
            Self::SyscallReads(why) => return write!(f, "reads need a system call: {why}"),
            Self::Denied { wanted, paranoid } => return explain_denial(wanted, paranoid, f),
            Self::Blocked => {
                "not permitted; a seccomp filter or security module may block perf_event_open \
                 (in a container, add CAP_PERFMON)"
            }
            Self::IgnoredModifier => {
                "the kernel would ignore this modifier: clocks always count user and kernel time, and software events host and guest"
            }
            Self::BadSampling => {
                "it can be counted, but not sampled this way: its PMU may not sample, or a field, register or clock is not available"
            }
            Self::Misuse(misuse) => misuse.explanation(),
            Self::TooFrequent(limit) => {
                return write!(
                    f,
                    "the frequency is above kernel.perf_event_max_sample_rate, which is {limit}"
                );
            }
            Self::StackTooDeep(limit) => {
                return write!(
                    f,
                    "the frames are more than kernel.perf_event_max_stack, which is {limit}"
                );
            }
            Self::LockedMemory { limit_kib, per_cpu_kib } => {
                return write!(
                    f,
                    "the ring exceeds the locked memory allowed: kernel.perf_event_mlock_kb is {per_cpu_kib} for each CPU, \
                 and beyond that RLIMIT_MEMLOCK is {limit_kib} KiB; use a smaller ring, or raise it with `ulimit -l`"
                );
            }
            Self::NoCgroup => "there is no such cgroup, or it lacks the perf_event controller",
            Self::NoCpuList => {
                "there is no CPU to open it on: none chosen counts this event, or /sys is not mounted"
            }
            Self::NoTracefs => {
                "its description cannot be read; a tracepoint needs access to tracefs at /sys/kernel/tracing"
            }
            Self::NeverStarted => "it has never been started, so there is no count",
            Self::NeverRan => {
                "it was started, but its target has not run where it counts, so there is no count"
            }
            Self::NeverScheduled => {
                "it shares the counters with other events, and had no turn during some calls; use fewer events"
            }
            Self::MissedThreads => {
                "threads kept starting while the events were opened, so some may be missing and there is no whole count"
            }
            Self::ForeignProc => {
                "/proc belongs to another pid namespace, so the process's threads cannot be listed; \
                 mount this namespace's own, as `unshare --mount-proc` does"
            }
            Self::DescriptorLost => {
                "other code in this process closed or replaced the event's file descriptor; open it again, \
                 with a descriptor floor above the numbers that such code uses"
            }
            Self::NoEvents => "the list of events is empty",
            Self::TooManyEvents => {
                return write!(f, "the list has more than the limit of {MAX_EVENTS} events");
            }
            Self::KernelOnly => {
                "it happens only in the kernel, so in user space it would always count 0; drop :u"
            }
            Self::DifferentCores => {
                "it counts on other kinds of core than the rest of its group; open it apart"
            }
            Self::BadBreakpoint => {
                "the CPU cannot watch this; the address must be aligned to the length, and x86 cannot watch reads alone"
            }
            Self::BadProbe => {
                "the probe's function, file or offset does not exist, or cannot be probed"
            }
            Self::PerPackage => "it counts a whole package, not a thread; count it system-wide",
            Self::Rejected => {
                "the kernel rejects this encoding, or a modifier or target that its PMU cannot honour"
            }
            Self::NoSuchThread => "the thread does not exist, or has exited",
            Self::NoProcess => "the process does not exist, or /proc is not mounted",
            Self::NoSuchCpu(cpu) => return write!(f, "there is no CPU {cpu}"),
            Self::OfflineCpu(cpu) => return write!(f, "CPU {cpu} is offline"),
            Self::WentOffline(cpu) => {
                return write!(
                    f,
                    "CPU {cpu} went offline, which ends its events for good; open them again"
                );
            }
            Self::BrokenGroup => {
                "the kernel has broken the group up, so some of its counts are missing"
            }
            Self::FdLimit(limit) => {
                write!(f, "out of file descriptors: RLIMIT_NOFILE is {limit}")?;
                if let floor @ 1.. = bareperf_linux::ownership::floor() {
                    write!(f, ", and the descriptor floor is {floor}; lower that, or")?;
                } else {
                    f.write_str(";")?;
                }
                " raise the limit with `ulimit -n`"
            }
            Self::FdBudget(budget) => {
                return write!(
                    f,
                    "the probes' budget of {budget} file descriptors is spent, so further threads measure time alone; \
                     raise it with `ulimit -n`, or with the option `descriptors`"
                );
            }
            Self::NoMemory => "out of memory, or at the limit of vm.max_map_count",
            Self::NoBreakpointSlot => "every hardware breakpoint is in use (x86 has four)",
            Self::GroupTooBig => {
                "it opens alone, but not in this group, which needs more counters than the PMU has or spans two PMUs; \
                 use fewer events, or multiplex them"
            }
            Self::PmuBusy => "another user holds the PMU exclusively",
            Self::Evicted => {
                "pinned, but other pinned events hold the counters (the NMI watchdog takes one); \
                 close some, or multiplex, and open it again"
            }
            Self::Partial => {
                "it was counted only part of the time, being multiplexed or on another kind of core, \
                 so there is no whole count"
            }
            Self::Forked => {
                "these counters belong to the parent process; open new ones after a fork"
            }
            Self::Malformed(why) => return write!(f, "the kernel's data cannot be decoded: {why}"),
            Self::Lean(errno) => return lean::explain(errno, operation, f),
            Self::Os => {
                write!(f, "{} failed", operation.name())?;
                return errno.map_or(Ok(()), |errno| write!(f, ": {errno}"));
            }
        };
        f.write_str(text)
    }
}

/// A sysctl under `kernel.`, or 0 if it cannot be read.
pub(crate) fn setting(name: &str) -> u32 {
    bareperf_linux::file::kernel_setting(name).unwrap_or(0).unsigned_abs()
}

pub(crate) fn max_sample_rate() -> u32 {
    setting("perf_event_max_sample_rate")
}

impl Operation {
    fn name(self) -> &'static str {
        match self {
            Self::Open => "opening",
            Self::Map => "mapping memory",
            Self::Start => "starting",
            Self::Stop => "stopping",
            Self::Read => "reading",
            Self::Control => "changing the event",
            Self::Wait => "waiting",
        }
    }
}

fn explain_denial(
    wanted: Privilege,
    paranoid: Option<i8>,
    f: &mut fmt::Formatter<'_>,
) -> fmt::Result {
    let (what, highest) = match wanted {
        Privilege::AnyEvent | Privilege::OtherThread => ("any event", 2),
        Privilege::Probe | Privilege::Namespaces if paranoid > Some(2) => {
            return f.write_str(
                "permission denied: with kernel.perf_event_paranoid above 2, this needs CAP_SYS_ADMIN",
            );
        }
        Privilege::Probe => {
            return f.write_str(
                "permission denied: a kprobe needs CAP_PERFMON, and an uprobe CAP_SYS_ADMIN",
            );
        }
        Privilege::Namespaces => {
            return f.write_str("permission denied: records of namespaces need CAP_PERFMON");
        }
        Privilege::Kernel => ("counting in the kernel", 1),
        Privilege::WholeCpu => ("counting a whole CPU", 0),
    };
    f.write_str("permission denied: ")?;
    match paranoid {
        Some(level) if level <= highest && wanted == Privilege::OtherThread => f.write_str(
            "the target belongs to another user or is not dumpable; that needs CAP_PERFMON",
        ),
        Some(level) if level <= highest => write!(
            f,
            "kernel.perf_event_paranoid is {level}, which allows {what}, so this event needs CAP_PERFMON \
             or a security module refuses it"
        ),
        // Debian's and Ubuntu's kernels add these levels, and ask for more than CAP_PERFMON.
        Some(level @ 3..) => write!(
            f,
            "kernel.perf_event_paranoid is {level}, and {what} needs CAP_SYS_ADMIN or \
             `sysctl kernel.perf_event_paranoid={highest}`"
        ),
        _ => {
            match paranoid {
                Some(level) => write!(f, "kernel.perf_event_paranoid is {level}, and ")?,
                None => f.write_str("kernel.perf_event_paranoid cannot be read; ")?,
            }
            write!(f, "{what} needs CAP_PERFMON or `sysctl kernel.perf_event_paranoid={highest}`")
        }
    }
}
