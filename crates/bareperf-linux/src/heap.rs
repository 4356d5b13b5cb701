//! A binary heap in a slice. Those of `heapless` have a size fixed at compile time, and the sorts
//! of `core` can reach a panic.

/// Moves the item at `parent` down until no child has a greater key.
pub fn sift_down<T, K: Ord>(heap: &mut [T], mut parent: usize, key: impl Fn(&T) -> K) {
    loop {
        let left = 2 * parent + 1;
        let child = left + usize::from(heap.get(left + 1).map(&key) > heap.get(left).map(&key));
        match heap.get_disjoint_mut([parent, child]) {
            Ok([above, below]) if key(below) > key(above) => core::mem::swap(above, below),
            _ => return,
        }
        parent = child;
    }
}

/// Puts the greatest key first.
pub fn heapify<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    for parent in (0..items.len() / 2).rev() {
        sift_down(items, parent, &key);
    }
}

/// Sorts by rising key.
pub fn heap_sort<T, K: Ord>(mut items: &mut [T], key: impl Fn(&T) -> K) {
    heapify(items, &key);
    while let Some((last, rest @ [_, ..])) = items.split_last_mut() {
        if let Some(greatest) = rest.first_mut() {
            core::mem::swap(greatest, last);
        }
        sift_down(rest, 0, &key);
        items = rest;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn sorts_any_length() {
        for len in 0..50 {
            let mut items: [usize; 50] = core::array::from_fn(|index| index * 37 % 23);
            let mut expected = items;
            super::heap_sort(&mut items[..len], |item| *item);
            expected[..len].sort_unstable();
            assert_eq!(items, expected);
        }
    }
}
