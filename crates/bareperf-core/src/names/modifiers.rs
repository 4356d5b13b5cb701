//! The letters after an event.

use core::fmt;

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

/// Whether these letters are a valid set of modifiers, and so more likely that than a tracepoint's name.
#[must_use]
pub fn are_modifiers(letters: &str) -> bool {
    apply(Event::DUMMY, letters, true).is_ok()
}

/// The modifiers that end a name, which after a closing slash may be none. `None` if it has no place for them yet.
#[must_use]
pub fn modifiers_of(name: &str) -> Option<&str> {
    let separator = name.bytes().rposition(|byte| matches!(byte, b':' | b'/'))?;
    name.get(separator + 1..).filter(|letters| are_modifiers(letters))
}

/// An event's name as reports show it, with `u` added if the event was narrowed to user space.
#[derive(Clone, Copy, Debug)]
pub struct ShownName<'a> {
    /// As it was given.
    pub name: &'a str,
    /// See [`Event::is_narrowed`].
    pub is_narrowed: bool,
}

impl ShownName<'_> {
    pub(super) fn suffix(&self) -> &'static str {
        match (self.is_narrowed, modifiers_of(self.name)) {
            (false, _) => "",
            (true, Some(_)) => "u",
            (true, None) => ":u",
        }
    }
}

impl fmt::Display for ShownName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)?;
        f.write_str(self.suffix())
    }
}
