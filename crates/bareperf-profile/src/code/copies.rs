//! Code that a process has replaced with a copy, as is done to put it on huge pages.
//!
//! The kernel's records show that just as they show new code in the place of a library that was
//! unloaded. Only the bytes tell the two apart.

use bareperf::Pid;
use bareperf_linux::process::page_size;

use super::address_space::Span;
use super::{Mapping, Modules};
use crate::procfs::{self, Region};

const COMPARED_BYTES: u64 = 4096;

/// Whether the process's memory there has what the module has. `None` if it cannot be read.
pub(super) fn is_copy(pid: Pid, span: &Span, modules: &mut Modules) -> Option<bool> {
    let Span { addresses, file_offset, module } = span.clone();
    let middle = addresses.start.midpoint(addresses.end) / COMPARED_BYTES * COMPARED_BYTES;
    let starts = [addresses.start, middle.max(addresses.start)];
    modules.need(module, |path, identity| Mapping { pid, addresses, file_offset, path, identity });
    let contents = modules.get(module).contents().ok()?;
    for start in starts {
        let original = contents.read_at(span.offset_of(start), COMPARED_BYTES as usize);
        let now = procfs::read_memory(pid, start..start + original.len() as u64).ok()?;
        if now != original || original.iter().all(|byte| *byte == 0) {
            return Some(false);
        }
    }
    Some(true)
}

/// What may have been mapped where `copy` is, by the part of the same file that lies before it.
pub(super) fn possible_originals(copy: &Mapping, before: &Region) -> Vec<Mapping> {
    if before.inode == 0 || before.addresses.end > copy.addresses.start {
        return Vec::new();
    }
    let in_step = before.file_offset + (copy.addresses.start - before.addresses.start);
    // Some linkers start the code in the same page of the file in which the part before it ends.
    let end_of_the_part = before.file_offset + (before.addresses.end - before.addresses.start);
    let original = |file_offset: u64| Mapping {
        addresses: copy.addresses.clone(),
        file_offset,
        ..Mapping::of_region(copy.pid, before)
    };
    vec![original(in_step), original(end_of_the_part - page_size() as u64)]
}
