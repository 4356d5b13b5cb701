//! Small pieces of parsing that cannot panic.

use core::ops::RangeInclusive;

/// The text before the first byte that `ends` it, and the rest. Only ASCII can end it.
pub(crate) fn take_until(text: &str, ends: impl Fn(u8) -> bool) -> (&str, &str) {
    let end = text.bytes().position(|byte| byte.is_ascii() && ends(byte));
    end.and_then(|end| text.split_at_checked(end)).unwrap_or_else(|| (text, end_of(text)))
}

/// The empty text at the end, which still tells its place.
pub(crate) fn end_of(text: &str) -> &str {
    text.get(text.len()..).unwrap_or_default()
}

/// What precedes `rest`, which is a tail of `text`.
pub(crate) fn before<'a>(text: &'a str, rest: &str) -> &'a str {
    text.get(..text.len().saturating_sub(rest.len())).unwrap_or_default()
}

/// The text before `separator`, and if there is one, the text after.
pub(crate) fn cut(text: &str, separator: u8) -> (&str, Option<&str>) {
    let (head, rest) = take_until(text, |byte| byte == separator);
    (head, rest.get(1..))
}

/// The pieces between the separators.
pub(crate) fn pieces(text: &str, separator: u8) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    core::iter::from_fn(move || {
        let piece;
        (piece, rest) = cut(rest?, separator);
        Some(piece)
    })
}

pub(crate) fn strip_prefix_ignoring_case<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (head, rest) = text.split_at_checked(prefix.len())?;
    head.eq_ignore_ascii_case(prefix).then_some(rest)
}

/// Digits alone, with no sign.
pub(crate) fn digits(text: &str, radix: u32) -> Option<u64> {
    let add = |number: u64, digit: u8| {
        number.checked_mul(radix.into())?.checked_add(char::from(digit).to_digit(radix)?.into())
    };
    if text.is_empty() { None } else { text.bytes().try_fold(0, add) }
}

/// A decimal number, or a hexadecimal one after `0x`.
pub(crate) fn number(text: &str) -> Option<u64> {
    strip_prefix_ignoring_case(text, "0x").map_or_else(|| digits(text, 10), |hex| digits(hex, 16))
}

/// Each range of a list such as `0,2-3`, or `None` for a malformed one.
pub(crate) fn ranges(text: &str) -> impl Iterator<Item = Option<RangeInclusive<u32>>> {
    pieces(text, b',').map(|piece| {
        let bound = |text: &str| u32::try_from(digits(text.trim_ascii(), 10)?).ok();
        let (first, last) = cut(piece, b'-');
        let (first, last) = (bound(first)?, bound(last.unwrap_or(first))?);
        (first <= last).then_some(first..=last)
    })
}

/// Whether `name` fits a pattern with `*` and `?`, in any letter case.
pub(crate) fn matches_glob(pattern: &str, name: &str) -> bool {
    let mut pattern = pattern.as_bytes();
    let mut name = name.as_bytes();
    // Where to go on if the last star turns out to have taken too little.
    let mut retry: Option<(&[u8], &[u8])> = None;
    loop {
        match (pattern, name, retry) {
            ([], [], _) => return true,
            ([b'*', rest @ ..], _, _) => (pattern, retry) = (rest, Some((rest, name))),
            ([wanted, rest @ ..], [byte, tail @ ..], _)
                if *wanted == b'?' || wanted.eq_ignore_ascii_case(byte) =>
            {
                (pattern, name) = (rest, tail);
            }
            (_, _, Some((after_star, [_, tail @ ..]))) => {
                (pattern, name, retry) = (after_star, tail, Some((after_star, tail)))
            }
            _ => return false,
        }
    }
}

/// As much of `text` as fits.
pub(crate) fn clipped<const N: usize>(text: &str) -> heapless::String<N> {
    let mut clipped = heapless::String::new();
    let _ = text.chars().try_for_each(|character| clipped.push(character));
    clipped
}

/// A positive decimal such as `6.103515625e-5`, to within a few units in the last place. Powers of
/// two, which most scales are, come out exact. The parser in `core` is closer, but can reach a panic.
pub(crate) fn decimal(text: &str) -> Option<f64> {
    let (mantissa, exponent) = take_until(text, |byte| byte.eq_ignore_ascii_case(&b'e'));
    let exponent = exponent.get(1..).unwrap_or("0");
    let (sign, exponent) = exponent
        .strip_prefix('-')
        .map_or((1, exponent.strip_prefix('+').unwrap_or(exponent)), |rest| (-1, rest));
    let mut tens =
        sign * i64::try_from(digits(exponent, 10).filter(|exponent| *exponent < 400)?).ok()?;
    let (whole, fraction) = cut(mantissa, b'.');
    tens -= fraction.map_or(0, str::len) as i64;
    let mut number = 0u128;
    for digit in whole.bytes().chain(fraction.unwrap_or_default().bytes()) {
        let digit = char::from(digit).to_digit(10)?;
        match number.checked_mul(10).and_then(|shifted| shifted.checked_add(digit.into())) {
            Some(longer) => number = longer,
            None => tens += 1,
        }
    }
    let mut halvings = 1.0;
    while tens < 0 && number != 0 && number.is_multiple_of(5) {
        (number, tens, halvings) = (number / 5, tens + 1, halvings / 2.0);
    }
    let power = (0..tens.unsigned_abs()).fold(1.0, |power: f64, _| power * 10.0);
    let value = halvings * if tens < 0 { number as f64 / power } else { number as f64 * power };
    value.is_normal().then_some(value)
}

#[cfg(test)]
mod tests {
    use super::decimal;

    #[test]
    fn decimals_agree_with_core() {
        for text in [
            "1",
            "0.5",
            "64.",
            "1e-6",
            "2.5E+3",
            "6.103515625e-5",
            "2.3283064365386962890625e-10",
            "0.000000001",
        ] {
            assert_eq!(decimal(text), text.parse().ok(), "{text}");
        }
        let long = "3.33333333333333333333333333333333333333333333333333e-7";
        assert!((decimal(long).unwrap() / long.parse::<f64>().unwrap() - 1.0).abs() < 1e-14);
        assert_eq!(["", ".", "0", "-1", "inf", "1e", "1e999", "1.2.3"].map(decimal), [None; 8]);
    }
}
