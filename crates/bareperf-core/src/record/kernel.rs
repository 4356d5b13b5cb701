//! Records about the kernel's own objects.

use super::Bytes;
use crate::words::{Words, quarters};
use crate::{BpfProgramId, CgroupId, DecodeError};

/// An enum of the kernel's, which a newer kernel may extend.
macro_rules! kernel_enum {
    ($(#[$doc:meta])* $name:ident($raw:ty) { $($(#[$about:meta])* $constant:ident = $number:literal;)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name($raw);

        impl $name {
            $($(#[$about])* pub const $constant: Self = Self($number);)+

            /// The kernel's number, which may be one that has no constant here.
            #[must_use]
            pub const fn get(self) -> $raw {
                self.0
            }
        }
    };
}

/// A new cgroup.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Cgroup<'a> {
    /// The id that samples give it.
    pub id: CgroupId,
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
    /// What made it.
    pub kind: KernelSymbolKind,
    /// Whether it went.
    pub is_removed: bool,
    /// Its name.
    pub name: Bytes<'a>,
}

kernel_enum! {
    /// What made a [`KernelSymbol`].
    KernelSymbolKind(u16) {
        /// A BPF program.
        BPF = 1;
        /// Other generated code, such as a trampoline.
        OUT_OF_LINE = 2;
    }
}

impl<'a> KernelSymbol<'a> {
    pub(super) fn take(body: &mut Words<'a>) -> Result<Self, DecodeError> {
        let (address, (len, rest)) = (body.u64()?, body.u32_pair()?);
        let (kind, flags) = quarters(rest);
        let kind = KernelSymbolKind(kind);
        Ok(Self { address, len, kind, is_removed: flags & 1 != 0, name: body.bytes().c_string()? })
    }
}

/// A BPF program that came or went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BpfEvent {
    /// Whether it came or went.
    pub kind: BpfEventKind,
    /// The program.
    pub id: BpfProgramId,
    /// A hash of its instructions.
    pub tag: [u8; 8],
}

kernel_enum! {
    /// What a [`BpfEvent`] tells of.
    BpfEventKind(u16) {
        /// The program was loaded.
        LOAD = 1;
        /// It was unloaded.
        UNLOAD = 2;
    }
}

impl BpfEvent {
    pub(super) fn take(body: &mut Words<'_>) -> Result<Self, DecodeError> {
        let (first, id) = body.u32_pair()?;
        // The other quarter is for flags, of which the kernel defines none.
        let kind = BpfEventKind(quarters(first).0);
        Ok(Self { kind, id: BpfProgramId::new(id), tag: body.u64()?.to_ne_bytes() })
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
        let address = body.u64()?;
        let bytes = body.bytes();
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
    /// What befell it.
    pub flags: AuxFlags,
}

bitflags::bitflags! {
    /// The flags of an [`Aux`] record. Other bits are kept; 8 to 15 are the PMU's own.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct AuxFlags: u64 {
        /// The data was cut to fit.
        const TRUNCATED = 1;
        /// It overwrote older data.
        const OVERWRITE = 1 << 1;
        /// It has gaps.
        const PARTIAL = 1 << 2;
        /// A sample collided with another.
        const COLLISION = 1 << 3;
    }
}
