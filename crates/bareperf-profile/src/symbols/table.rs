//! The functions in ELF symbol tables.

use std::cmp::Reverse;

use object::{Object, ObjectSymbol, SymbolKind};

use super::{Elf, demangled};

/// The start, size and name of each, in order.
pub(super) struct Table<'a>(Vec<(u64, u64, &'a str)>);

impl<'a> Table<'a> {
    pub(super) fn new<'e>(files: impl Iterator<Item = &'e Elf<'a>>) -> Self
    where
        'a: 'e,
    {
        let mut functions: Vec<(u64, u64, &str)> = files
            .flat_map(|elf| elf.symbols().chain(elf.dynamic_symbols()))
            .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() != 0)
            .filter_map(|symbol| Some((symbol.address(), symbol.size(), symbol.name().ok()?)))
            .collect();
        // Of several names for one function the last is found, so that should be the plainest.
        let underscores = |name: &str| name.bytes().take_while(|byte| *byte == b'_').count();
        functions.sort_unstable_by_key(|&(start, size, name)| {
            (start, size, Reverse((underscores(name), name)))
        });
        Self(functions)
    }

    /// A stripped file keeps only some symbols, so the nearest one before may be another function.
    pub(super) fn name_at(&self, address: u64) -> Option<String> {
        let before = self.0.partition_point(|(start, ..)| *start <= address);
        let (start, size, name) = self.0[..before].last()?;
        (address - start < *size).then(|| demangled(name))
    }
}
