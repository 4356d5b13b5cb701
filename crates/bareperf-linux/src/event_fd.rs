//! `perf_event_open` and the ioctls of its descriptor.

#![allow(unsafe_code, reason = "system calls on an event")]

use core::mem::MaybeUninit;

use bareperf_core::abi::Attr;
use bareperf_core::{BpfProgramId, Cpu, EventId, ReadFormat, Tid};

use crate::errno::{Errno, syscall, uninterrupted};
use crate::fd::Fd;
use crate::ownership::OwnedEvent;

const FLAG_PID_CGROUP: usize = 1 << 2;
const FLAG_FD_CLOEXEC: usize = 1 << 3;

const ENABLE: usize = 0x2400;
const DISABLE: usize = 0x2401;
const REFRESH: usize = 0x2402;
const PERIOD: usize = 0x4008_2404;
const SET_OUTPUT: usize = 0x2405;
const SET_FILTER: usize = 0x4008_2406;
const SET_BPF: usize = 0x4004_2408;
const PAUSE_OUTPUT: usize = 0x4004_2409;
const QUERY_BPF: usize = 0xc008_240a;
const MODIFY_ATTRIBUTES: usize = 0x4008_240b;

/// The most programs that the kernel attaches to one tracepoint.
const MAX_BPF_PROGRAMS: usize = 64;

/// The ids of some BPF programs.
pub type BpfPrograms = heapless::Vec<BpfProgramId, MAX_BPF_PROGRAMS>;

/// Whose activity an event counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    /// The thread that opens it.
    CallingThread,
    /// Any one thread.
    Thread(Tid),
    /// Everything that runs. Needs a CPU.
    Everything,
    /// The threads of a cgroup, by a descriptor of its directory. Needs a CPU.
    Cgroup(i32),
}

impl Subject {
    /// Whether it stands for whatever runs on a CPU, and not for one thread.
    #[must_use]
    pub fn is_cpu_wide(self) -> bool {
        matches!(self, Self::Everything | Self::Cgroup(_))
    }
}

/// An open event. If the host process has closed or replaced the descriptor, every call gives
/// `EBADF`, and drop leaves the number alone.
#[derive(Debug)]
pub struct EventFd(OwnedEvent);

impl EventFd {
    /// Opens an event, in the group of `leader` if there is one.
    ///
    /// After `E2BIG` for a field that the kernel lacks, `attr.size` is the kernel's size.
    pub fn open(
        attr: &mut Attr,
        subject: Subject,
        cpu: Option<Cpu>,
        leader: Option<&Self>,
    ) -> Result<Self, Errno> {
        // To the kernel, 0 and -1 are not ids but other targets.
        let pid = match subject {
            Subject::CallingThread => 0,
            Subject::Thread(tid) => {
                i32::try_from(tid.get()).ok().filter(|tid| *tid != 0).ok_or(Errno::ESRCH)?
            }
            Subject::Everything => -1,
            Subject::Cgroup(directory) => directory,
        };
        let flags = FLAG_FD_CLOEXEC
            | if matches!(subject, Subject::Cgroup(_)) { FLAG_PID_CGROUP } else { 0 };
        let cpu = cpu.map_or(Ok(-1), |cpu| i32::try_from(cpu.get()).map_err(|_| Errno::EINVAL))?;
        let leader = leader.map_or(-1, |leader| leader.number());
        attr.size = Attr::EMPTY.size;
        let attr = core::ptr::from_mut(attr);
        // SAFETY: the kernel reads `size` bytes of the structure, and writes only its `size`.
        let number =
            uninterrupted(|| unsafe { syscall!(perf_event_open, attr, pid, cpu, leader, flags) })?;
        OwnedEvent::new(Fd::adopt(number)).map(Self)
    }

    /// The descriptor's number.
    #[inline]
    #[must_use]
    pub fn number(&self) -> i32 {
        self.0.number()
    }

    /// The descriptor, if it is still this event's.
    #[inline]
    pub fn checked(&self) -> Result<&Fd, Errno> {
        self.0.checked()
    }

    /// Reads once. `format` is the one that the event was opened with.
    #[inline(always)]
    pub fn read<'b>(
        &self,
        format: ReadFormat,
        buffer: &'b mut [MaybeUninit<u8>],
    ) -> Result<&'b [u8], Errno> {
        self.0.read(format, buffer)
    }

    /// Reads once, in any format, after asking whether the descriptor is still this event's.
    #[inline(always)]
    pub fn read_guarded<'b>(&self, buffer: &'b mut [MaybeUninit<u8>]) -> Result<&'b [u8], Errno> {
        self.checked()?.read_uninit(buffer)
    }

    /// Starts the event. On a leader, this starts the members too, since they stay enabled.
    #[inline]
    pub fn enable(&self) -> Result<(), Errno> {
        self.control(ENABLE, 0)
    }

    /// Stops the event, and with a leader its group.
    #[inline]
    pub fn disable(&self) -> Result<(), Errno> {
        self.control(DISABLE, 0)
    }

    /// Starts the event for this many more overflows.
    pub fn refresh(&self, overflows: u32) -> Result<(), Errno> {
        self.control(REFRESH, overflows as usize)
    }

    /// Sends this event's records to the ring of `owner`.
    pub fn share_ring_of(&self, owner: &Self) -> Result<(), Errno> {
        self.control(SET_OUTPUT, owner.checked()?.raw() as usize)
    }

    /// Attaches a BPF program, for good.
    pub fn attach_bpf(&self, program: i32) -> Result<(), Errno> {
        self.control(SET_BPF, program as usize)
    }

    pub(crate) fn pause_output(&self, paused: bool) -> Result<(), Errno> {
        self.control(PAUSE_OUTPUT, paused.into())
    }

    /// Changes the period, or the frequency of an event that has one.
    pub fn set_period(&self, period: u64) -> Result<(), Errno> {
        // SAFETY: the kernel reads one 64-bit word.
        unsafe { self.exchange(PERIOD, &raw const period) }
    }

    /// Sets a tracepoint's filter.
    pub fn set_filter(&self, filter: &core::ffi::CStr) -> Result<(), Errno> {
        // SAFETY: the kernel reads up to the NUL.
        unsafe { self.exchange(SET_FILTER, filter.as_ptr()) }
    }

    /// Changes a breakpoint. Every other field must be as it is in the kernel.
    pub fn modify(&self, mut attr: Attr) -> Result<(), Errno> {
        attr.size = Attr::EMPTY.size;
        // SAFETY: the kernel reads `size` bytes of the structure, and writes only its `size`.
        unsafe { self.exchange(MODIFY_ATTRIBUTES, (&raw mut attr).cast_const()) }
    }

    /// The id that the event's records carry.
    #[must_use]
    pub fn id(&self) -> EventId {
        self.0.id()
    }

    /// The programs on this event's tracepoint, whoever attached them.
    pub fn bpf_programs(&self) -> Result<BpfPrograms, Errno> {
        // The room, the number found, and then the ids.
        let mut query = [0u32; 2 + MAX_BPF_PROGRAMS];
        query[0] = MAX_BPF_PROGRAMS as u32;
        // SAFETY: the kernel writes the number found, and no more ids than there is room for.
        unsafe { self.exchange(QUERY_BPF, query.as_mut_ptr().cast_const()) }?;
        let mut programs = BpfPrograms::new();
        query
            .iter()
            .skip(2)
            .take(query[1] as usize)
            .try_for_each(|id| programs.push(BpfProgramId::new(*id)))
            .map_err(|_| Errno::ENOSPC)?;
        Ok(programs)
    }

    /// Has each overflow send `signal` to one thread.
    pub fn signal_overflows(&self, signal: i32, thread: Tid) -> Result<(), Errno> {
        const F_SETFL: usize = 4;
        const F_SETSIG: usize = 10;
        const F_SETOWN_EX: usize = 15;
        const F_OWNER_TID: u32 = 0;
        const O_ASYNC: usize = 0o20_000;
        // To the kernel, 0 is no owner at all.
        let owner = [F_OWNER_TID, Some(thread.get()).filter(|tid| *tid != 0).ok_or(Errno::ESRCH)?];
        let fd = self.checked()?.raw();
        // SAFETY: the kernel reads one `struct f_owner_ex`, which is two 32-bit words.
        unsafe {
            syscall!(fcntl, fd, F_SETSIG, signal)?;
            syscall!(fcntl, fd, F_SETOWN_EX, owner.as_ptr())?;
            syscall!(fcntl, fd, F_SETFL, O_ASYNC).map(drop)
        }
    }

    /// # Safety
    /// `argument` must be valid for all that the request reads and writes.
    unsafe fn exchange<T>(&self, request: usize, argument: *const T) -> Result<(), Errno> {
        let fd = self.checked()?.raw();
        // SAFETY: the caller's promise.
        uninterrupted(|| unsafe { syscall!(ioctl, fd, request, argument) }).map(drop)
    }

    /// An ioctl whose argument is a plain number.
    #[inline(never)]
    fn control(&self, request: usize, argument: usize) -> Result<(), Errno> {
        let fd = self.checked()?.raw();
        // SAFETY: every caller passes a request that touches no memory of this process.
        uninterrupted(|| unsafe { syscall!(ioctl, fd, request, argument) }).map(drop)
    }
}
