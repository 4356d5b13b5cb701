//! The letters after an event.

use super::error::{Fault, Problem};
use crate::event::Modifiers;
use crate::{Event, Precision};

/// Applies the letters. Only a group's leader takes its `D` and `e`.
pub(super) fn apply(mut event: Event, letters: &str, is_leader: bool) -> Result<Event, Fault<'_>> {
    let mut seen = Modifiers::empty();
    for (position, letter) in letters.char_indices() {
        let refuse = |why| {
            Problem::Invalid(why)
                .at(letters.get(position..position + letter.len_utf8()).unwrap_or(letters))
        };
        match (letter, Modifiers::LETTERS.iter().find(|(known, _)| *known == letter)) {
            (_, Some((_, modifier))) if seen.contains(*modifier) => {
                return Err(refuse("this modifier is given twice"));
            }
            (_, Some((_, modifier))) => seen |= *modifier,
            ('P', _) => event = event.precise(Precision::Highest),
            ('p', _) => {
                event = event.precise(match event.precision() {
                    Precision::Any => Precision::ConstantSkid,
                    Precision::ConstantSkid => Precision::PreferExact,
                    Precision::PreferExact => Precision::Exact,
                    Precision::Exact => return Err(refuse("the highest precision is ppp")),
                    Precision::Highest => Precision::Highest,
                });
            }
            (':', _) => {
                return Err(refuse(
                    "write the modifiers together, and after a slash with no colon",
                ));
            }
            ('S' | 'W' | 'b', _) => return Err(refuse("this modifier of perf is not supported")),
            _ => {
                return Err(refuse(
                    "not a modifier; they are u, k, h, G, H, I, D, e, p and P, in that letter case",
                ));
            }
        }
    }
    Ok(event.with(if is_leader { seen } else { seen - Modifiers::PINNED - Modifiers::EXCLUSIVE }))
}

/// Whether this is more likely a set of modifiers than a tracepoint's name.
pub(super) fn look_like(letters: &str) -> bool {
    apply(Event::DUMMY, letters, true).is_ok()
}
