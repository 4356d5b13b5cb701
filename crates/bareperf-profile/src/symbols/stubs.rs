//! Code that only passes a call on, and has no symbol of its own or hides one that has none.

use std::collections::HashMap;

use object::read::elf::SectionHeader;
use object::{NativeEndian, Object, ObjectSection, ObjectSymbol, RelocationTarget, SymbolIndex};

use super::table::Table;
use crate::elf::Elf;

const IS_ARM: bool = cfg!(target_arch = "aarch64");
const LINKAGE_TABLES: [&str; 4] = [".plt", ".plt.sec", ".plt.got", ".iplt"];

/// For those of the addresses that lie in the PLT, the function that each stub calls.
///
/// Linkers order and pad their stubs differently. But each jumps through a slot in the GOT, and the
/// slot's relocation names the function.
pub(super) fn in_linkage_tables<'a>(
    elf: &Elf<'a>,
    table: &Table<'a, '_>,
    addresses: &[u64],
    read: impl Fn(u64, u64) -> Vec<u8>,
) -> HashMap<u64, Option<&'a str>> {
    let mut slots = HashMap::new();
    for section in LINKAGE_TABLES.iter().filter_map(|name| elf.section_by_name(name)) {
        let start = section.address();
        let inside =
            addresses.iter().filter(|address| address.wrapping_sub(start) < section.size());
        let mut code = None;
        for address in inside {
            let code = code.get_or_insert_with(|| read(start, section.size()));
            let offset = (address - start) as usize;
            let slot = if IS_ARM {
                slot_on_arm(code, start, offset)
            } else {
                let is_short = section.elf_section_header().sh_entsize(NativeEndian) == 8
                    || code.starts_with(&[0xff, 0x25]) && code.get(6..8) == Some(&[0x66, 0x90]);
                slot_on_x86(code, start, offset, if is_short { 8 } else { 16 })
            };
            slots.insert(*address, slot);
        }
    }
    if slots.is_empty() {
        return HashMap::new();
    }

    let mut targets: HashMap<u64, Option<&str>> =
        slots.values().flatten().map(|slot| (*slot, None)).collect();
    let symbol = |index: SymbolIndex| {
        object::ObjectSymbolTable::symbol_by_index(&elf.dynamic_symbol_table()?, index).ok()
    };
    for (slot, relocation) in elf.dynamic_relocations().into_iter().flatten() {
        if let Some(target) = targets.get_mut(&slot) {
            *target = match relocation.target() {
                RelocationTarget::Symbol(index) => {
                    symbol(index).and_then(|found| found.name().ok())
                }
                // A function that is chosen at load time, by a resolver that has its name.
                _ => table.name_at(relocation.addend() as u64),
            };
        }
    }
    slots
        .into_iter()
        .map(|(address, slot)| (address, slot.and_then(|slot| targets[&slot])))
        .collect()
}

/// Each stub has a `jmp *distance(%rip)`.
fn slot_on_x86(code: &[u8], start: u64, offset: usize, stub_len: usize) -> Option<u64> {
    let stub_start = offset / stub_len * stub_len;
    let stub = code.get(stub_start..)?.get(..stub_len)?;
    let jump = stub.windows(6).position(|bytes| bytes.starts_with(&[0xff, 0x25]))?;
    let distance = i32::from_le_bytes(*stub[jump + 2..].first_chunk()?);
    Some((start + (stub_start + jump + 6) as u64).wrapping_add_signed(distance.into()))
}

/// Each stub begins with `adrp x16, page` and `ldr x17, [x16, offset]`, perhaps after a `bti c`.
fn slot_on_arm(code: &[u8], start: u64, offset: usize) -> Option<u64> {
    const BTI_C: u32 = 0xd503_245f;
    let word = |index: usize| Some(u32::from_le_bytes(*code.get(4 * index..)?.first_chunk()?));
    let is_adrp =
        |index: &usize| word(*index).is_some_and(|word| word & 0x9f00_001f == 0x9000_0010);
    let here = offset / 4 + usize::from(word(offset / 4)? == BTI_C);
    let index = (here.saturating_sub(5)..=here).rev().find(is_adrp)?;
    let adrp = word(index)?;
    let pages = ((adrp >> 5 & 0x7ffff) << 13 | (adrp >> 29 & 3) << 11) as i32 >> 11;
    let page = ((start + 4 * index as u64) & !0xfff).wrapping_add_signed(i64::from(pages) << 12);
    page.checked_add(u64::from(word(index + 1)? >> 10 & 0xfff) * 8)
}

/// The names of the functions that do nothing but jump, by where they jump to. The vDSO's entry
/// points are often such, and the functions that do their work have no symbols.
pub(super) fn bare_jumps<'a>(
    table: &Table<'a, '_>,
    read: impl Fn(u64, u64) -> Vec<u8>,
) -> HashMap<u64, &'a str> {
    const LONGEST: u64 = 32;
    let mut names = HashMap::new();
    for function in table.functions().filter(|function| function.end - function.start <= LONGEST) {
        let distance = match read(function.start, function.end - function.start)[..] {
            [.., a, b, c, d @ 0x14..=0x17] if IS_ARM => {
                (i32::from_le_bytes([a, b, c, d]) << 6 >> 4) - 4
            }
            [.., 0xe9, a, b, c, d] if !IS_ARM => i32::from_le_bytes([a, b, c, d]),
            _ => continue,
        };
        let target = function.end.wrapping_add_signed(distance.into());
        names.extend(table.name_at(function.start).map(|name| (target, name)));
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_instruction_of_an_arm_stub_leads_to_its_slot() {
        // Two stubs at 0x6c0, the second after a `bti c`, for the slots 0x20008 and 0x20010.
        let stubs: [u32; 9] = [
            0x9000_0110,
            0xf940_0611,
            0x9100_2210,
            0xd61f_0220,
            0xd503_245f,
            0x9000_0110,
            0xf940_0a11,
            0x9100_4210,
            0xd61f_0220,
        ];
        let code = stubs.map(u32::to_le_bytes).concat();
        let slots = Vec::from_iter((0..9).filter_map(|index| slot_on_arm(&code, 0x6c0, 4 * index)));
        assert_eq!(slots, [[0x20008; 4].as_slice(), &[0x20010; 5]].concat());
    }
}
