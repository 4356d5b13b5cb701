//! Writing records in the file's layout.
//!
//! It differs from the rings'. There the ring itself tells a record's event and CPU, and a sample has
//! room for the largest stack.

use bareperf::record::{CpuMode, RecordKind, Sample};
use bareperf::{Cpu, SampleFields};
use bareperf_core::abi::AttrFlags;

use super::events::Events;
use crate::unwind::SAMPLED_REGISTERS;

// What marks the parts of a call chain.
const KERNEL_FRAMES: u64 = 128u64.wrapping_neg();
const USER_FRAMES: u64 = 512u64.wrapping_neg();

pub(super) struct Unwound<'a> {
    pub(super) sample: &'a Sample<'a>,
    pub(super) misc: u16,
    /// The innermost address first. It is empty if the kernel's own call chain is to stay.
    pub(super) user_stack: &'a [u64],
}

pub(super) fn write_other(
    out: &mut Vec<u8>,
    events: &Events,
    event: usize,
    cpu: Cpu,
    record: &[u8],
) {
    let event = &events.list[event];
    let start = out.len();
    out.extend(record);
    if event.attr.sample_type.contains(SampleFields::CPU) {
        write_halves(out, [cpu.get(), 0]);
    }
    write_words(out, event.id);
    set_size(&mut out[start..]);
}

pub(super) fn write_sample(
    out: &mut Vec<u8>,
    events: &Events,
    event: usize,
    cpu: Cpu,
    unwound: &Unwound<'_>,
) {
    let event = &events.list[event];
    let fields = event.attr.sample_type;
    let sample = unwound.sample;
    let start = out.len();
    out.extend(RecordKind::SAMPLE.get().to_ne_bytes());
    out.extend([unwound.misc, 0].map(u16::to_ne_bytes).as_flattened());
    write_words(out, event.id.into_iter().chain(sample.ip()));
    write_halves(
        out,
        sample.thread().map_or([0; 2], |thread| [thread.pid.get(), thread.tid.get()]),
    );
    write_words(out, sample.time_ns());
    if fields.contains(SampleFields::CPU) {
        write_halves(out, [cpu.get(), 0]);
    }
    if fields.contains(SampleFields::PERIOD) {
        write_words(out, sample.period());
    }
    if fields.contains(SampleFields::CALLCHAIN) {
        let chain = call_chain(unwound, event.attr.flags);
        write_words(out, [chain.len() as u64]);
        write_words(out, chain);
    }
    if fields.contains(SampleFields::STACK_USER) {
        write_registers(out, sample);
        write_stack(out, sample, out.len() - start);
    }
    set_size(&mut out[start..]);
}

fn call_chain(unwound: &Unwound<'_>, flags: AttrFlags) -> Vec<u64> {
    let Some(original) = unwound.sample.callchain() else { return Vec::new() };
    let has_user_frames = !flags.contains(AttrFlags::EXCLUDE_CALLCHAIN_USER);
    if has_user_frames && unwound.user_stack.is_empty() {
        return original.entries().collect();
    }
    let in_kernel = original.frames().filter(|frame| frame.mode == CpuMode::Kernel);
    let mut chain: Vec<u64> = in_kernel.map(|frame| frame.address).collect();
    if !chain.is_empty() {
        chain.insert(0, KERNEL_FRAMES);
    }
    if has_user_frames {
        chain.push(USER_FRAMES);
        chain.extend(unwound.user_stack);
    }
    chain
}

fn write_registers(out: &mut Vec<u8>, sample: &Sample<'_>) {
    // The first word is their ABI: none, 32 bits or 64.
    let Some(registers) = sample.user_registers() else { return write_words(out, [0]) };
    write_words(out, [if registers.is_32_bit() { 1 } else { 2 }]);
    let numbers = (0..u64::BITS).filter(|number| SAMPLED_REGISTERS >> number & 1 == 1);
    write_words(out, numbers.map(|number| registers.get(number).unwrap_or(0)));
}

/// Only the part that the kernel filled, between two words with its size.
fn write_stack(out: &mut Vec<u8>, sample: &Sample<'_>, record_bytes: usize) {
    let (head, tail) = sample.user_stack().map(|stack| stack.as_slices()).unwrap_or_default();
    let room = usize::from(u16::MAX).saturating_sub(record_bytes + 16);
    let size = (head.len() + tail.len()).min(room) / 8 * 8;
    write_words(out, [size as u64]);
    if size != 0 {
        let end = out.len() + size;
        out.extend_from_slice(head);
        out.extend_from_slice(tail);
        out.truncate(end);
        write_words(out, [size as u64]);
    }
}

fn write_words(out: &mut Vec<u8>, words: impl IntoIterator<Item = u64>) {
    for word in words {
        out.extend_from_slice(&word.to_ne_bytes());
    }
}

fn write_halves(out: &mut Vec<u8>, halves: [u32; 2]) {
    out.extend_from_slice(halves.map(u32::to_ne_bytes).as_flattened());
}

fn set_size(record: &mut [u8]) {
    let size = record.len() as u16;
    record[6..8].copy_from_slice(&size.to_ne_bytes());
}
