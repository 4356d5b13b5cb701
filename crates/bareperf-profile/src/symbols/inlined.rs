//! Inlined functions, from DWARF.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use addr2line::gimli::{
    self, DebugAbbrev, DebugInfo, Dwarf, DwarfPackage, EndianSlice, NativeEndian, Relocate,
    RelocateReader, SectionId,
};
use addr2line::{Context, LookupContinuation, LookupResult, SplitDwarfLoad};
use object::{Object, ObjectSection};
use typed_arena::Arena;

use super::demangle::Demangler;
use crate::elf::{Contents, DebugFiles, Elf};

type Section<'a> = RelocateReader<EndianSlice<'a, NativeEndian>, DroppedCode<'a>>;
/// The functions at one address, from the real one to the innermost inlined one.
type Frames = Vec<Option<Arc<str>>>;

/// A linker leaves the DWARF of a function that it drops, and moves it to address 0. A large one then
/// covers live code. So that address is read as the one that DWARF reserves for dropped code.
#[derive(Clone, Copy, Debug)]
enum DroppedCode<'a> {
    Unmarked,
    /// Except at these offsets, which are in order.
    MarkedExcept(&'a [Range<usize>]),
}

impl Relocate for DroppedCode<'_> {
    fn relocate_address(&self, offset: usize, address: u64) -> gimli::Result<u64> {
        let (0, Self::MarkedExcept(exceptions)) = (address, self) else { return Ok(address) };
        let next = exceptions.get(exceptions.partition_point(|range| range.end <= offset));
        Ok(if next.is_some_and(|range| range.contains(&offset)) { 0 } else { u64::MAX })
    }

    fn relocate_offset(&self, _: usize, value: usize) -> gimli::Result<usize> {
        Ok(value)
    }
}

/// Gives nothing if the DWARF is malformed. `found_at` is where `elf` was found.
pub(super) fn frames(
    elf: &Elf<'_>,
    found_at: &Path,
    files: DebugFiles<'_>,
    addresses: &[u64],
    demangler: &mut Demangler,
) -> Vec<Frames> {
    let arena = Arena::new();
    let loader = Loader { arena: &arena, files };
    let info = loader.bytes(elf, SectionId::DebugInfo.name());
    let unit_entries = unit_entries(info, loader.bytes(elf, SectionId::DebugAbbrev.name()));
    let Ok(unit_entries) = unit_entries else { return Vec::new() };
    let Ok(context) = loader.context(elf, found_at, info, &unit_entries) else { return Vec::new() };
    let package = files.packages().find_map(|contents| loader.package(&contents));

    let mut frames_at = |address: u64| -> gimli::Result<Frames> {
        let mut lookup = context.find_frames(address);
        let mut frames = loop {
            match lookup {
                LookupResult::Output(frames) => break frames?,
                LookupResult::Load { load, continuation } => {
                    let unit = loader.split_unit(&load, package.as_ref());
                    lookup = continuation.resume(unit.map(Arc::new));
                }
            }
        };
        let mut names = Vec::new();
        while let Some(frame) = frames.next()? {
            let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
            names.push(name.map(|name| demangler.name(without_type_arguments(&name))));
        }
        names.reverse();
        Ok(names)
    };
    addresses.iter().map(|address| frames_at(*address).unwrap_or_default()).collect()
}

/// Where each unit's own entry lies. An address of 0 there is the base for its ranges.
fn unit_entries(info: &[u8], abbreviations: &[u8]) -> gimli::Result<Vec<Range<usize>>> {
    let abbreviations = DebugAbbrev::from(unmarked(abbreviations));
    let mut units = DebugInfo::from(unmarked(info)).units();
    let mut ranges = Vec::new();
    while let Some(unit) = units.next()? {
        let abbreviations = unit.abbreviations(&abbreviations)?;
        let mut entries = unit.entries_raw(&abbreviations, None)?;
        if let Some(abbreviation) = entries.read_abbreviation()? {
            entries.skip_attributes(abbreviation.attributes())?;
        }
        ranges.push(unit.offset().0..unit.offset().0 + entries.next_offset().0);
    }
    Ok(ranges)
}

fn unmarked(bytes: &[u8]) -> Section<'_> {
    RelocateReader::new(EndianSlice::new(bytes, NativeEndian), DroppedCode::Unmarked)
}

/// Line tables alone give no mangled name, but a plain one with all its type arguments.
fn without_type_arguments(name: &str) -> &str {
    match name.split_once('<') {
        Some((plain, _))
            if name.ends_with('>') && !plain.is_empty() && !name.starts_with("operator") =>
        {
            plain
        }
        _ => name,
    }
}

/// Keeps the sections that it has unpacked or copied.
struct Loader<'a> {
    arena: &'a Arena<Vec<u8>>,
    files: DebugFiles<'a>,
}

impl<'a> Loader<'a> {
    fn bytes<'e: 'a>(&self, elf: &Elf<'e>, name: &str) -> &'a [u8] {
        match data(elf, name) {
            Cow::Borrowed(bytes) => bytes,
            Cow::Owned(bytes) => self.arena.alloc(bytes),
        }
    }

    /// A copy, so that the file need not stay open.
    fn copied(&self, elf: &Elf<'_>, name: Option<&str>) -> gimli::Result<Section<'a>> {
        Ok(unmarked(self.arena.alloc(data(elf, name.unwrap_or_default()).into_owned())))
    }

    fn context<'e: 'a>(
        &self,
        elf: &Elf<'e>,
        found_at: &Path,
        info: &'a [u8],
        unit_entries: &'a [Range<usize>],
    ) -> gimli::Result<Context<Section<'a>>> {
        let mut dwarf = Dwarf::load(|id: SectionId| -> gimli::Result<Section<'a>> {
            let marked = |bytes: &'a [u8], exceptions: &'a [Range<usize>]| {
                let bytes = EndianSlice::new(bytes, NativeEndian);
                RelocateReader::new(bytes, DroppedCode::MarkedExcept(exceptions))
            };
            Ok(match id {
                SectionId::DebugInfo => marked(info, unit_entries),
                SectionId::DebugAddr | SectionId::DebugLine | SectionId::DebugRngLists => {
                    marked(self.bytes(elf, id.name()), &[])
                }
                // These are large, and tell of variables and macros, or repeat what the units say.
                SectionId::DebugLoc
                | SectionId::DebugLocLists
                | SectionId::DebugMacro
                | SectionId::DebugMacinfo
                | SectionId::DebugAranges => unmarked(&[]),
                _ => unmarked(self.bytes(elf, id.name())),
            })
        })?;
        if let Some(contents) = self.files.supplementary(elf, found_at)
            && let Ok(shared) = Elf::parse(&contents.reader())
        {
            dwarf.load_sup(|id| self.copied(&shared, Some(id.name())))?;
        }
        Context::from_dwarf(dwarf)
    }

    fn package(&self, contents: &Contents) -> Option<DwarfPackage<Section<'a>>> {
        let reader = contents.reader();
        let elf = Elf::parse(&reader).ok()?;
        DwarfPackage::load(|id| self.copied(&elf, id.dwo_name()), unmarked(&[])).ok()
    }

    fn split_unit(
        &self,
        wanted: &SplitDwarfLoad<Section<'a>>,
        package: Option<&DwarfPackage<Section<'a>>>,
    ) -> Option<Dwarf<Section<'a>>> {
        if let Some(Ok(Some(unit))) =
            package.map(|package| package.find_cu(wanted.dwo_id, &wanted.parent))
        {
            return Some(unit);
        }
        let parts = [&wanted.comp_dir, &wanted.path].into_iter().flatten();
        let built_at: PathBuf = parts.map(|part| OsStr::from_bytes(part.inner().slice())).collect();
        self.files.split_units(&built_at).find_map(|contents| {
            let reader = contents.reader();
            let elf = Elf::parse(&reader).ok()?;
            let mut dwarf = Dwarf::load(|id| self.copied(&elf, id.dwo_name())).ok()?;
            let id = dwarf.unit(dwarf.units().next().ok()??).ok()?.dwo_id;
            dwarf.make_dwo(&wanted.parent);
            (id == Some(wanted.dwo_id)).then_some(dwarf)
        })
    }
}

fn data<'e>(elf: &Elf<'e>, name: &str) -> Cow<'e, [u8]> {
    let section = if name.is_empty() { None } else { elf.section_by_name(name) };
    section.and_then(|section| section.uncompressed_data().ok()).unwrap_or_default()
}
