//! Numbering the rows that nothing else tells apart.

use bareperf_linux::{Errno, MappedVec};

use super::order::Order;

/// For each item, how many earlier ones have the same key. Unlike a position, this stays the same
/// when other items come or go, so a metric keeps its labels.
pub(super) fn ordinals<'a, T, K: Ord>(
    items: &'a [T],
    key: impl Fn(&'a T) -> K,
) -> Result<MappedVec<usize>, Errno> {
    let mut ordinals = MappedVec::new();
    ordinals.extend(items.iter().map(|_| 0))?;
    let key_at = |position: &usize| items.get(*position).map(&key);
    let mut order = Order::with_room(items.len())?;
    let order = order.of(items, &key);
    let mut ordinal = 0;
    for (before, position) in order.iter().zip(order.iter().skip(1)) {
        ordinal = if key_at(before) == key_at(position) { ordinal + 1 } else { 0 };
        if let Some(slot) = ordinals.get_mut(*position) {
            *slot = ordinal;
        }
    }
    Ok(ordinals)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_items_with_one_key_are_numbered_apart() {
        let ordinals = super::ordinals(b"bab.ba", |letter| *letter).unwrap();
        assert_eq!(ordinals[..], [0, 0, 1, 0, 2, 1]);
    }
}
