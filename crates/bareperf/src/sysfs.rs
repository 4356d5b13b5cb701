//! The files in which this machine describes its events.

use bareperf_core::sysfs::{Root, Tree, TreeError};
use bareperf_linux::{Errno, file};

const PMUS: &str = "/sys/bus/event_source/devices";

/// This machine's sysfs, read with raw system calls.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SystemTree;

fn under<T>(root: Root, mut access: impl FnMut(&str) -> Result<T, Errno>) -> Result<T, TreeError> {
    let result = match root {
        Root::Pmus => access(PMUS),
        _ => Err(Errno::ENOENT),
    };
    result.map_err(|errno| match errno {
        Errno::ENOENT | Errno::ENOTDIR | Errno::ENAMETOOLONG => TreeError::NotFound,
        Errno::EACCES | Errno::EPERM => TreeError::Denied,
        Errno::EFBIG => TreeError::TooLong,
        _ => TreeError::Io,
    })
}

impl Tree for SystemTree {
    fn read<'b>(
        &self,
        root: Root,
        path: &[&str],
        buffer: &'b mut [u8],
    ) -> Result<&'b [u8], TreeError> {
        let len = under(root, |base| file::read(base, path, buffer).map(<[u8]>::len))?;
        buffer.get(..len).ok_or(TreeError::TooLong)
    }

    fn list(
        &self,
        root: Root,
        path: &[&str],
        visit: &mut dyn FnMut(&str),
    ) -> Result<(), TreeError> {
        under(root, |base| file::list(base, path, visit))
    }
}
