//! The functions in ELF symbol tables.

use std::collections::HashMap;
use std::ops::Range;

use object::elf::{FileHeader64, SHF_EXECINSTR, STT_FUNC, STT_GNU_IFUNC, STT_NOTYPE};
use object::read::elf::{ElfSymbol, SectionHeader};
use object::{NativeEndian, Object, ObjectSection, ObjectSymbol, SectionIndex};

use crate::elf::{Elf, Reader};

/// Its name is read only if it is needed.
struct Entry<'a, 'e> {
    addresses: Range<u64>,
    symbol: ElfSymbol<'a, 'e, FileHeader64<NativeEndian>, &'a Reader>,
}

pub(super) struct Table<'a, 'e> {
    /// In the order of their starts.
    functions: Vec<Entry<'a, 'e>>,
    /// For each, the farthest end of it and of all before it. One may lie within another.
    reach: Vec<u64>,
    /// Symbols with no size, as assembly often has. Each reaches to its section's end here.
    labels: Vec<Entry<'a, 'e>>,
    is_complete: bool,
}

impl<'a, 'e> Table<'a, 'e> {
    pub(super) fn new(files: impl Iterator<Item = &'e Elf<'a>>) -> Self {
        let mut functions = Vec::new();
        let mut labels = Vec::new();
        let mut is_complete = false;
        for elf in files {
            is_complete |= elf.symbols().next().is_some();
            let ends = ends_of_code_sections(elf);
            for symbol in elf.symbols().chain(elf.dynamic_symbols()) {
                let Some(end) = symbol.section_index().and_then(|index| ends.get(&index)) else {
                    continue;
                };
                if !matches!(symbol.elf_symbol().st_type(), STT_FUNC | STT_GNU_IFUNC | STT_NOTYPE) {
                    continue;
                }
                let start = symbol.address();
                match symbol.size() {
                    0 => labels.push(Entry { addresses: start..*end, symbol }),
                    size => functions
                        .push(Entry { addresses: start..start.saturating_add(size), symbol }),
                }
            }
        }
        functions.sort_unstable_by_key(|entry| entry.addresses.start);
        labels.sort_unstable_by_key(|entry| entry.addresses.start);
        let mut farthest = 0;
        let mut reach = Vec::new();
        for function in &functions {
            farthest = function.addresses.end.max(farthest);
            reach.push(farthest);
        }
        Self { functions, reach, labels, is_complete }
    }

    /// Otherwise it has only the symbols that other files link to.
    pub(super) fn is_complete(&self) -> bool {
        self.is_complete
    }

    pub(super) fn functions(&self) -> impl Iterator<Item = Range<u64>> {
        self.functions.iter().map(|entry| entry.addresses.clone())
    }

    pub(super) fn name_at(&self, address: u64) -> Option<&'a str> {
        let before = self.functions.partition_point(|entry| entry.addresses.start <= address);
        let reaching = self.reach[..before].partition_point(|reach| *reach <= address);
        innermost(&self.functions[reaching..before], address)
    }

    /// `function_start` is where the unwind table starts the function at that address, if it has one.
    pub(super) fn label_at(&self, address: u64, function_start: Option<u64>) -> Option<&'a str> {
        let before = self.functions.partition_point(|entry| entry.addresses.start <= address);
        // A label's code ends where any other function begins, even one whose symbol was stripped.
        let before_label = self.labels.partition_point(|entry| entry.addresses.start <= address);
        let last_end = self.reach[..before].last().copied().unwrap_or(0);
        let earliest = last_end.max(function_start.unwrap_or(0));
        let first =
            self.labels[..before_label].partition_point(|entry| entry.addresses.start < earliest);
        let name = innermost(&self.labels[first..before_label], address)?;
        (self.is_complete || function_start.is_some()).then_some(name)
    }
}

fn ends_of_code_sections(elf: &Elf<'_>) -> HashMap<SectionIndex, u64> {
    let mut ends = HashMap::new();
    for section in elf.sections() {
        if section.elf_section_header().sh_flags(NativeEndian).contains(SHF_EXECINSTR) {
            ends.insert(section.index(), section.address().saturating_add(section.size()));
        }
    }
    ends
}

/// Of those that contain the address, the one that starts last; and of several names, the plainest.
fn innermost<'a>(entries: &[Entry<'a, '_>], address: u64) -> Option<&'a str> {
    let rank =
        |name: &'a str| (name.bytes().take_while(|byte| *byte == b'_').count(), name.len(), name);
    let mut best: Option<(u64, &str)> = None;
    for entry in entries.iter().rev().filter(|entry| entry.addresses.contains(&address)) {
        let start = entry.addresses.start;
        if best.is_some_and(|(best_start, _)| start < best_start) {
            break;
        }
        let name = entry.symbol.name().unwrap_or_default();
        // Assemblers and compilers' plug-ins leave these marks among the functions.
        let is_mark = name.is_empty() || name.starts_with(['$', '.']) && entry.symbol.size() == 0;
        if !is_mark && best.is_none_or(|(_, best_name)| rank(name) < rank(best_name)) {
            best = Some((start, name));
        }
    }
    best.map(|(_, name)| name)
}
