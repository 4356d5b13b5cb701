//! Making numbers readable, and users' text harmless.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use super::figure::{BYTES, NANOSECONDS};

/// Prints to standard error. Unlike `eprint!`, it does not panic if the reader has left.
pub fn tell(message: impl Display) {
    let _ = write!(io::stderr(), "{message}");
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

/// The end of a failed program's standard error, as indented lines.
pub fn last_words(errors: &mut File) -> io::Result<String> {
    const MOST_BYTES: u64 = 2000;
    errors.seek(SeekFrom::Start(errors.metadata()?.len().saturating_sub(MOST_BYTES)))?;
    let mut bytes = Vec::new();
    errors.take(MOST_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes)
        .lines()
        .map(|line| format!("\n  {}", printable(line)))
        .collect())
}

pub fn nanoseconds(value: f64) -> String {
    in_steps(value, 1000.0, &["ns", "µs", "ms", "s"])
}

pub(super) fn with_prefix(value: f64, unit: &str) -> String {
    format!("{} {unit}", in_steps(value, 1000.0, &["", "k", "M", "G"]).trim_end())
}

/// Times and sizes get three digits. A count keeps all of its own.
pub(super) fn quantity(value: f64, unit: &str) -> String {
    if value < 0.0 {
        return format!("-{}", quantity(-value, unit));
    }
    let decimals = match value {
        _ if value.fract() == 0.0 => 0,
        ..0.01 => 6,
        ..100.0 => 2,
        _ => 1,
    };
    match unit {
        NANOSECONDS => nanoseconds(value),
        BYTES => in_steps(value, 1024.0, &["B", "KiB", "MiB", "GiB"]),
        _ => format!("{} {unit}", grouped(&format!("{value:.decimals$}"))).trim_end().into(),
    }
}

fn in_steps(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value.round() >= step && unit + 1 < units.len() {
        value /= step;
        unit += 1;
    }
    let decimals = match value {
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$} {}", units[unit])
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
    fn control_characters_are_escaped() {
        assert_eq!(printable("a\n\u{1b}é"), "a\\n\\u{1b}é");
    }

    #[test]
    fn a_quantity_has_a_fitting_unit_and_a_rare_event_is_not_zero() {
        let times = [0.5, 999.7, 12_345.0, 5e12].map(nanoseconds);
        assert_eq!(times, ["0.50 ns", "1.00 µs", "12.3 µs", "5000 s"]);
        assert_eq!(
            [41_250.0, 0.25, 0.0004].map(|count| quantity(count, "")),
            ["41,250", "0.25", "0.000400"]
        );
        assert_eq!(
            [quantity(3_145_728.0, BYTES), with_prefix(1.5e6, "elements")],
            ["3.00 MiB", "1.50 M elements"]
        );
    }
}
