//! The names that need no files: hardware, software, cache and raw events.

use super::error::{Fault, Problem};
use crate::event::cache::{CACHE_NAMES, OP_NAMES};
use crate::event::generic::{HARDWARE_NAMES, SOFTWARE_NAMES};
use crate::text::{digits, pieces, strip_prefix_ignoring_case};
use crate::{Cache, Event, PmuType};

const RESULT_NAMES: &[&str] = &["refs reference ops access", "misses miss"];

/// Each name in a table, with its index.
pub(super) fn names(table: &'static [&'static str]) -> impl Iterator<Item = (u64, &'static str)> {
    (0..).zip(table).flat_map(|(index, names)| pieces(names, b' ').map(move |name| (index, name)))
}

/// `None` if the name is not built in; an error if it names an impossible cache event.
pub(super) fn find(name: &str) -> Result<Option<Event>, Fault<'_>> {
    for (pmu, table) in [(PmuType::HARDWARE, HARDWARE_NAMES), (PmuType::SOFTWARE, SOFTWARE_NAMES)] {
        if let Some((config, _)) = names(table).find(|(_, known)| known.eq_ignore_ascii_case(name))
        {
            return Ok(Some(Event::new(pmu, config)));
        }
    }
    match cache(name) {
        Some((cache, op, _)) if !has_op(cache, op) => {
            Err(Problem::Invalid("this cache has no such operation").at(name))
        }
        Some((cache, op, result)) => Ok(Some(cache_event(cache, op, result))),
        None => Ok(strip_prefix_ignoring_case(name, "r")
            .and_then(|hex| digits(hex, 16))
            .map(Event::raw)),
    }
}

pub(super) fn cache_event(cache: u64, op: u64, result: u64) -> Event {
    Event::new(PmuType::CACHE, cache | op << 8 | result << 16)
}

/// Nothing stores to an instruction cache, and the predictor and the iTLB are only read.
pub(super) fn has_op(cache: u64, op: u64) -> bool {
    let is = |known: Cache| cache == known as u64;
    match op {
        0 => true,
        _ if is(Cache::InstructionTlb) || is(Cache::Branch) => false,
        1 => !is(Cache::L1Instruction),
        _ => true,
    }
}

/// A cache, then an operation and a result in either order. They default to load and access.
fn cache(name: &str) -> Option<(u64, u64, u64)> {
    let (cache, mut rest) = word(CACHE_NAMES, name)?;
    let mut op = None;
    let mut result = None;
    while let Some(next) = rest.strip_prefix('-') {
        let (slot, found) = word(OP_NAMES, next)
            .map_or((&mut result, word(RESULT_NAMES, next)), |found| (&mut op, Some(found)));
        let index;
        if slot.is_some() {
            return None;
        }
        (index, rest) = found?;
        *slot = Some(index);
    }
    Some((cache, op.unwrap_or(0), result.unwrap_or(0)))
}

/// The name from the table that starts the text and ends at a hyphen, and the rest.
fn word<'a>(table: &'static [&'static str], text: &'a str) -> Option<(u64, &'a str)> {
    names(table).find_map(|(index, name)| {
        let rest = strip_prefix_ignoring_case(text, name)?;
        (rest.is_empty() || rest.starts_with('-')).then_some((index, rest))
    })
}
