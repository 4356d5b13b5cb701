//! Writing users' text so that it stays text.

use core::fmt::{self, Display, Formatter, Write};

/// `text`, with each character passed through `escape`, which also learns whether it is the first.
fn escaped(
    text: impl Display,
    escape: fn(char, bool, &mut Formatter<'_>) -> fmt::Result,
) -> impl Display {
    struct Escaper<'a, 'f>(
        &'a mut Formatter<'f>,
        fn(char, bool, &mut Formatter<'_>) -> fmt::Result,
        bool,
    );
    impl Write for Escaper<'_, '_> {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            text.chars().try_for_each(|letter| self.1(letter, core::mem::take(&mut self.2), self.0))
        }
    }
    fmt::from_fn(move |out| write!(Escaper(out, escape, true), "{text}"))
}

fn quoted(text: impl Display) -> impl Display {
    fmt::from_fn(move |out| write!(out, "\"{text}\""))
}

pub(super) fn json(text: impl Display) -> impl Display {
    quoted(escaped(text, |letter, _, out| match letter {
        '"' | '\\' => write!(out, "\\{letter}"),
        ..' ' => write!(out, "\\u{:04x}", u32::from(letter)),
        _ => out.write_char(letter),
    }))
}

/// A spreadsheet takes a cell that starts with any of these for a formula, even in quotes.
pub(super) fn csv(text: impl Display) -> impl Display {
    quoted(escaped(text, |letter, is_first, out| match letter {
        '=' | '+' | '-' | '@' | '\t' | '\r' if is_first => write!(out, "'{letter}"),
        '"' => out.write_str("\"\""),
        _ => out.write_char(letter),
    }))
}

pub(super) fn prometheus(text: impl Display) -> impl Display {
    quoted(escaped(text, |letter, _, out| match letter {
        '"' | '\\' => write!(out, "\\{letter}"),
        '\n' => out.write_str("\\n"),
        _ => out.write_char(letter),
    }))
}

/// With its control characters escaped.
pub(crate) fn on_one_line(text: impl Display) -> impl Display {
    escaped(text, |letter, _, out| {
        if letter.is_control() {
            write!(out, "{}", letter.escape_default())
        } else {
            out.write_char(letter)
        }
    })
}
