//! The running kernel's symbols.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::ops::Range;

use object::NativeEndian;
use object::read::elf::NoteIterator;

use super::{Found, Symbol};
use crate::elf::build_id_among;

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

/// The symbol at which the kernel's code starts, with its address.
pub(crate) fn text_start() -> Option<(u64, String)> {
    functions().find(|(_, name)| name == "_text" || name == "_stext")
}

/// Where each loaded module lies. A line is `NAME SIZE USES USERS STATE ADDRESS`.
fn modules() -> Vec<Range<u64>> {
    let place = |line: &str| {
        let fields: Vec<&str> = line.split(' ').collect();
        let start = u64::from_str_radix(fields.get(5)?.strip_prefix("0x")?, 16).ok()?;
        Some(start..start.checked_add(fields.get(1)?.parse().ok()?)?)
    };
    fs::read_to_string("/proc/modules").unwrap_or_default().lines().filter_map(place).collect()
}

pub(crate) fn build_id() -> Option<Vec<u8>> {
    let notes = fs::read("/sys/kernel/notes").ok()?;
    build_id_among(NoteIterator::new(NativeEndian, 4, &notes).ok()?)
}

/// A symbol for each of the addresses, which are in rising order.
pub(crate) fn look_up(addresses: &[u64]) -> Found {
    // For each address, the last function that starts after the address before it.
    let mut nearest: Vec<Option<(u64, String)>> = vec![None; addresses.len()];
    let mut known_code = modules();
    let mut start = 0;
    for function in functions() {
        match function.1.as_str() {
            "_stext" => start = function.0,
            // Some kernels list no `_etext`, and their start-up code comes next.
            "_etext" | "_sinittext" => known_code.push(start..function.0),
            _ => {}
        }
        let next = nearest.get_mut(addresses.partition_point(|address| *address < function.0));
        if let Some(best) =
            next.filter(|best| best.as_ref().is_none_or(|best| best.0 <= function.0))
        {
            *best = Some(function);
        }
    }
    if nearest.iter().all(Option::is_none) {
        return Found::failure(
            "/proc/kallsyms shows no addresses; see kernel.kptr_restrict".into(),
        );
    }
    // The list gives no sizes, so generated code would take the name of whatever lies before it.
    let mut symbols = Vec::new();
    let mut current = None;
    for (found, address) in nearest.into_iter().zip(addresses) {
        current = found.or(current);
        let is_inside = |(start, _): &&(u64, String)| {
            known_code.iter().any(|code| code.contains(start) && code.contains(address))
        };
        let function = current.as_ref().filter(is_inside).map(|(_, name)| name.as_str().into());
        symbols.push(Symbol { function, ..Symbol::default() });
    }
    let gap =
        "the kernel generated some of its code, as for BPF; `perf record` can name that".into();
    Found { symbols, gap, ..Found::default() }
}
