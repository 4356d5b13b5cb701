//! Which functions keep no frame pointer, by their unwind tables.
//!
//! A stack's length does not tell. Where a function leaves the register alone, the walk skips its
//! caller and goes on to a proper end.

use std::collections::BTreeSet;

use addr2line::gimli::{
    self, AArch64, BaseAddresses, CallFrameInstruction as Rule, CieOrFde, EhFrame, NativeEndian,
    UnwindSection, X86_64,
};
use object::{Object, ObjectSection};

use super::Elf;

/// Those of the addresses that lie in such a function.
pub(super) fn functions_without(elf: &Elf<'_>, addresses: &[u64]) -> BTreeSet<u64> {
    let mut found = BTreeSet::new();
    // A table that is malformed tells nothing from there on.
    let _ = search(elf, &addresses.iter().copied().collect(), &mut found);
    found
}

fn search(
    elf: &Elf<'_>,
    addresses: &BTreeSet<u64>,
    found: &mut BTreeSet<u64>,
) -> gimli::Result<()> {
    let Some(section) = elf.section_by_name(".eh_frame") else { return Ok(()) };
    let table = EhFrame::new(section.data().unwrap_or_default(), NativeEndian);
    let bases = BaseAddresses::default().set_eh_frame(section.address());
    let mut entries = table.entries(&bases);
    while let Some(entry) = entries.next()? {
        let CieOrFde::Fde(function) = entry else { continue };
        let function = function.parse(EhFrame::cie_from_offset)?;
        let start = function.initial_address();
        let inside = addresses.range(start..start.saturating_add(function.len()));
        if inside.clone().next().is_some() {
            let mut rules = function.instructions(&table, &bases);
            if !std::iter::from_fn(|| rules.next().ok()?).any(sets_up_a_frame) {
                found.extend(inside);
            }
        }
    }
    Ok(())
}

fn sets_up_a_frame(rule: Rule<usize>) -> bool {
    let is_arm = cfg!(target_arch = "aarch64");
    match rule {
        // There the frame is often described from the stack pointer, with x29 saved in it.
        Rule::Offset { register, .. } => is_arm && register == AArch64::X29,
        Rule::DefCfa { register, .. }
        | Rule::DefCfaRegister { register }
        | Rule::Expression { register, .. } => {
            register == if is_arm { AArch64::X29 } else { X86_64::RBP }
        }
        _ => false,
    }
}
