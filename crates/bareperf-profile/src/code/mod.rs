//! Which code lies where, in each process and at each moment.
//!
//! The kernel tells of each new mapping of code, and never of an unmapping. So if one of those
//! records is lost, an address could be taken for the library that lay there before. After a loss,
//! nothing is believed of any process until it has been read afresh from /proc, or has called `exec`.

mod address_space;
mod copies;
mod files;
mod location;
mod module;
mod perf_map;
mod processes;
mod runtimes;
mod view;

use std::ffi::OsString;
use std::ops::Range;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use bareperf::Pid;
use bareperf::record::{FileId, Mmap};
pub(crate) use location::{Cut, Location};
pub(crate) use module::{Module, ModuleId, Modules};
pub(crate) use processes::{Code, Knowledge};
pub(crate) use runtimes::{Runtime, RuntimeId, Runtimes};
pub(crate) use view::View;

use crate::procfs::Region;

/// What tells a file from another that later takes its path.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Identity {
    BuildId(Vec<u8>),
    Inode(u64),
}

/// A stretch of code in a process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Mapping {
    pub(crate) pid: Pid,
    pub(crate) addresses: Range<u64>,
    pub(crate) file_offset: u64,
    pub(crate) path: PathBuf,
    pub(crate) identity: Identity,
}

impl Mapping {
    pub(crate) fn of_region(pid: Pid, region: &Region) -> Self {
        let Region { addresses, file_offset, inode, path, .. } = region.clone();
        Self { pid, addresses, file_offset, path, identity: Identity::Inode(inode) }
    }
}

impl From<&Mmap<'_>> for Mapping {
    fn from(mapping: &Mmap<'_>) -> Self {
        Self {
            pid: mapping.thread.pid,
            addresses: mapping.address..mapping.address.saturating_add(mapping.len),
            file_offset: mapping.file_offset,
            path: OsString::from_vec(mapping.path.iter().collect()).into(),
            identity: match mapping.file_id {
                Some(FileId::BuildId(id)) => Identity::BuildId(id.iter().collect()),
                Some(FileId::Inode { inode, .. }) => Identity::Inode(inode),
                _ => Identity::Inode(0),
            },
        }
    }
}
