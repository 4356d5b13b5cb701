//! The files in which this machine describes its events.

use bareperf_core::sysfs::{Root, Tree, TreeError};

use crate::{Errno, file};

/// Where tracefs is mounted today, and where it used to be.
const TRACEPOINTS: [&str; 2] = ["/sys/kernel/tracing/events", "/sys/kernel/debug/tracing/events"];

/// This machine's sysfs and tracefs, read with raw system calls.
#[derive(Clone, Copy, Debug)]
pub struct Sysfs<'a> {
    pmus: &'a str,
}

impl<'a> Sysfs<'a> {
    /// The files in their usual places.
    #[must_use]
    pub const fn new() -> Self {
        Self::with_pmus("/sys/bus/event_source/devices")
    }

    /// With another directory of PMUs, such as a copy from another machine.
    #[must_use]
    pub const fn with_pmus(directory: &'a str) -> Self {
        Self { pmus: directory }
    }

    fn under<T>(
        &self,
        root: Root,
        access: impl FnOnce(&str) -> Result<T, Errno>,
    ) -> Result<T, TreeError> {
        let [current, old] = TRACEPOINTS;
        let result = match root {
            Root::Pmus => access(self.pmus),
            Root::Tracepoints | Root::Uprobes
                if file::open(current, &[]).is_err_and(|errno| errno == Errno::ENOENT) =>
            {
                access(old)
            }
            Root::Tracepoints | Root::Uprobes => access(current),
            _ => Err(Errno::ENOENT),
        };
        result.map_err(|errno| match errno {
            Errno::ENOENT | Errno::ENOTDIR | Errno::ENAMETOOLONG => TreeError::NotFound,
            Errno::EACCES | Errno::EPERM => TreeError::Denied,
            Errno::EFBIG => TreeError::TooLong,
            _ => TreeError::Io,
        })
    }
}

impl Default for Sysfs<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl Tree for Sysfs<'_> {
    fn read<'b>(
        &self,
        root: Root,
        path: &[&str],
        buffer: &'b mut [u8],
    ) -> Result<&'b [u8], TreeError> {
        let len = self.under(root, |base| file::read(base, path, buffer).map(<[u8]>::len))?;
        buffer.get(..len).ok_or(TreeError::TooLong)
    }

    fn list(
        &self,
        root: Root,
        path: &[&str],
        visit: &mut dyn FnMut(&str),
    ) -> Result<(), TreeError> {
        self.under(root, |base| match root {
            Root::Uprobes => list_uprobes(base, visit),
            _ => file::list(base, path, visit),
        })
    }
}

/// A line is `p:subsystem/name PATH:OFFSET`, or the same with `r`.
fn list_uprobes(tracepoints: &str, visit: &mut dyn FnMut(&str)) -> Result<(), Errno> {
    file::lines(tracepoints, &["../uprobe_events"], &mut |line| {
        let name = line.split(|byte| matches!(byte, b':' | b' ')).nth(1);
        if let Some(Ok(name)) = name.map(str::from_utf8) {
            visit(name);
        }
    })
}
