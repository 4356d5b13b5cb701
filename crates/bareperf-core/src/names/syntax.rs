//! Cutting a list into events, and an event into its parts. Nothing here looks a name up.

use super::error::{Fault, Problem};
use crate::text::{before, end_of, strip_prefix_ignoring_case, take_until};

/// The prefixes after which a slash is an ordinary character.
const SLASH_IS_PLAIN: [&str; 3] = ["mem:", "uprobe:", "uretprobe:"];

/// One event's text: `head`, `head/terms/modifiers`, with any colons still inside the head.
#[derive(Clone, Copy, Debug)]
pub(super) struct Item<'a> {
    pub(super) text: &'a str,
    pub(super) head: &'a str,
    /// The text between the slashes, and that after them.
    pub(super) slashed: Option<(&'a str, &'a str)>,
    pub(super) in_group: bool,
}

/// A lone event, or a group.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry<'a> {
    pub(super) text: &'a str,
    members: &'a str,
    is_group: bool,
    pub(super) modifiers: &'a str,
}

impl<'a> Entry<'a> {
    pub(super) fn items(self) -> impl Iterator<Item = Item<'a>> {
        let mut rest = Some(self.members);
        core::iter::from_fn(move || {
            // `entry` has found every member well formed.
            let (item, after) = item(rest?).ok()?;
            rest = after.strip_prefix(',');
            Some(Item { in_group: self.is_group, ..item })
        })
    }
}

/// Calls `visit` with each entry of a list.
pub(super) fn each_entry<'a>(
    list: &'a str,
    mut visit: impl FnMut(Entry<'a>) -> Result<(), Fault<'a>>,
) -> Result<(), Fault<'a>> {
    let mut rest = list.strip_prefix('\u{feff}').unwrap_or(list);
    loop {
        let (entry, after) = entry(rest)?;
        if !after.is_empty() && !after.starts_with(',') {
            return Err(Problem::Expected("a comma").at(after));
        }
        visit(entry)?;
        match after.strip_prefix(',') {
            Some(more) => rest = more,
            None => return Ok(()),
        }
    }
}

fn entry(text: &str) -> Result<(Entry<'_>, &str), Fault<'_>> {
    // perf lets a group have a name, which means nothing here.
    let (_, after_name) =
        take_until(text.trim_ascii_start(), |byte| !byte.is_ascii_alphanumeric() && byte != b'_');
    let Some(inside) = after_name.strip_prefix('{') else {
        let (item, rest) = item(text)?;
        return Ok((
            Entry {
                text: item.text,
                members: item.text,
                is_group: false,
                modifiers: end_of(item.text),
            },
            rest,
        ));
    };
    let mut rest = item(inside)?.1;
    while let Some(more) = rest.strip_prefix(',') {
        rest = item(more)?.1;
    }
    let members = before(inside, rest);
    let rest = rest.strip_prefix('}').ok_or(Problem::Expected("a comma or `}`").at(rest))?;
    let (modifiers, rest) =
        match rest.strip_prefix(':').map(|letters| take_until(letters, ends_word)) {
            Some(("", rest)) => return Err(Problem::Expected("modifiers").at(rest)),
            Some(split) => split,
            None => (end_of(members), rest),
        };
    Ok((
        Entry { text: before(text, rest).trim_ascii(), members, is_group: true, modifiers },
        rest.trim_ascii_start(),
    ))
}

fn ends_word(byte: u8) -> bool {
    byte.is_ascii_whitespace() || matches!(byte, b',' | b'{' | b'}')
}

fn item(text: &str) -> Result<(Item<'_>, &str), Fault<'_>> {
    let text = text.trim_ascii_start();
    let slash_is_plain =
        SLASH_IS_PLAIN.iter().any(|prefix| strip_prefix_ignoring_case(text, prefix).is_some());
    let (head, mut rest) =
        take_unquoted(text, |byte| ends_word(byte) || byte == b'/' && !slash_is_plain)?;
    if head.is_empty() {
        return Err(Problem::Expected("an event").at(text));
    }
    let mut slashed = None;
    if let Some(inside) = rest.strip_prefix('/') {
        let (terms, closing) = take_unquoted(inside, |byte| byte == b'/')?;
        let after =
            closing.strip_prefix('/').ok_or(Problem::Expected("a closing `/`").at(closing))?;
        let modifiers;
        (modifiers, rest) = take_until(after, ends_word);
        slashed = Some((terms, modifiers));
    }
    Ok((Item { text: before(text, rest), head, slashed, in_group: false }, rest.trim_ascii_start()))
}

/// Like [`take_until`], but nothing in single quotes can end the text.
pub(super) fn take_unquoted(
    text: &str,
    ends: impl Fn(u8) -> bool,
) -> Result<(&str, &str), Fault<'_>> {
    let mut rest = text;
    loop {
        rest = take_until(rest, |byte| byte == b'\'' || ends(byte)).1;
        let Some(quoted) = rest.strip_prefix('\'') else { return Ok((before(text, rest), rest)) };
        let closing = take_until(quoted, |byte| byte == b'\'').1;
        rest =
            closing.strip_prefix('\'').ok_or(Problem::Expected("a closing quote").at(closing))?;
    }
}

pub(super) fn unquote(text: &str) -> &str {
    text.strip_prefix('\'').and_then(|inside| inside.strip_suffix('\'')).unwrap_or(text)
}
