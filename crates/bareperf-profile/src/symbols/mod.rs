//! From places in code to the names of functions.

mod debug_file;
mod frame_pointers;
mod inlined;
pub(crate) mod kernel;
mod table;

use std::fs::File;

use object::elf::{FileHeader64, NT_GNU_BUILD_ID};
use object::read::elf::{ElfFile, FileHeader, NoteIterator, ProgramHeader};
use object::{NativeEndian, Object, ObjectSegment, ReadCache};

use crate::module::Module;

type Header = FileHeader64<NativeEndian>;
/// An ELF file, of which only the parts asked for are read.
type Elf<'a> = ElfFile<'a, Header, &'a ReadCache<&'a File>>;

/// The kernel's records hold no more.
pub(crate) const MAX_BUILD_ID: usize = 20;

/// What is known of one place.
#[derive(Clone, Debug, Default)]
pub(crate) struct Symbol {
    pub(crate) function: Option<String>,
    /// The functions inlined there, outermost first.
    pub(crate) inlined: Vec<String>,
    pub(crate) lacks_frame_pointer: bool,
}

/// This runs while sampling, so it reads only the program headers and their notes.
pub(crate) fn build_id(file: &File) -> Option<Vec<u8>> {
    let cache = ReadCache::new(file);
    let segments = Header::parse(&cache).ok()?.program_headers(NativeEndian, &cache).ok()?;
    segments.iter().find_map(|segment| build_id_among(segment.notes(NativeEndian, &cache).ok()??))
}

fn build_id_among(notes: NoteIterator<'_, Header>) -> Option<Vec<u8>> {
    let mut notes = notes.map_while(Result::ok);
    let note =
        notes.find(|note| note.name() == b"GNU" && note.n_type(NativeEndian) == NT_GNU_BUILD_ID)?;
    (note.desc().len() <= MAX_BUILD_ID).then(|| note.desc().to_vec())
}

/// A symbol for each offset in the module's file, or why there are none.
pub(crate) fn look_up(module: &Module, file_offsets: &[u64]) -> Result<Vec<Symbol>, String> {
    let cache = ReadCache::new(module.file()?);
    let elf = Elf::parse(&cache).map_err(|_| "it is not a 64-bit ELF file")?;
    let address_of = |offset: &u64| {
        elf.segments().find_map(|segment| {
            let (start, len) = segment.file_range();
            let within = offset.checked_sub(start).filter(|within| *within < len)?;
            segment.address().checked_add(within)
        })
    };
    // No function is at the last address.
    let addresses: Vec<u64> =
        file_offsets.iter().map(|offset| address_of(offset).unwrap_or(u64::MAX)).collect();

    let debug_file = debug_file::find(&elf, &module.path);
    let debug_cache = debug_file.as_ref().map(ReadCache::new);
    let debug_elf = debug_cache.as_ref().and_then(|cache| Elf::parse(cache).ok());
    let functions = table::Table::new([&elf].into_iter().chain(&debug_elf));
    let frames =
        inlined::frames(debug_elf.as_ref().unwrap_or(&elf), &addresses).unwrap_or_default();
    let without_frame_pointer = frame_pointers::functions_without(&elf, &addresses);

    let symbol = |(index, address): (usize, &u64)| {
        let mut frames = frames.get(index).into_iter().flatten().cloned();
        let outermost = frames.next().flatten();
        Symbol {
            function: functions.name_at(*address).or(outermost),
            inlined: frames.flatten().collect(),
            lacks_frame_pointer: without_frame_pointer.contains(address),
        }
    };
    Ok(addresses.iter().enumerate().map(symbol).collect())
}

fn demangled(name: &str) -> String {
    addr2line::demangle_auto(name.into(), None).into_owned()
}
