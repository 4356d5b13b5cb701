//! The work of the ten benchmarks. Each gets the same shuffled numbers.

use std::collections::{BTreeMap, HashMap};

pub fn numbers() -> Vec<u32> {
    (0..200u32).map(|n| n.wrapping_mul(2_654_435_761) >> 8).collect()
}

pub fn sum(numbers: &mut [u32]) -> u64 {
    numbers.iter().copied().map(u64::from).sum()
}

pub fn search(numbers: &mut [u32]) -> Option<usize> {
    numbers.iter().position(|number| *number == 1)
}

pub fn sort(numbers: &mut [u32]) {
    numbers.sort_unstable();
}

pub fn stable_sort(numbers: &mut [u32]) {
    numbers.sort();
}

pub fn fibonacci(numbers: &mut [u32]) -> u64 {
    fn of(n: usize) -> u64 {
        if n < 2 { 1 } else { of(n - 1) + of(n - 2) }
    }
    of(numbers.len() / 13)
}

pub fn checksum(numbers: &mut [u32]) -> u32 {
    let bytes = numbers.iter().flat_map(|number| number.to_le_bytes());
    bytes.fold(0, |sum, byte| sum.rotate_left(5) ^ u32::from(byte))
}

pub fn copy(numbers: &mut [u32]) -> usize {
    std::hint::black_box(numbers.repeat(10)).len()
}

pub fn format(numbers: &mut [u32]) -> usize {
    format!("{:?}", &numbers[..50]).len()
}

pub fn tree(numbers: &mut [u32]) -> usize {
    BTreeMap::from_iter(numbers[..100].iter().zip(0..)).len()
}

/// Its keys are seeded anew in each process, so its count cannot repeat.
pub fn hash_map(numbers: &mut [u32]) -> usize {
    HashMap::<&u32, u32>::from_iter(numbers[..100].iter().zip(0..)).len()
}

/// Calls a macro with the names of all ten.
#[macro_export]
macro_rules! with_all {
    ($each:ident) => {
        $each! { sum, search, sort, stable_sort, fibonacci, checksum, copy, format, tree, hash_map }
    };
}
