//! The sections after the records.

use std::os::unix::ffi::OsStrExt;

use super::events::Events;
use super::synthetic::{IN_KERNEL, IN_USER_SPACE, KERNEL_NAME, NOBODY, padded, record, text};
use crate::code::Modules;
use crate::elf::MAX_BUILD_ID;
use crate::symbols;

/// Each section's bit in the header.
#[derive(Clone, Copy, Debug)]
pub(super) enum Feature {
    BuildIds = 2,
    KernelRelease = 4,
    Architecture = 6,
    EventNames = 12,
}

/// In the order of their bits.
pub(super) fn all(events: &Events, modules: &Modules) -> [(Feature, Vec<u8>); 4] {
    let kernel =
        symbols::kernel::build_id().map(|id| build_id(IN_KERNEL, KERNEL_NAME.as_bytes(), &id));
    let files = modules
        .build_ids()
        .map(|(path, id)| build_id(IN_USER_SPACE, path.as_os_str().as_bytes(), id));
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    [
        (Feature::BuildIds, kernel.into_iter().chain(files).flatten().collect()),
        (Feature::KernelRelease, string(release.trim())),
        (Feature::Architecture, string(std::env::consts::ARCH)),
        (Feature::EventNames, event_names(events)),
    ]
}

fn event_names(events: &Events) -> Vec<u8> {
    let sizes = [events.list.len() as u32, events.attr_size as u32];
    let mut section = sizes.map(u32::to_ne_bytes).concat();
    for event in &events.list {
        section.extend(events.attr_bytes(event));
        section.extend(u32::from(event.id.is_some()).to_ne_bytes());
        section.extend(string(&event.name));
        section.extend(event.id.into_iter().flat_map(u64::to_ne_bytes));
    }
    section
}

fn build_id(mode: u16, path: &[u8], id: &[u8]) -> Vec<u8> {
    const HAS_LENGTH: u16 = 1 << 15;
    let pid = NOBODY.pid.get().to_ne_bytes();
    let length = [id.len() as u8, 0, 0, 0];
    record(0, mode | HAS_LENGTH, &[&pid, &padded(id, MAX_BUILD_ID), &length, &text(path)])
}

fn string(content: &str) -> Vec<u8> {
    let content = text(content.as_bytes());
    [&(content.len() as u32).to_ne_bytes()[..], &content].concat()
}
