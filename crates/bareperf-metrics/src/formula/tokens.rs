//! Splitting a formula into numbers, names and signs.

use super::Operator;
use crate::error::{Fault, Problem};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Number(f64),
    /// With its backslashes still in it.
    Name(&'a str),
    /// An event, whatever else has that name.
    Quoted(&'a str),
    /// Without its `#`.
    Constant(&'a str),
    Operator(Operator),
    Open,
    Close,
    Comma,
    If,
    Else,
    End,
}

/// The first token, and the text after it.
pub(super) fn first(text: &str) -> Result<(Token<'_>, &str), Fault<'_>> {
    let text = text.trim_start();
    let mut letters = text.chars();
    let Some(letter) = letters.next() else { return Ok((Token::End, text)) };
    let rest = letters.as_str();
    // Intel writes `> =`.
    let after_equals = rest.trim_start().strip_prefix('=');
    let operator = match (letter, after_equals) {
        ('<', Some(rest)) => return Ok((Token::Operator(Operator::AtMost), rest)),
        ('>', Some(rest)) => return Ok((Token::Operator(Operator::AtLeast), rest)),
        ('<', _) => Operator::Less,
        ('>', _) => Operator::Greater,
        ('|', _) => Operator::Or,
        ('^', _) => Operator::Xor,
        ('&', _) => Operator::And,
        ('+', _) => Operator::Add,
        ('-', _) => Operator::Subtract,
        ('*', _) => Operator::Multiply,
        ('/', _) => Operator::Divide,
        ('%', _) => Operator::Remainder,
        ('(', _) => return Ok((Token::Open, rest)),
        (')', _) => return Ok((Token::Close, rest)),
        (',', _) => return Ok((Token::Comma, rest)),
        ('"' | '\'', _) => {
            let (name, rest) =
                rest.split_once(letter).ok_or((Problem::Expected("a closing quote"), text))?;
            return Ok((Token::Quoted(name), rest));
        }
        ('#', _) => {
            let (name, rest) = split_name(rest);
            return if name.is_empty() {
                Err((Problem::Expected("a constant's name"), rest))
            } else {
                Ok((Token::Constant(name), rest))
            };
        }
        ('0'..='9' | '.', _) => return number(text),
        _ => {
            return match split_name(text) {
                ("", _) => Err((Problem::Expected("a number, a name or an operator"), text)),
                (name, rest) if name.eq_ignore_ascii_case("if") => Ok((Token::If, rest)),
                (name, rest) if name.eq_ignore_ascii_case("else") => Ok((Token::Else, rest)),
                (name, rest) => Ok((Token::Name(name), rest)),
            };
        }
    };
    Ok((Token::Operator(operator), rest))
}

fn number(text: &str) -> Result<(Token<'_>, &str), Fault<'_>> {
    let mut previous = b' ';
    let belongs = |byte: &u8| {
        let is_sign_of_exponent = matches!((previous, byte), (b'e' | b'E', b'+' | b'-'));
        previous = *byte;
        byte.is_ascii_alphanumeric() || *byte == b'.' || is_sign_of_exponent
    };
    let (digits, rest) =
        text.split_at_checked(text.bytes().take_while(belongs).count()).unwrap_or_default();
    let number = match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).ok().map(|number| number as f64),
        None => digits.parse().ok().filter(|number: &f64| number.is_finite()),
    };
    number.map(|number| (Token::Number(number), rest)).ok_or((Problem::Expected("a number"), text))
}

/// A hyphen before a letter is part of a name, as in `page-faults`. So is whatever follows a backslash.
fn split_name(text: &str) -> (&str, &str) {
    let mut rest = text.as_bytes();
    loop {
        rest = match rest {
            [b'\\', escaped, later @ ..] if escaped.is_ascii() => later,
            [b'-', next, later @ ..] if next.is_ascii_alphabetic() => later,
            [byte, later @ ..] if byte.is_ascii_alphanumeric() || b"_.:@".contains(byte) => later,
            _ => return text.split_at_checked(text.len() - rest.len()).unwrap_or_default(),
        };
    }
}

/// The name without its backslashes. The kernel's formulas write `@` for the slashes around a PMU's event.
pub(super) fn unescaped(name: &str) -> impl Iterator<Item = char> {
    name.chars()
        .filter(|letter| *letter != '\\')
        .map(|letter| if letter == '@' { '/' } else { letter })
}
