//! Records about threads and their mappings.

use core::time::Duration;

use super::Bytes;
use crate::words::{Words, halves};
use crate::{DecodeError, Pid, Tid};

// Each kind of record gives these two bits of `misc` its own meaning.
const FIRST_FLAG: u16 = 1 << 13;
const SECOND_FLAG: u16 = 1 << 14;

const MAX_BUILD_ID: usize = 20;

/// A thread and its process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Thread {
    /// The process.
    pub pid: Pid,
    /// The thread.
    pub tid: Tid,
}

impl Thread {
    #[inline]
    pub(super) fn from_word(word: u64) -> Self {
        let (pid, tid) = halves(word);
        Self { pid: Pid::new(pid), tid: Tid::new(tid) }
    }

    pub(super) fn take(body: &mut Words<'_>) -> Result<Self, DecodeError> {
        body.u64().map(Self::from_word)
    }
}

/// A thread's birth or end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Task {
    /// The thread.
    pub thread: Thread,
    /// Its parent.
    pub parent: Thread,
    /// The time, by the event's clock.
    pub time: Duration,
}

impl Task {
    pub(super) fn take(body: &mut Words<'_>) -> Result<Self, DecodeError> {
        let ((pid, parent_pid), (tid, parent_tid)) = (body.u32_pair()?, body.u32_pair()?);
        let thread = |pid: u32, tid: u32| Thread { pid: Pid::new(pid), tid: Tid::new(tid) };
        Ok(Self {
            thread: thread(pid, tid),
            parent: thread(parent_pid, parent_tid),
            time: Duration::from_nanos(body.u64()?),
        })
    }
}

/// A thread's new name.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Comm<'a> {
    /// The thread.
    pub thread: Thread,
    /// The name.
    pub name: Bytes<'a>,
    /// Whether an `exec` gave it, which also ends the process's mappings.
    pub by_exec: bool,
}

impl<'a> Comm<'a> {
    pub(super) fn take(body: &mut Words<'a>, misc: u16) -> Result<Self, DecodeError> {
        Ok(Self {
            thread: Thread::take(body)?,
            name: body.bytes().c_string()?,
            by_exec: misc & FIRST_FLAG != 0,
        })
    }
}

/// A context switch. The record's origin has the thread that it concerns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Switch {
    /// Whether the thread left the CPU, or got it.
    pub is_out: bool,
    /// Whether it left while it could still run.
    pub was_preempted: bool,
    /// For an event on a whole CPU, the thread that ran next or before.
    pub other: Option<Thread>,
}

impl Switch {
    pub(super) fn new(misc: u16, other: Option<Thread>) -> Self {
        Self { is_out: misc & FIRST_FLAG != 0, was_preempted: misc & SECOND_FLAG != 0, other }
    }
}

/// A new mapping.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Mmap<'a> {
    /// The thread that made it.
    pub thread: Thread,
    /// Its start.
    pub address: u64,
    /// Its length.
    pub len: u64,
    /// Where in the file it starts.
    pub file_offset: u64,
    /// The file's path, or a name such as `//anon`.
    pub path: Bytes<'a>,
    /// Whether it holds code.
    pub is_executable: bool,
    /// What identifies the file. `MMAP2` only.
    pub file_id: Option<FileId<'a>>,
    /// The `PROT_*` bits. `MMAP2` only.
    pub protection: Option<u32>,
    /// The `MAP_*` bits. `MMAP2` only.
    pub flags: Option<u32>,
}

/// What identifies a mapped file.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum FileId<'a> {
    /// Its place in a file system.
    #[non_exhaustive]
    Inode {
        /// The device's major number.
        major: u32,
        /// The device's minor number.
        minor: u32,
        /// The inode.
        inode: u64,
        /// How often that inode has been reused.
        generation: u64,
    },
    /// Its ELF build id.
    BuildId(Bytes<'a>),
}

impl<'a> Mmap<'a> {
    pub(super) fn take(
        body: &mut Words<'a>,
        misc: u16,
        is_mmap2: bool,
    ) -> Result<Self, DecodeError> {
        let thread = Thread::take(body)?;
        let address = body.u64()?;
        let len = body.u64()?;
        let file_offset = body.u64()?;
        let file_id = is_mmap2.then(|| FileId::take(body, misc & SECOND_FLAG != 0)).transpose()?;
        let (protection, flags) = is_mmap2.then(|| body.u32_pair()).transpose()?.unzip();
        let path = body.bytes().c_string()?;
        let is_executable = misc & FIRST_FLAG == 0;
        Ok(Self {
            thread,
            address,
            len,
            file_offset,
            path,
            is_executable,
            file_id,
            protection,
            flags,
        })
    }
}

impl<'a> FileId<'a> {
    fn take(body: &mut Words<'a>, is_build_id: bool) -> Result<Self, DecodeError> {
        if is_build_id {
            let field = body.take(3)?.bytes();
            let len = field.iter().next().map(usize::from).filter(|len| *len <= MAX_BUILD_ID);
            return field.slice(4, len.ok_or(DecodeError::BadSize)?).map(Self::BuildId);
        }
        let (major, minor) = body.u32_pair()?;
        Ok(Self::Inode { major, minor, inode: body.u64()?, generation: body.u64()? })
    }
}

/// A thread's namespaces.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Namespaces<'a> {
    /// The thread.
    pub thread: Thread,
    links: Words<'a>,
}

/// A namespace, as `stat` shows its file in `/proc/PID/ns`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Namespace {
    /// The device.
    pub device: u64,
    /// The inode.
    pub inode: u64,
}

impl<'a> Namespaces<'a> {
    pub(super) fn take(body: &mut Words<'a>) -> Result<Self, DecodeError> {
        let thread = Thread::take(body)?;
        let namespaces = body.u64()?;
        Ok(Self { thread, links: body.items(namespaces, 2)? })
    }

    /// In the order net, uts, ipc, pid, user, mnt, cgroup.
    pub fn iter(&self) -> impl Iterator<Item = Namespace> + Clone + use<'a> {
        let mut links = self.links.iter();
        core::iter::from_fn(move || Some(Namespace { device: links.next()?, inode: links.next()? }))
    }
}
