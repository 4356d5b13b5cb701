//! The names in a program or library, and in the files that go with it.

use std::collections::HashMap;

use object::Object;

use super::demangle::Demangler;
use super::table::Table;
use super::{Found, Symbol, inlined, stubs};
use crate::code::Module;
use crate::elf::{CallFrames, Contents, DebugFiles, Elf, FrameUse, Reader};

/// No function is there.
const NOWHERE: u64 = u64::MAX;
const ENOUGH_FUNCTIONS: usize = 1000;

pub(crate) fn look_up(module: &Module, file_offsets: &[u64]) -> Found {
    let outline = match module.outline() {
        Ok(outline) => outline,
        Err(why) => return Found::failure(why),
    };
    let addresses: Vec<u64> =
        file_offsets.iter().map(|offset| outline.address_of(*offset).unwrap_or(NOWHERE)).collect();

    // Even if the file itself has been written over, its debug file may still be there.
    let contents = module.contents();
    let reader = contents.as_ref().ok().map(|contents| contents.reader());
    let own = parse(reader.as_ref());
    let debug_files = module.debug_files();
    let separate = debug_files.separate(own.as_ref());
    let separate_reader = separate.as_ref().map(|(contents, _)| contents.reader());
    let debug = parse(separate_reader.as_ref());
    let embedded_reader =
        own.as_ref().and_then(DebugFiles::embedded).as_ref().map(Contents::reader);
    let embedded = parse(embedded_reader.as_ref());
    let has_dwarf = |elf: &&Elf<'_>| elf.section_by_name(".debug_info").is_some();
    let Some(with_dwarf) = debug.as_ref().filter(has_dwarf).or(own.as_ref()).or(debug.as_ref())
    else {
        return Found::failure(contents.err().unwrap_or("it is a damaged ELF file".into()));
    };

    let own = own.as_ref().zip(contents.ok());
    let call_frames = own.and_then(|(elf, contents)| CallFrames::loaded(elf, outline, contents));
    let files = [own.map(|(elf, _)| elf), debug.as_ref(), embedded.as_ref()];
    let table = Table::new(files.into_iter().flatten());
    let mut demangler = Demangler::default();
    let mut stubs = HashMap::new();
    let mut jumps = HashMap::new();
    if let Some((elf, contents)) = own {
        let read = |address: u64, len: u64| outline.read(contents, address, len);
        stubs = stubs::in_linkage_tables(elf, &table, &addresses, read);
        if module.is_vdso() {
            jumps = stubs::bare_jumps(&table, read);
        }
    }
    let found_at = separate.as_ref().map_or(module.path(), |(_, path)| path);
    let mut dwarf = inlined::frames(with_dwarf, found_at, debug_files, &addresses, &mut demangler);
    dwarf.resize(addresses.len(), Vec::new());

    let mut symbols = Vec::new();
    let mut frame_uses = HashMap::new();
    for (address, frames) in addresses.iter().zip(dwarf) {
        let entry = call_frames.as_ref().and_then(|frames| frames.entry_at(*address));
        let start = entry.as_ref().map(|entry| entry.addresses().start);
        if let Some(target) = stubs.get(address) {
            let function = target.map(|target| format!("{}@plt", demangler.name(target)).into());
            symbols.push(Symbol {
                function,
                inlined: Vec::new(),
                frame_use: Some(FrameUse::Frameless),
            });
            continue;
        }
        let name = table.name_at(*address).or_else(|| jumps.get(&start?).copied());
        let mut frames = frames.into_iter();
        let function = name.map(|name| demangler.name(name)).or(frames.next().flatten());
        symbols.push(Symbol {
            function: function.or_else(|| Some(demangler.name(table.label_at(*address, start)?))),
            inlined: frames.flatten().collect(),
            frame_use: entry
                .map(|entry| *frame_uses.entry(start).or_insert_with(|| entry.frame_use())),
        });
    }

    // Functions with no frame do not tell how it was built. If no other was sampled, some are looked at.
    let mut frame_uses: Vec<FrameUse> = frame_uses.into_values().collect();
    if frame_uses.iter().all(|found| *found == FrameUse::Frameless)
        && let Some(call_frames) = &call_frames
    {
        let entries = table.functions().filter_map(|function| call_frames.entry_at(function.start));
        frame_uses.extend(entries.take(ENOUGH_FUNCTIONS).map(|entry| entry.frame_use()));
    }
    let count = |wanted: FrameUse| frame_uses.iter().filter(|found| **found == wanted).count();
    let mostly_omits = count(FrameUse::Unlinked) >= count(FrameUse::Linked).max(1);
    Found {
        symbols,
        gap: gap(module, table.is_complete()),
        has_failed: false,
        omits_frame_pointers: mostly_omits && !module.is_of_the_system(),
    }
}

fn parse(reader: Option<&Reader>) -> Option<Elf<'_>> {
    Elf::parse(reader?).ok()
}

fn gap(module: &Module, has_symbol_table: bool) -> String {
    let path = module.path().display();
    if module.is_vdso() {
        "the vDSO names only its entry points; install the kernel's debug package".into()
    } else if has_symbol_table {
        format!(
            "the symbol table of {path} leaves out some code, such as a linker's stubs or stripped local functions"
        )
    } else if module.is_of_the_system() {
        format!("{path} is stripped; install its debug package (-dbgsym, -dbg or -debuginfo)")
    } else {
        format!("{path} is stripped; build it with its symbols, or put its debug file beside it")
    }
}
