//! Records about the kernel's own objects.

use super::Bytes;
use crate::words::{Words, quarters};
use crate::{BpfProgramId, DecodeError};

/// A new cgroup.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Cgroup<'a> {
    /// The id that samples give it.
    pub id: u64,
    /// Its path from the root of the hierarchy.
    pub path: Bytes<'a>,
}

/// Kernel code that came or went, such as a compiled BPF program.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct KernelSymbol<'a> {
    /// Its start.
    pub address: u64,
    /// Its length.
    pub len: u32,
    /// `PERF_RECORD_KSYMBOL_TYPE_*`: 1 for BPF, 2 for other generated code.
    pub kind: u16,
    /// Whether it went.
    pub is_removed: bool,
    /// Its name.
    pub name: Bytes<'a>,
}

impl<'a> KernelSymbol<'a> {
    pub(super) fn take(body: &mut Words<'a>) -> Result<Self, DecodeError> {
        let (address, (len, rest)) = (body.u64()?, body.u32_pair()?);
        let (kind, flags) = quarters(rest);
        Ok(Self { address, len, kind, is_removed: flags & 1 != 0, name: body.bytes().c_string()? })
    }
}

/// A BPF program that came or went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BpfEvent {
    /// `PERF_BPF_EVENT_*`: 1 for a load, 2 for an unload.
    pub kind: u16,
    /// No flags are defined yet.
    pub flags: u16,
    /// The program.
    pub id: BpfProgramId,
    /// A hash of its instructions.
    pub tag: [u8; 8],
}

impl BpfEvent {
    pub(super) fn take(body: &mut Words<'_>) -> Result<Self, DecodeError> {
        let (first, id) = body.u32_pair()?;
        let (kind, flags) = quarters(first);
        Ok(Self { kind, flags, id: BpfProgramId::new(id), tag: body.u64()?.to_ne_bytes() })
    }
}

/// A change to the kernel's code.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TextPoke<'a> {
    /// Where.
    pub address: u64,
    /// The bytes before.
    pub old: Bytes<'a>,
    /// The bytes after.
    pub new: Bytes<'a>,
}

impl<'a> TextPoke<'a> {
    pub(super) fn take(body: &mut Words<'a>) -> Result<Self, DecodeError> {
        let (address, bytes) = (body.u64()?, body.bytes());
        let (old, new) = quarters(body.u32_pair()?.0);
        Ok(Self {
            address,
            old: bytes.slice(4, old.into())?,
            new: bytes.slice(4 + usize::from(old), new.into())?,
        })
    }
}

/// New data in the AUX area.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Aux {
    /// Where it starts.
    pub offset: u64,
    /// Its length.
    pub len: u64,
    /// `PERF_AUX_FLAG_*`: 1 truncated, 2 overwritten, 4 with gaps, 8 with collisions.
    pub flags: u64,
}
