//! A name that cannot be resolved.

use core::fmt;
use core::ops::Range;

use super::NamedEvent;
use super::lookup::Entry;
use crate::sysfs::TreeError;
use crate::text::clipped;

/// The broad class of a [`NameError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum NameErrorKind {
    /// The text breaks the grammar, or a value does not fit.
    Invalid,
    /// This machine has no event, PMU or term of that name.
    Unknown,
    /// A file of sysfs or tracefs could not be read.
    Unreadable,
    /// A name is too long, or the events are too many.
    LimitReached,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Problem {
    /// What was expected at this place.
    Expected(&'static str),
    /// What is wrong with this text.
    Invalid(&'static str),
    /// The sort of thing that has no such name.
    Unknown(&'static str),
    TooBig {
        max: u64,
    },
    /// The definition of a named event has a term, the suggestion, that cannot be used.
    Definition(&'static str),
    Sysfs(TreeError),
    Tracefs(TreeError),
    TooLong,
    TooMany,
}

/// A problem, at a piece of the text being resolved.
#[derive(Clone, Debug)]
pub(super) struct Fault<'a> {
    pub(super) problem: Problem,
    pub(super) at: &'a str,
    pub(super) hint: Option<Entry>,
}

impl Problem {
    pub(super) fn at(self, at: &str) -> Fault<'_> {
        Fault { problem: self, at, hint: None }
    }
}

impl Fault<'_> {
    pub(super) fn hinting(self, hint: Option<Entry>) -> Self {
        Self { hint, ..self }
    }

    pub(super) fn within(self, text: &str) -> NameError {
        let start = self.at.as_ptr().addr().wrapping_sub(text.as_ptr().addr()).min(text.len());
        // What was expected is missing at one character, however much text follows.
        let len = match self.problem {
            Problem::Expected(_) => self.at.chars().next().map_or(0, char::len_utf8),
            _ => self.at.len(),
        };
        NameError {
            problem: self.problem,
            span: start..start + len,
            quote: clipped(self.at),
            hint: self.hint,
        }
    }
}

/// Why some text names no event: what is wrong, where, and the nearest name that exists.
#[derive(Clone, PartialEq, Eq)]
pub struct NameError {
    problem: Problem,
    span: Range<usize>,
    quote: heapless::String<64>,
    hint: Option<Entry>,
}

impl NameError {
    /// The class of error.
    #[must_use]
    pub fn kind(&self) -> NameErrorKind {
        match self.problem {
            Problem::Expected(_)
            | Problem::Invalid(_)
            | Problem::TooBig { .. }
            | Problem::Definition(_) => NameErrorKind::Invalid,
            Problem::Unknown(_) => NameErrorKind::Unknown,
            Problem::Sysfs(_) | Problem::Tracefs(_) => NameErrorKind::Unreadable,
            Problem::TooLong | Problem::TooMany => NameErrorKind::LimitReached,
        }
    }

    /// The bytes of the text that are at fault.
    #[must_use]
    pub fn span(&self) -> Range<usize> {
        self.span.clone()
    }

    /// The known name nearest to an unknown one, if any is near.
    #[must_use]
    pub fn suggestion(&self) -> Option<&str> {
        if let Problem::Unknown(_) = self.problem { self.hint.as_deref() } else { None }
    }
}

impl fmt::Display for NameError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quote = self.quote.escape_debug();
        match self.problem {
            Problem::Expected(what) if self.quote.is_empty() => {
                write!(f, "expected {what} at the end")
            }
            Problem::Expected(what) => write!(f, "expected {what} at `{quote}`"),
            Problem::Invalid(why) => write!(f, "`{quote}`: {why}"),
            Problem::Unknown(what) => {
                write!(f, "unknown {what} `{quote}`")?;
                self.suggestion().map_or(Ok(()), |name| write!(f, "; did you mean `{name}`?"))
            }
            Problem::TooBig { max } => {
                write!(f, "`{quote}` does not fit; the most is {max} ({max:#x})")
            }
            Problem::Definition(why) => {
                write!(
                    f,
                    "`{quote}` is defined with the term `{}`, {why}",
                    self.hint.as_deref().unwrap_or_default()
                )
            }
            Problem::Sysfs(why) => {
                write!(f, "`{quote}`: cannot read the PMU's description in sysfs: {why}")
            }
            Problem::Tracefs(TreeError::NotFound) => write!(
                f,
                "`{quote}` is no known event, and a tracepoint needs tracefs; \
                 run `sudo mount -t tracefs tracefs /sys/kernel/tracing`"
            ),
            Problem::Tracefs(TreeError::Denied) => {
                write!(
                    f,
                    "`{quote}` is no known event, and this user may not read the tracepoints in /sys/kernel/tracing"
                )
            }
            Problem::Tracefs(why) => write!(f, "`{quote}`: cannot read tracefs: {why}"),
            Problem::TooLong => {
                write!(f, "`{quote}...` is longer than the limit of {} bytes", NamedEvent::MAX_NAME)
            }
            Problem::TooMany => write!(f, "`{quote}` makes more events than there is room for"),
        }
    }
}

/// Includes the message, since this is what `unwrap` and `main` print.
impl fmt::Debug for NameError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} at {:?}: {self}", self.kind(), self.span)
    }
}

impl core::error::Error for NameError {}
