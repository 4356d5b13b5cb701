//! The events that start with a keyword: `mem:`, and the kernel and user probes.

use super::NamedEvent;
use super::error::{Fault, Problem};
use super::pmu::Pmu;
use super::syntax::{take_unquoted, unquote};
use crate::event::Modifiers;
use crate::event::breakpoint::{EXECUTE, EXECUTE_LEN};
use crate::sysfs::{Tree, TreeError};
use crate::text::{cut, end_of, number};
use crate::{Access, Event};

/// An event, and the text of its modifiers.
type Parsed<'a> = Result<(NamedEvent, &'a str), Fault<'a>>;

/// `None` if `keyword` is none of these.
pub(super) fn parse<'a>(tree: &dyn Tree, keyword: &'a str, rest: &'a str) -> Option<Parsed<'a>> {
    let is = |known: &str| keyword.eq_ignore_ascii_case(known);
    let probe = |pmu: &'static str, on_return: bool| {
        probe_event(Pmu { tree, name: pmu }, on_return, keyword)
    };
    Some(match () {
        () if is("mem") => breakpoint(rest),
        () if is("kprobe") || is("kretprobe") => {
            probe("kprobe", is("kretprobe")).and_then(|event| kprobe(event, rest))
        }
        () if is("uprobe") || is("uretprobe") => {
            probe("uprobe", is("uretprobe")).and_then(|event| uprobe(event, rest))
        }
        () => return None,
    })
}

fn address<'a>(text: &'a str, what: &'static str) -> Result<u64, Fault<'a>> {
    number(text).ok_or(Problem::Expected(what).at(text))
}

/// `ADDRESS[/LEN][:rwx][:MODIFIERS]`
fn breakpoint(text: &str) -> Parsed<'_> {
    let (place, rest) = cut(text, b':');
    let (start, len) = cut(place, b'/');
    let start = address(start, "an address")?;
    let len = len.map(|len| address(len, "a length")).transpose()?.filter(|len| *len != 0);
    let rest = rest.unwrap_or(end_of(text));
    let (letters, after) = cut(rest, b':');
    let bit = |letter: u8| {
        b"rwx".iter().position(|known| *known == letter).map(|position| 1u8 << position)
    };
    let (access, modifiers) = if letters.bytes().next().and_then(bit).is_some() {
        let add = |access: u8, letter: u8| {
            bit(letter).filter(|bit| access & bit == 0).map(|bit| access | bit)
        };
        let access = letters
            .bytes()
            .try_fold(0, add)
            .ok_or(Problem::Invalid("the access is r, w or x, each at most once").at(letters))?;
        (access, after.unwrap_or(end_of(text)))
    } else {
        (Access::ReadWrite as u8, rest)
    };
    let len = len.unwrap_or(if access == EXECUTE { EXECUTE_LEN } else { 4 });
    Ok((NamedEvent::unnamed(Event::any_breakpoint(start, len, access)), modifiers))
}

/// Each kind of probe has its own PMU, and its own bit for firing on return.
fn probe_event<'a>(pmu: Pmu<'_>, on_return: bool, at: &'a str) -> Result<Event, Fault<'a>> {
    let event = || {
        let bit = if on_return {
            pmu.format("retprobe")?.and_then(|format| format.place(1))
        } else {
            Some([0; 4])
        };
        Ok(Event::new(pmu.type_()?, 0).with_words(bit.ok_or(TreeError::NotFound)?))
    };
    event().map_err(|why| match why {
        TreeError::NotFound => Problem::Unknown("PMU").at(at),
        why => Problem::Sysfs(why).at(at),
    })
}

/// `FUNCTION[+OFFSET][:MODIFIERS]`, or an address for the function.
fn kprobe(event: Event, text: &str) -> Parsed<'_> {
    let (place, modifiers) = cut(text, b':');
    let event = event.with(Modifiers::KERNEL_ONLY);
    let named = match (number(place), cut(place, b'+')) {
        (Some(address), _) => NamedEvent::unnamed(event.with_config2(address)),
        (None, (function, offset)) => {
            at_place(event, function, offset.map_or(Ok(0), |text| address(text, "an offset"))?)?
        }
    };
    Ok((named, modifiers.unwrap_or(end_of(text))))
}

/// `PATH:OFFSET[:MODIFIERS]`
fn uprobe(event: Event, text: &str) -> Parsed<'_> {
    let (path, rest) = take_unquoted(text, |byte| byte == b':')?;
    let (offset, modifiers) = cut(rest.strip_prefix(':').unwrap_or(rest), b':');
    let named = at_place(event, unquote(path), address(offset, "`:` and an offset in the file")?)?;
    Ok((named, modifiers.unwrap_or(end_of(text))))
}

fn at_place(event: Event, place: &str, offset: u64) -> Result<NamedEvent, Fault<'_>> {
    if place.is_empty() || place.as_bytes().contains(&0) {
        return Err(Problem::Expected("a function or a path").at(place));
    }
    let mut named = NamedEvent::unnamed(event.with_config2(offset));
    [place, "\0"]
        .iter()
        .try_for_each(|text| named.probe.push_str(text))
        .map_err(|_| Problem::TooLong.at(place))?;
    Ok(named)
}
