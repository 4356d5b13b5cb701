//! Working out why the kernel refused an event. Its errno alone rarely tells.

use bareperf_core::abi::{Attr, AttrFlags};
use bareperf_core::record::SampleFields;
use bareperf_linux::{Errno, EventFd, Subject, file};

use super::helpers::plain_copy;
use super::{Cores, Place};
use crate::error::{Cause, Misuse, Privilege, max_sample_rate, setting};
use crate::{Cpu, Error, Event, NamedEvent, Operation, PmuType};

/// A failed `perf_event_open`, and what is known around it.
pub(super) struct Refusal<'a> {
    pub(super) errno: Errno,
    pub(super) attr: &'a Attr,
    pub(super) named: Option<&'a NamedEvent>,
    pub(super) place: Place,
    pub(super) cores: &'a Cores,
    /// The event opens outside its group.
    pub(super) opens_alone: bool,
    /// It opened for another kind of core.
    pub(super) opens_elsewhere: bool,
}

impl<'a> Refusal<'a> {
    pub(super) fn new(errno: Errno, attr: &'a Attr, place: Place, cores: &'a Cores) -> Self {
        Self { errno, attr, named: None, place, cores, opens_alone: false, opens_elsewhere: false }
    }

    #[cold]
    pub(super) fn into_error(self) -> Error {
        Error::new(Operation::Open, self.cause()).with_errno(self.errno)
    }

    fn cause(&self) -> Cause {
        let pmu = PmuType::new(self.attr.type_);
        let is_generic = matches!(pmu, PmuType::HARDWARE | PmuType::CACHE);
        let wants_core_pmu = is_generic || pmu == PmuType::RAW;
        let is_probe = self.named.is_some_and(|named| named.probe().is_some());
        let is_per_package = self.named.is_some_and(|named| named.cpumask().is_some());
        let is_top_down_share = cfg!(target_arch = "x86_64")
            && pmu == PmuType::RAW
            && self.attr.config & !0x700 == 0x8000;
        match (self.errno, self.place.cpu) {
            (Errno::EINVAL | Errno::EACCES, _)
                if is_per_package && !self.place.subject.is_cpu_wide() =>
            {
                Cause::PerPackage
            }
            (Errno::EACCES, _) if is_probe => {
                Cause::Denied { wanted: Privilege::Probe, paranoid: paranoid_level() }
            }
            (Errno::ENOENT | Errno::ENOTDIR | Errno::EINVAL | Errno::EILSEQ, _) if is_probe => {
                Cause::BadProbe
            }
            // No permission would help, though the kernel checks that first.
            (Errno::ENOENT | Errno::EACCES, _) if wants_core_pmu && self.cores.have_no_pmu() => {
                Cause::NoPmu
            }
            (Errno::EACCES, _) => self.denial(),
            (Errno::EPERM, _) => Cause::Blocked,
            (Errno::EBADF | Errno::ENOENT, _)
                if matches!(self.place.subject, Subject::Cgroup(_))
                    && self.has_no_such_cgroup() =>
            {
                Cause::NoCgroup
            }
            (Errno::ENOENT, None) if self.opens_elsewhere => Cause::NotOnEveryCore,
            (Errno::ENOENT, _) => Cause::NoSuchEvent,
            (Errno::EOPNOTSUPP, _) => Cause::NoSuchFeature,
            // The event needs an extra register, which many virtual machines leave out.
            (Errno::ENXIO, _) if wants_core_pmu => Cause::NoSuchEvent,
            (Errno::ENOSYS, _) => Cause::NoPerfEvents,
            (Errno::E2BIG, _) if self.attr.size != Attr::EMPTY.size => {
                Cause::OldKernel { attr_size: self.attr.size }
            }
            (Errno::ESRCH, _) | (Errno::ENODEV, None)
                if self.place.subject != Subject::CallingThread =>
            {
                Cause::NoSuchThread
            }
            (Errno::ENODEV, Some(cpu)) => Cause::OfflineCpu(cpu),
            (Errno::ENOSPC, _) if pmu == PmuType::BREAKPOINT => Cause::NoBreakpointSlot,
            (Errno::ENODATA, _) => Cause::Misuse(Misuse::NeedsCompanion),
            (Errno::EBUSY, _) => Cause::PmuBusy,
            (Errno::EOVERFLOW, _) => Cause::StackTooDeep(setting("perf_event_max_stack")),
            (Errno::EINVAL, _)
                if self.attr.flags.contains(AttrFlags::FREQ)
                    && self.attr.sample_period > u64::from(max_sample_rate()) =>
            {
                Cause::TooFrequent(max_sample_rate())
            }
            (Errno::EINVAL, _) if is_top_down_share => Cause::Misuse(Misuse::NeedsSlots),
            (Errno::EINVAL, _) if self.opens_alone => Cause::GroupTooBig,
            (Errno::EINVAL, Some(cpu)) if !exists(cpu) => Cause::NoSuchCpu(cpu),
            (Errno::EINVAL, _)
                if self.attr.sample_period != 0 && self.counts_without_sampling() =>
            {
                Cause::BadSampling
            }
            (Errno::EINVAL, _) if pmu == PmuType::BREAKPOINT => Cause::BadBreakpoint,
            // x86 reports an impossible cache event this way.
            (Errno::EINVAL, _) if matches!(pmu, PmuType::CACHE | PmuType::TRACEPOINT) => {
                Cause::NoSuchEvent
            }
            (Errno::EINVAL, _) => Cause::Rejected,
            (errno, _) => Cause::of_any_call(errno),
        }
    }

    fn counts_without_sampling(&self) -> bool {
        let mut attr = plain_copy(self.attr);
        // A denial comes from a later check than the one that failed.
        !matches!(
            EventFd::open(&mut attr, self.place.subject, self.place.cpu, None),
            Err(Errno::EINVAL)
        )
    }

    /// Tries the most harmless event there.
    fn has_no_such_cgroup(&self) -> bool {
        EventFd::open(&mut Event::DUMMY.user().attr(), self.place.subject, self.place.cpu, None)
            .is_err()
    }

    fn denial(&self) -> Cause {
        let wanted = match self.place.subject {
            subject if subject.is_cpu_wide() => Privilege::WholeCpu,
            _ if self.attr.flags.contains(AttrFlags::NAMESPACES) => Privilege::Namespaces,
            _ if !self.attr.flags.contains(AttrFlags::EXCLUDE_KERNEL)
                || self.attr.sample_type.contains(SampleFields::PHYS_ADDR) =>
            {
                Privilege::Kernel
            }
            Subject::CallingThread => Privilege::AnyEvent,
            _ => Privilege::OtherThread,
        };
        Cause::Denied { wanted, paranoid: paranoid_level() }
    }
}

fn paranoid_level() -> Option<i8> {
    file::kernel_setting("perf_event_paranoid").map(|level| level.clamp(-1, i8::MAX.into()) as i8)
}

/// Tries the most harmless event there.
fn exists(cpu: Cpu) -> bool {
    let mut attr = Event::DUMMY.user().attr();
    !matches!(EventFd::open(&mut attr, Subject::CallingThread, Some(cpu), None), Err(Errno::EINVAL))
}
