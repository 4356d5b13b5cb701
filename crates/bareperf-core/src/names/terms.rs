//! The `key=value` terms between an event's slashes.

use core::num::NonZeroU64;

use super::error::{Fault, Problem};
use super::syntax::{take_unquoted, unquote};
use crate::sysfs::{WORD_NAMES, Words};
use crate::text::{cut, number};

/// The terms that any event takes.
pub(super) const COMMON: [&str; 6] = ["name", "period", "config", "config1", "config2", "config3"];

#[derive(Clone, Copy, Debug)]
pub(super) struct Term<'a> {
    pub(super) text: &'a str,
    pub(super) key: &'a str,
    pub(super) value: Option<&'a str>,
}

impl<'a> Term<'a> {
    pub(super) fn is(&self, key: &str) -> bool {
        self.key.eq_ignore_ascii_case(key)
    }

    /// A bare term means 1.
    pub(super) fn number(&self) -> Result<u64, Fault<'a>> {
        self.value.map_or(Ok(1), |value| {
            number(value).ok_or(
                Problem::Invalid("the value must be a decimal or 0x number of at most 64 bits")
                    .at(self.text),
            )
        })
    }
}

fn terms(text: &str) -> impl Iterator<Item = Result<Term<'_>, Fault<'_>>> {
    let mut rest = Some(text).filter(|text| !text.trim_ascii().is_empty());
    core::iter::from_fn(move || {
        let list = rest.take()?;
        Some(take_unquoted(list, |byte| byte == b',').and_then(|(text, after)| {
            rest = after.strip_prefix(',');
            let (key, value) = cut(text.trim_ascii(), b'=');
            if key.is_empty() {
                return Err(Problem::Expected("a term").at(list));
            }
            Ok(Term {
                text: text.trim_ascii(),
                key: key.trim_ascii(),
                value: value.map(str::trim_ascii),
            })
        }))
    })
}

/// A well-formed list of terms, with the common ones taken out.
#[derive(Clone, Copy, Debug)]
pub(super) struct Terms<'a> {
    text: &'a str,
    pub(super) name: Option<&'a str>,
    pub(super) period: Option<NonZeroU64>,
    words: [Option<u64>; 4],
}

impl<'a> Terms<'a> {
    pub(super) fn parse(text: &'a str) -> Result<Self, Fault<'a>> {
        let mut parsed = Self { text, name: None, period: None, words: [None; 4] };
        for term in terms(text) {
            let term = term?;
            if term.is("name") {
                let name = term.value.map(unquote).filter(|name| !name.is_empty());
                parsed.name =
                    Some(name.ok_or(Problem::Invalid("the name is missing").at(term.text))?);
            } else if term.is("period") {
                parsed.period = NonZeroU64::new(term.number()?);
            } else if let Some((word, _)) =
                parsed.words.iter_mut().zip(WORD_NAMES).find(|(_, name)| term.is(name))
            {
                *word = Some(term.number()?);
            }
        }
        Ok(parsed)
    }

    /// The terms that only a PMU can explain.
    pub(super) fn specific(&self) -> impl Iterator<Item = Term<'a>> + use<'a> {
        terms(self.text).flatten().filter(|term| !COMMON.iter().any(|key| term.is(key)))
    }

    /// All ones for each word that a `config` term gives.
    pub(super) fn whole_words(&self) -> Words {
        self.words.map(|given| given.map_or(0, |_| u64::MAX))
    }

    /// Replaces each word that a `config` term gives.
    pub(super) fn over(&self, mut words: Words) -> Words {
        for (word, given) in words.iter_mut().zip(self.words) {
            *word = given.unwrap_or(*word);
        }
        words
    }
}
