//! A file's unwind table, which tells for each instruction where the caller's registers are.

use std::ops::Range;
use std::sync::Arc;

use addr2line::gimli::{
    self, AArch64, BaseAddresses, CallFrameInstruction, CieOrFde, DebugFrame, EhFrame, EhFrameHdr,
    EndianSlice, Expression, FrameDescriptionEntry, NativeEndian, Register, UnwindContext,
    UnwindExpression, UnwindSection, UnwindTableRow, Vendor, X86_64,
};
use framehop::ExplicitModuleSectionInfo;
use object::elf::PT_GNU_EH_FRAME;
use object::read::elf::ProgramHeader;
use object::{Object, ObjectSection};

use super::{Contents, Elf, Outline};

pub(crate) type SectionBytes = Arc<[u8]>;
pub(crate) type Row = UnwindTableRow<usize>;
type Slice<'a> = EndianSlice<'a, NativeEndian>;

const IS_ARM: bool = cfg!(target_arch = "aarch64");
const FRAME_POINTER: Register = if IS_ARM { AArch64::X29 } else { X86_64::RBP };
/// A table that has no section header ends by itself, well before this.
const MAX_TABLE_BYTES: u64 = 64 << 20;

/// What a function does with the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FrameUse {
    /// It links its frame into the chain of frame pointers.
    Linked,
    /// It has a frame that is not in that chain, so it was built without frame pointers.
    Unlinked,
    /// It needs no frame, however it was built.
    Frameless,
}

#[derive(Debug)]
enum Index {
    /// `.eh_frame_hdr`, with its address.
    OfTheLinker(SectionBytes, u64),
    /// Each function's address, with the offset of its entry.
    Sorted(Vec<(u64, usize)>),
}

#[derive(Debug)]
pub(crate) struct CallFrames {
    bytes: SectionBytes,
    /// `.eh_frame` has one. `.debug_frame` is not loaded.
    address: Option<u64>,
    index: Index,
}

/// One function's part of the table.
pub(crate) struct FrameEntry<'a> {
    table: &'a CallFrames,
    entry: FrameDescriptionEntry<Slice<'a>>,
}

/// Runs the same code on either of gimli's two types of section.
macro_rules! with_section {
    ($table:expr, $vendor:expr, |$section:ident| $work:expr) => {
        if $table.address.is_some() {
            let mut $section = EhFrame::new(&$table.bytes, NativeEndian);
            $section.set_vendor($vendor);
            $work
        } else {
            let mut $section = DebugFrame::new(&$table.bytes, NativeEndian);
            $section.set_vendor($vendor);
            $work
        }
    };
}

impl CallFrames {
    /// The one with which gimli knows the rules for signed return addresses.
    pub(crate) const VENDOR: Vendor = if IS_ARM { Vendor::AArch64 } else { Vendor::Default };

    /// The table that exceptions use, which even a stripped file keeps.
    pub(crate) fn loaded(elf: &Elf<'_>, outline: &Outline, contents: &Contents) -> Option<Self> {
        let endian = object::NativeEndian;
        let mut parts = elf.elf_program_headers().iter();
        let header = parts
            .find(|part| part.p_type(endian) == PT_GNU_EH_FRAME)
            .and_then(|part| Some((part.data(endian, elf.data()).ok()?, part.p_vaddr(endian))));
        let parsed = header.and_then(|(bytes, address)| {
            let bases = BaseAddresses::default().set_eh_frame_hdr(address);
            EhFrameHdr::new(bytes, NativeEndian).parse(&bases, 8).ok()
        });
        let (address, len) = match elf.section_by_name(".eh_frame") {
            Some(section) => (section.address(), section.size()),
            None => (parsed.as_ref()?.eh_frame_ptr().pointer(), MAX_TABLE_BYTES),
        };
        let bytes = outline.read(contents, address, len.min(MAX_TABLE_BYTES)).into();
        Some(match header {
            Some((index, at)) if parsed.is_some_and(|parsed| parsed.table().is_some()) => {
                Self { bytes, address: Some(address), index: Index::OfTheLinker(index.into(), at) }
            }
            _ => Self::indexed(bytes, Some(address)),
        })
    }

    /// The table for debuggers, which is all that Go and some C have.
    pub(crate) fn for_debuggers(elf: &Elf<'_>) -> Option<Self> {
        let bytes = elf.section_by_name(".debug_frame")?.uncompressed_data().ok()?;
        Some(Self::indexed(bytes.into(), None))
    }

    fn indexed(bytes: SectionBytes, address: Option<u64>) -> Self {
        let mut table = Self { bytes, address, index: Index::Sorted(Vec::new()) };
        let bases = table.bases();
        let mut functions =
            with_section!(table, Self::VENDOR, |section| all_functions(&section, &bases));
        functions.sort_unstable();
        table.index = Index::Sorted(functions);
        table
    }

    pub(crate) fn size(&self) -> usize {
        self.bytes.len()
    }

    pub(crate) fn for_framehop(&self, base_svma: u64) -> ExplicitModuleSectionInfo<SectionBytes> {
        let mut sections = ExplicitModuleSectionInfo { base_svma, ..Default::default() };
        let bytes = Some(Arc::clone(&self.bytes));
        let Some(address) = self.address else {
            return ExplicitModuleSectionInfo { debug_frame: bytes, ..sections };
        };
        if let Index::OfTheLinker(index, address) = &self.index {
            sections.eh_frame_hdr = Some(Arc::clone(index));
            sections.eh_frame_hdr_svma = Some(*address..address.saturating_add(index.len() as u64));
        }
        sections.eh_frame_svma = Some(address..address.saturating_add(self.size() as u64));
        ExplicitModuleSectionInfo { eh_frame: bytes, ..sections }
    }

    pub(crate) fn entry_at(&self, address: u64) -> Option<FrameEntry<'_>> {
        let bases = self.bases();
        let offset = match &self.index {
            Index::OfTheLinker(index, _) => {
                let index = EhFrameHdr::new(index, NativeEndian).parse(&bases, 8).ok()?;
                let entry = index.table()?.lookup(address, &bases).ok()?.pointer();
                entry.checked_sub(self.address?)? as usize
            }
            Index::Sorted(functions) => {
                let before = functions.partition_point(|(start, _)| *start <= address);
                functions[..before].last()?.1
            }
        };
        let entry = with_section!(self, Self::VENDOR, |section| {
            section.fde_from_offset(&bases, offset.into(), UnwindSection::cie_from_offset).ok()?
        });
        entry.contains(address).then_some(FrameEntry { table: self, entry })
    }

    fn bases(&self) -> BaseAddresses {
        let bases = BaseAddresses::default().set_eh_frame(self.address.unwrap_or(0));
        match self.index {
            Index::OfTheLinker(_, address) => bases.set_eh_frame_hdr(address),
            Index::Sorted(_) => bases,
        }
    }
}

/// A table that is malformed tells nothing from there on.
fn all_functions<'a, S: UnwindSection<Slice<'a>>>(
    section: &S,
    bases: &BaseAddresses,
) -> Vec<(u64, usize)> {
    let mut functions = Vec::new();
    let mut entries = section.entries(bases);
    while let Ok(Some(entry)) = entries.next() {
        // The entries of functions that the linker dropped are left at address 0.
        if let CieOrFde::Fde(partial) = entry
            && let Ok(function) = partial.parse(S::cie_from_offset)
            && function.initial_address() != 0
        {
            functions.push((function.initial_address(), function.offset()));
        }
    }
    functions
}

impl<'a> FrameEntry<'a> {
    pub(crate) fn addresses(&self) -> Range<u64> {
        self.entry.initial_address()..self.entry.end_address()
    }

    pub(crate) fn row_at(&self, address: u64, vendor: Vendor) -> Option<Row> {
        let bases = self.table.bases();
        let mut context = UnwindContext::new();
        with_section!(self.table, vendor, |section| {
            let row = self.entry.unwind_info_for_address(&section, &bases, &mut context, address);
            row.ok().cloned()
        })
    }

    pub(crate) fn evaluation(
        &self,
        expression: &UnwindExpression<usize>,
    ) -> Option<gimli::Evaluation<Slice<'a>>> {
        let bytes = self.table.bytes.get(expression.offset..)?.get(..expression.length)?;
        let expression = Expression(EndianSlice::new(bytes, NativeEndian));
        Some(expression.evaluation(self.entry.cie().encoding()))
    }

    pub(crate) fn frame_use(&self) -> FrameUse {
        let bases = self.table.bases();
        with_section!(self.table, CallFrames::VENDOR, |section| {
            let mut rules = self.entry.instructions(&section, &bases);
            frame_use_by(std::iter::from_fn(|| rules.next().ok()?))
        })
    }
}

fn frame_use_by(rules: impl Iterator<Item = CallFrameInstruction<usize>>) -> FrameUse {
    use CallFrameInstruction::*;
    let mut found = FrameUse::Frameless;
    for rule in rules {
        match rule {
            // There the frame is often described from the stack pointer, with x29 saved in it.
            Offset { register: FRAME_POINTER, .. } if IS_ARM => return FrameUse::Linked,
            DefCfa { register: FRAME_POINTER, .. }
            | DefCfaRegister { register: FRAME_POINTER }
            | Expression { register: FRAME_POINTER, .. } => return FrameUse::Linked,
            // A function that calls none may use the stack there, and need no frame for it.
            Offset { register: AArch64::X30, .. } if IS_ARM => found = FrameUse::Unlinked,
            DefCfaOffset { .. } if !IS_ARM => found = FrameUse::Unlinked,
            _ => {}
        }
    }
    found
}
