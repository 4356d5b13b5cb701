//! Records that the kernel did not write, in its format.

use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use bareperf::record::{RecordKind, Thread};
use bareperf::{Pid, Tid};

use crate::code::{Identity, Mapping};
use crate::elf::MAX_BUILD_ID;

// The bits of a header's `misc`.
pub(super) const IN_KERNEL: u16 = 1;
pub(super) const IN_USER_SPACE: u16 = 2;
const IS_DATA: u16 = 1 << 13;
const HAS_BUILD_ID: u16 = 1 << 14;

pub(super) const KERNEL_NAME: &str = "[kernel.kallsyms]";
pub(super) const NOBODY: Thread = Thread { pid: Pid::new(u32::MAX), tid: Tid::new(0) };

pub(super) fn record(kind: u32, misc: u16, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    let size = (8 + body.len()) as u16;
    [&kind.to_ne_bytes()[..], &misc.to_ne_bytes(), &size.to_ne_bytes(), &body].concat()
}

/// With zeros up to `len` bytes.
pub(super) fn padded(bytes: &[u8], len: usize) -> Vec<u8> {
    bytes.iter().copied().chain(std::iter::repeat(0)).take(len).collect()
}

/// Ended by a NUL, in whole words.
pub(super) fn text(bytes: &[u8]) -> Vec<u8> {
    padded(bytes, (bytes.len() + 1).next_multiple_of(8))
}

fn ids(thread: Thread) -> Vec<u8> {
    [thread.pid.get(), thread.tid.get()].map(u32::to_ne_bytes).concat()
}

/// The thread and the time that end each record. At time 0, it comes before every sample.
fn origin(thread: Thread, time: Duration) -> Vec<u8> {
    [&ids(thread)[..], &(time.as_nanos() as u64).to_ne_bytes()].concat()
}

pub(crate) fn name(thread: Thread, name: &[u8], time: Duration) -> Vec<u8> {
    record(RecordKind::COMM.get(), 0, &[&ids(thread), &text(name), &origin(thread, time)])
}

pub(crate) fn code_mapping(mapping: &Mapping, time: Duration) -> Vec<u8> {
    const READ_AND_EXECUTE: u32 = 5;
    any_mapping(mapping, IN_USER_SPACE, READ_AND_EXECUTE, time)
}

pub(crate) fn data_mapping(mapping: &Mapping, time: Duration) -> Vec<u8> {
    const READ: u32 = 1;
    any_mapping(mapping, IN_USER_SPACE | IS_DATA, READ, time)
}

fn any_mapping(mapping: &Mapping, misc: u16, protection: u32, time: Duration) -> Vec<u8> {
    const PRIVATE: u32 = 2;
    let thread = Thread { pid: mapping.pid, tid: Tid::new(mapping.pid.get()) };
    let len = mapping.addresses.end - mapping.addresses.start;
    let (flag, identity) = match &mapping.identity {
        Identity::BuildId(id) => (HAS_BUILD_ID, [&[id.len() as u8, 0, 0, 0], &id[..]].concat()),
        Identity::Inode(inode) => (0, [0, *inode].map(u64::to_ne_bytes).concat()),
    };
    let parts = [
        ids(thread),
        [mapping.addresses.start, len, mapping.file_offset].map(u64::to_ne_bytes).concat(),
        padded(&identity, 4 + MAX_BUILD_ID),
        [protection, PRIVATE].map(u32::to_ne_bytes).concat(),
        text(mapping.path.as_os_str().as_bytes()),
        origin(thread, time),
    ];
    record(RecordKind::MMAP2.get(), misc | flag, &[&parts.concat()])
}

/// The name ends in a symbol, and the file offset is that symbol's address.
pub(crate) fn kernel_mapping(text_address: u64, symbol: &str) -> Vec<u8> {
    let place =
        [text_address, u64::MAX - text_address, text_address].map(u64::to_ne_bytes).concat();
    let name = text(format!("{KERNEL_NAME}{symbol}").as_bytes());
    record(
        RecordKind::MMAP.get(),
        IN_KERNEL,
        &[&ids(NOBODY), &place, &name, &origin(NOBODY, Duration::ZERO)],
    )
}

pub(crate) fn lost(records: u64) -> Vec<u8> {
    record(
        RecordKind::LOST.get(),
        0,
        &[&[0; 8], &records.to_ne_bytes(), &origin(NOBODY, Duration::ZERO)],
    )
}

/// Lets a reader sort and release the records so far.
pub(super) fn end_of_round() -> Vec<u8> {
    const FINISHED_ROUND: u32 = 68;
    record(FINISHED_ROUND, 0, &[])
}
