//! Walking the records of a ring.

use super::header::{MISC_BITS, Record, RecordKind, size_in_bytes};
use super::{Layout, SampleFields};
use crate::words::{Word, Words, rarely};
use crate::{DecodeError, EventId};

/// An iterator over records that lie one after another.
///
/// After a header with an impossible size there is no way to find the next record, so that error
/// is the last item.
#[derive(Clone, Debug)]
pub struct Records<'a> {
    rest: Words<'a>,
    layouts: &'a [Layout],
    /// The header, less its `misc`, of a sample that needs no further check; see `Layout::plain_header`.
    plain_header: u64,
    end_is_ragged: bool,
    throttles: usize,
}

impl<'a> Records<'a> {
    /// The records in `head` and then `tail`, which are the two pieces of a ring's unread part.
    ///
    /// Events that share a ring each have a layout, in rising order of their
    /// [ids](Layout::for_event), and all have [`SampleFields::IDENTIFIER`].
    #[inline]
    #[must_use]
    pub fn new(head: &'a [u8], tail: &'a [u8], layouts: &'a [Layout]) -> Self {
        let plain_header = match layouts {
            [only] => only.plain_header(),
            _ => None,
        };
        Self {
            rest: Words::new(head, tail),
            layouts,
            plain_header: plain_header.unwrap_or(MISC_BITS),
            end_is_ragged: false,
            throttles: 0,
        }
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

    /// How many `THROTTLE` records have been walked.
    #[doc(hidden)]
    #[inline]
    #[must_use]
    pub fn throttles(&self) -> usize {
        self.throttles
    }
}

impl<'a> Records<'a> {
    /// [`fold`](Iterator::fold), which leaves `self` to tell how far it came.
    ///
    /// Most records are samples of one of two usual layouts, in one piece. Each sort has a loop with its own copy
    /// of `visit`, in which the compiler knows all that.
    #[doc(hidden)]
    #[inline(always)]
    pub fn fold_in_place<B>(
        &mut self,
        mut state: B,
        mut visit: impl FnMut(B, Result<Record<'a>, DecodeError>) -> B,
    ) -> B {
        loop {
            if let [layout] = self.layouts {
                if layout.plain_header().is_some() {
                    while let Some(sample) = self.next_plain_sample(layout) {
                        state = visit(state, Ok(sample));
                    }
                } else if layout.has_callchain_alone() {
                    while let Some(sample) = self.next_sample_with_callchain(layout) {
                        state = visit(state, Ok(sample));
                    }
                }
            }
            let Some(other) = self.next() else { return state };
            state = visit(state, other);
        }
    }

    /// Its size is known beforehand, so the next record's address waits for no load.
    #[inline(always)]
    fn next_plain_sample(&mut self, layout: &'a Layout) -> Option<Record<'a>> {
        self.take_sample(layout, size_in_bytes(self.plain_header) / 8, self.plain_header)
    }

    #[inline(always)]
    fn next_sample_with_callchain(&mut self, layout: &'a Layout) -> Option<Record<'a>> {
        let header = u64::from_ne_bytes(*self.rest.head.first()?);
        let words = size_in_bytes(header) / 8;
        let frames = u64::from_ne_bytes(*self.rest.head.get(layout.fixed_words())?);
        if words.checked_sub(layout.fixed_words() + 1)? as u64 != frames {
            return None;
        }
        self.take_sample(
            layout,
            words,
            super::header::header(RecordKind::SAMPLE, 0, 8 * words as u16),
        )
    }

    /// The next record, if it has this header but for its `misc`, and so this many words.
    #[inline(always)]
    fn take_sample(
        &mut self,
        layout: &'a Layout,
        words: usize,
        expected: u64,
    ) -> Option<Record<'a>> {
        let (head, rest) = self.rest.head.split_at_checked(words)?;
        let header = u64::from_ne_bytes(*head.first()?);
        if header & !MISC_BITS != expected {
            return None;
        }
        self.rest.head = rest;
        Some(Record { header, words: Words { head, tail: &[] }, layout, is_checked_sample: true })
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Result<Record<'a>, DecodeError>;

    #[inline(always)]
    fn fold<B, F: FnMut(B, Self::Item) -> B>(mut self, state: B, visit: F) -> B {
        self.fold_in_place(state, visit)
    }

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if let Some(sample) = self.layouts.first().and_then(|layout| self.next_plain_sample(layout))
        {
            return Some(Ok(sample));
        }
        let header = self.rest.get(0)?;
        let size = size_in_bytes(header);
        let is_possible = size != 0 && size.is_multiple_of(8);
        let words = match self.rest.head.split_at_checked(size / 8) {
            Some((head, rest)) if is_possible => {
                self.rest.head = rest;
                Words { head, tail: &[] }
            }
            _ => {
                rarely();
                let Words { head, tail } = core::mem::take(&mut self.rest);
                if !is_possible {
                    // The part of a backward ring never written is zeros.
                    return (!self.end_is_ragged || size != 0).then_some(Err(DecodeError::BadSize));
                }
                let Some((tail, rest)) = tail.split_at_checked((size / 8).wrapping_sub(head.len()))
                else {
                    return (!self.end_is_ragged).then_some(Err(DecodeError::Truncated));
                };
                self.rest.head = rest;
                Words { head, tail }
            }
        };
        if RecordKind::of(header) == RecordKind::THROTTLE {
            rarely();
            self.throttles += 1;
        }
        let layout = match self.layouts {
            [only] => only,
            layouts => match layout_of(layouts, header, words.head, words.tail) {
                Some(layout) => layout,
                None => return Some(Err(DecodeError::UnknownEvent)),
            },
        };
        Some(Ok(Record { header, words, layout, is_checked_sample: false }))
    }
}

impl core::iter::FusedIterator for Records<'_> {}

/// Slices are passed in registers, where a `Words` would force the caller's onto the stack.
///
/// The identifier is a sample's first field, and any other record's last.
#[cold]
#[inline(never)]
fn layout_of<'a>(
    layouts: &'a [Layout],
    header: u64,
    head: &[Word],
    tail: &[Word],
) -> Option<&'a Layout> {
    let words = Words { head, tail };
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
