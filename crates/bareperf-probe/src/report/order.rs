//! Sorting a report's rows, which are large and mostly in order already.
//!
//! A merge sort of their positions moves no row, and passes over a stretch that is in order with one
//! comparison. Each row is then moved once. The sorts of `core` can reach a panic.

use bareperf_linux::{Errno, MappedVec};

/// Holds positions, and as many again to merge them through.
pub(super) struct Order(MappedVec<usize>);

impl Order {
    /// Room for sorting up to `len` items, so that the sort itself cannot fail.
    pub(super) fn with_room(len: usize) -> Result<Self, Errno> {
        let mut positions = MappedVec::new();
        positions.extend(core::iter::repeat_n(0, len.saturating_mul(2)))?;
        Ok(Self(positions))
    }

    /// The positions of the items, by rising key. Those with equal keys keep their order.
    pub(super) fn of<'a, T, K: Ord>(
        &mut self,
        items: &'a [T],
        key: impl Fn(&'a T) -> K,
    ) -> &mut [usize] {
        let Some((order, spare)) = self.0.split_at_mut_checked(items.len()) else { return &mut [] };
        for (position, place) in order.iter_mut().enumerate() {
            *place = position;
        }
        let is_before = |a: usize, b: usize| items.get(a).map(&key) < items.get(b).map(&key);
        let mut width = 1;
        while width < order.len() {
            let mut rest = &mut *order;
            while rest.len() > width {
                let Some((both, later)) = rest.split_at_mut_checked(rest.len().min(2 * width))
                else {
                    break;
                };
                merge(both, width, spare, &is_before);
                rest = later;
            }
            width *= 2;
        }
        order
    }

    pub(super) fn sort<T, K: Ord>(&mut self, items: &mut [T], key: impl Fn(&T) -> K) {
        let order = self.of(items, key);
        // Each cycle of the permutation is followed once, and its places are marked as settled.
        for start in 0..order.len() {
            let mut place = start;
            while let Some(source) =
                order.get_mut(place).map(|source| core::mem::replace(source, place))
            {
                match items.get_disjoint_mut([place, source]) {
                    Ok([here, there]) if source != start => core::mem::swap(here, there),
                    _ => break,
                }
                place = source;
            }
        }
    }
}

/// Merges the sorted stretches on each side of `middle`.
fn merge(
    both: &mut [usize],
    middle: usize,
    spare: &mut [usize],
    is_before: &impl Fn(usize, usize) -> bool,
) {
    let Some((left @ [.., last], [first, ..])) = both.split_at_checked(middle) else { return };
    if !is_before(*first, *last) {
        return;
    }
    for (copy, position) in spare.iter_mut().zip(left) {
        *copy = *position;
    }
    let mut lefts = spare.iter().take(middle).copied().peekable();
    let mut next_right = middle;
    for place in 0..both.len() {
        let Some(&left) = lefts.peek() else { return };
        let right = both.get(next_right).copied().filter(|right| is_before(*right, left));
        match right {
            Some(_) => next_right += 1,
            None => _ = lefts.next(),
        }
        if let Some(place) = both.get_mut(place) {
            *place = right.unwrap_or(left);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    #[test]
    fn it_sorts_any_length_and_keeps_the_order_of_equals() {
        for len in 0..70 {
            let mut items: Vec<(usize, usize)> =
                (0..len).map(|position| (position * 37 % 23, position)).collect();
            let mut expected = items.clone();
            super::Order::with_room(70).unwrap().sort(&mut items, |(key, _)| *key);
            expected.sort_unstable();
            assert_eq!(items, expected);
        }
    }
}
