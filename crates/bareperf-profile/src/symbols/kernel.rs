//! The running kernel's symbols.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};

use object::NativeEndian;
use object::read::elf::NoteIterator;

use super::{Symbol, build_id_among};

/// Each function's address and name. There are none if `kernel.kptr_restrict` hides the addresses.
fn functions() -> impl Iterator<Item = (u64, String)> {
    let lines = File::open("/proc/kallsyms")
        .into_iter()
        .flat_map(|file| BufReader::new(file).lines().map_while(Result::ok));
    lines.filter_map(|line| {
        let mut fields = line.split_ascii_whitespace();
        let address =
            u64::from_str_radix(fields.next()?, 16).ok().filter(|address| *address != 0)?;
        matches!(fields.next()?, "t" | "T" | "w" | "W").then_some((address, fields.next()?.into()))
    })
}

/// Where the kernel's code starts.
pub(crate) fn text_address() -> Option<u64> {
    functions().find(|(_, name)| name == "_text" || name == "_stext").map(|(address, _)| address)
}

pub(crate) fn build_id() -> Option<Vec<u8>> {
    let notes = fs::read("/sys/kernel/notes").ok()?;
    build_id_among(NoteIterator::new(NativeEndian, 4, &notes).ok()?)
}

/// A symbol for each of the addresses, which are in rising order.
pub(crate) fn look_up(addresses: &[u64]) -> Result<Vec<Symbol>, String> {
    // For each address, the last function that starts after the address before it.
    let mut nearest: Vec<Option<(u64, String)>> = vec![None; addresses.len()];
    for function in functions() {
        let next = nearest.get_mut(addresses.partition_point(|address| *address < function.0));
        if let Some(best) =
            next.filter(|best| best.as_ref().is_none_or(|best| best.0 <= function.0))
        {
            *best = Some(function);
        }
    }
    if nearest.iter().all(Option::is_none) {
        return Err("/proc/kallsyms shows no addresses; see kernel.kptr_restrict".into());
    }
    let carry_on = |current: &mut Option<String>, found: Option<(u64, String)>| {
        *current = found.map(|(_, name)| name).or(current.take());
        Some(Symbol { function: current.clone(), ..Symbol::default() })
    };
    Ok(nearest.into_iter().scan(None, carry_on).collect())
}
