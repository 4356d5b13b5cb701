//! The code in one process.

use std::collections::BTreeMap;
use std::ops::Range;

use super::ModuleId;

/// A stretch of addresses, and the part of a module that lies there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Span {
    pub(super) addresses: Range<u64>,
    pub(super) file_offset: u64,
    pub(super) module: ModuleId,
}

impl Span {
    pub(super) fn offset_of(&self, address: u64) -> u64 {
        self.file_offset.wrapping_add(address - self.addresses.start)
    }

    /// The part of it within these addresses, if there is any.
    pub(super) fn within(&self, limits: &Range<u64>) -> Option<Self> {
        let addresses = self.addresses.start.max(limits.start)..self.addresses.end.min(limits.end);
        let file_offset = self.offset_of(addresses.start);
        (!addresses.is_empty()).then_some(Self { addresses, file_offset, module: self.module })
    }
}

/// Spans by their starts. They never overlap.
#[derive(Clone, Debug, Default)]
pub(super) struct AddressSpace(BTreeMap<u64, Span>);

impl AddressSpace {
    /// A new span cuts into whatever was there. Returns the parts that it replaced.
    pub(super) fn insert(&mut self, span: Span) -> Vec<Span> {
        let Range { start, end } = span.addresses;
        let before_the_end = self.0.range(..end).rev().map(|(_, old)| old);
        let touched: Vec<Span> =
            before_the_end.take_while(|old| old.addresses.end > start).cloned().collect();
        for old in &touched {
            self.0.remove(&old.addresses.start);
            for rest in [0..start, end..u64::MAX].iter().filter_map(|side| old.within(side)) {
                self.0.insert(rest.addresses.start, rest);
            }
        }
        self.0.insert(start, span);
        touched.iter().filter_map(|old| old.within(&(start..end))).collect()
    }

    pub(super) fn find(&self, address: u64) -> Option<&Span> {
        let (_, span) = self.0.range(..=address).next_back()?;
        span.addresses.contains(&address).then_some(span)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_mapping_cuts_into_old_ones() {
        let [a, b, c] = [0, 1, 2].map(ModuleId);
        let mut space = AddressSpace::default();
        let mut replaced = Vec::new();
        for (addresses, module) in [(100..200, a), (120..130, b), (125..150, c)] {
            replaced = space.insert(Span { addresses, file_offset: 1000, module });
        }
        let find = |address| space.find(address).map(|span| (span.module, span.offset_of(address)));
        assert_eq!(
            [99, 119, 124, 125, 150, 200].map(find),
            [None, Some((a, 1019)), Some((b, 1004)), Some((c, 1000)), Some((a, 1050)), None]
        );
        assert_eq!(
            replaced,
            [
                Span { addresses: 130..150, file_offset: 1030, module: a },
                Span { addresses: 125..130, file_offset: 1005, module: b }
            ]
        );
    }
}
