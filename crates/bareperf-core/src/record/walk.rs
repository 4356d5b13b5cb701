//! Walking the records of a ring.

use super::header::{Record, RecordKind, size_in_bytes};
use super::{Layout, SampleFields};
use crate::words::Words;
use crate::{DecodeError, EventId};

/// An iterator over records that lie one after another.
///
/// After a header with an impossible size there is no way to find the next record, so that error
/// is the last item.
#[derive(Clone, Debug)]
pub struct Records<'a> {
    rest: Words<'a>,
    layouts: &'a [Layout],
    end_is_ragged: bool,
}

impl<'a> Records<'a> {
    /// The records in `head` and then `tail`, which are the two pieces of a ring's unread part.
    ///
    /// Events that share a ring each have a layout, in rising order of their
    /// [ids](Layout::for_event), and all have [`SampleFields::IDENTIFIER`].
    #[inline]
    #[must_use]
    pub fn new(head: &'a [u8], tail: &'a [u8], layouts: &'a [Layout]) -> Self {
        Self { rest: Words::new(head, tail), layouts, end_is_ragged: false }
    }

    /// The same for a backward ring, from its head on: newest first. The oldest record may be half
    /// overwritten, and is then left out.
    #[must_use]
    pub fn newest_first(head: &'a [u8], tail: &'a [u8], layouts: &'a [Layout]) -> Self {
        Self { end_is_ragged: true, ..Self::new(head, tail, layouts) }
    }

    /// The bytes not yet walked.
    #[inline]
    #[must_use]
    pub fn remaining_bytes(&self) -> usize {
        8 * self.rest.len()
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Result<Record<'a>, DecodeError>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let header = self.rest.get(0)?;
        let size = size_in_bytes(header);
        let is_possible = size != 0 && size.is_multiple_of(8);
        let taken = if is_possible { self.rest.take(size / 8) } else { Err(DecodeError::BadSize) };
        let words = match taken {
            Ok(words) => words,
            Err(error) => {
                self.rest = Words::default();
                return (!self.end_is_ragged || size != 0 && !is_possible).then_some(Err(error));
            }
        };
        let layout = match self.layouts {
            [only] => Some(only),
            layouts => layout_of(layouts, header, words),
        };
        Some(layout.map(|layout| Record { header, words, layout }).ok_or(DecodeError::UnknownEvent))
    }
}

impl core::iter::FusedIterator for Records<'_> {}

/// The identifier is a sample's first field, and any other record's last.
#[inline(never)]
fn layout_of<'a>(layouts: &'a [Layout], header: u64, words: Words<'_>) -> Option<&'a Layout> {
    let kind = RecordKind::of(header);
    let id = words
        .get(if kind == RecordKind::SAMPLE { 1 } else { words.len().saturating_sub(1) })
        .map(EventId::new);
    let found = layouts
        .binary_search_by_key(&id, |layout| layout.id)
        .ok()
        .and_then(|index| layouts.get(index));
    let found = found.filter(|layout| layout.fields.contains(SampleFields::IDENTIFIER));
    // An unknown record must pass through, and may end in anything.
    found.or(layouts.first().filter(|_| !kind.is_known()))
}
