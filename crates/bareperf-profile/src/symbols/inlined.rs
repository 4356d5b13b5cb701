//! Inlined functions, from DWARF.

use std::borrow::Cow;

use addr2line::Context;
use addr2line::gimli::{self, DwarfSections, EndianSlice, NativeEndian, SectionId};
use object::{Object, ObjectSection};

use super::{Elf, demangled};

/// The names of the functions at each address, from the real one to the innermost inlined one.
pub(super) fn frames(elf: &Elf<'_>, addresses: &[u64]) -> gimli::Result<Vec<Vec<Option<String>>>> {
    let sections = DwarfSections::load(|id: SectionId| -> gimli::Result<Cow<'_, [u8]>> {
        // These are large, and tell only of variables.
        let is_needed = !matches!(id, SectionId::DebugLoc | SectionId::DebugLocLists);
        let section = elf.section_by_name(id.name()).filter(|_| is_needed);
        Ok(section.and_then(|section| section.uncompressed_data().ok()).unwrap_or_default())
    })?;
    let context =
        Context::from_dwarf(sections.borrow(|section| EndianSlice::new(section, NativeEndian)))?;
    let names_at = |address: u64| -> gimli::Result<Vec<Option<String>>> {
        let (mut frames, mut names) = (context.find_frames(address).skip_all_loads()?, Vec::new());
        while let Some(frame) = frames.next()? {
            names.push(
                frame.function.and_then(|function| Some(readable(&function.raw_name().ok()?))),
            );
        }
        names.reverse();
        Ok(names)
    };
    Ok(addresses.iter().map(|address| names_at(*address).unwrap_or_default()).collect())
}

/// Line tables alone give no mangled name, but a plain one with all its type arguments.
fn readable(name: &str) -> String {
    let is_generic = name.ends_with('>') && !name.starts_with("operator");
    demangled(
        name.split_once('<')
            .filter(|(plain, _)| is_generic && !plain.is_empty())
            .map_or(name, |(plain, _)| plain),
    )
}
