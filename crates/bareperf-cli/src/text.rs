//! Making numbers readable, and users' text harmless.

use std::fmt::Display;
use std::io::Write;

/// Prints to standard error. Unlike `eprint!`, it does not panic if the reader has left.
pub fn tell(message: impl Display) {
    let _ = write!(std::io::stderr(), "{message}");
}

/// With control characters escaped, so that a name cannot move the cursor or break a table.
pub fn printable(text: &str) -> String {
    text.chars()
        .map(
            |letter| {
                if letter.is_control() {
                    letter.escape_default().to_string()
                } else {
                    letter.into()
                }
            },
        )
        .collect()
}

/// With commas between the thousands.
pub fn grouped(number: &str) -> String {
    let digits = number.find('.').unwrap_or(number.len());
    let needs_comma = |position: usize| {
        position > 0 && position < digits && (digits - position).is_multiple_of(3)
    };
    number
        .char_indices()
        .flat_map(|(position, digit)| {
            needs_comma(position).then_some(',').into_iter().chain([digit])
        })
        .collect()
}

/// One field of text for a CSV line, which a spreadsheet will not take for a formula.
pub fn csv_field(text: &str, separator: &str) -> String {
    let guard = if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" };
    if text.contains(separator) || text.contains(['"', '\n', '\r']) {
        format!("\"{guard}{}\"", text.replace('"', "\"\""))
    } else {
        format!("{guard}{text}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_are_grouped() {
        assert_eq!(
            ["0", "999", "1000", "1234567.8901"].map(grouped),
            ["0", "999", "1,000", "1,234,567.8901"]
        );
    }

    #[test]
    fn text_stays_text() {
        let fields = ["plain", "a,b", "say \"x\"", "=1+1", "-2,3"].map(|text| csv_field(text, ","));
        assert_eq!(fields, ["plain", "\"a,b\"", "\"say \"\"x\"\"\"", "'=1+1", "\"'-2,3\""]);
        assert_eq!(printable("a\n\u{1b}é"), "a\\n\\u{1b}é");
    }
}
