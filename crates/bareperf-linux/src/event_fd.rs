//! `perf_event_open` and the ioctls of its descriptor.

#![allow(unsafe_code, reason = "system calls on an event")]

use bareperf_core::abi::Attr;
use bareperf_core::{Cpu, Tid};

use crate::errno::{Errno, syscall, uninterrupted};
use crate::fd::Fd;

const FLAG_FD_CLOEXEC: usize = 1 << 3;

const ENABLE: usize = 0x2400;
const DISABLE: usize = 0x2401;

/// Whose activity an event counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    /// The thread that opens it.
    CallingThread,
    /// Any one thread.
    Thread(Tid),
    /// Everything that runs. Needs a CPU.
    Everything,
}

/// An open event.
#[derive(Debug)]
pub struct EventFd(Fd);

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
        };
        let cpu = cpu.map_or(Ok(-1), |cpu| i32::try_from(cpu.get()).map_err(|_| Errno::EINVAL))?;
        let leader = leader.map_or(-1, |leader| leader.0.raw());
        attr.size = Attr::EMPTY.size;
        let attr = core::ptr::from_mut(attr);
        // SAFETY: the kernel reads `size` bytes of the structure, and writes only its `size`.
        uninterrupted(|| unsafe {
            syscall!(perf_event_open, attr, pid, cpu, leader, FLAG_FD_CLOEXEC)
        })
        .map(|number| Self(Fd::adopt(number)))
    }

    /// The descriptor.
    #[inline]
    #[must_use]
    pub fn fd(&self) -> &Fd {
        &self.0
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

    /// An ioctl whose argument is a plain number.
    #[inline]
    fn control(&self, request: usize, argument: usize) -> Result<(), Errno> {
        // SAFETY: every caller passes a request that touches no memory of this process.
        uninterrupted(|| unsafe { syscall!(ioctl, self.0.raw(), request, argument) }).map(drop)
    }
}
