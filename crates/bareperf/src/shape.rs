//! How many events a handle has, and so what holds its results.

use core::fmt::{self, Debug};
use core::ops::{Deref, DerefMut};

use bareperf_linux::CounterPages;

use crate::MAX_EVENTS;
use crate::sealed::Sealed;

/// [`Fixed`] or [`Dynamic`]: whether the number of events is known at compile time.
pub trait Shape: Sealed + Debug + Copy {
    /// One `T` for each event: `[T; N]` or [`List<T>`].
    type Each<T: Copy + Debug>: AsRef<[T]> + AsMut<[T]> + Clone + Debug;

    #[doc(hidden)]
    const LEN: Option<usize>;

    #[doc(hidden)]
    fn from_fn<T: Copy + Debug>(len: usize, item: impl FnMut(usize) -> T) -> Self::Each<T>;

    #[doc(hidden)]
    fn map<T: Copy + Debug, U: Copy + Debug>(
        items: &Self::Each<T>,
        convert: impl FnMut(&T) -> U,
    ) -> Self::Each<U>;

    #[doc(hidden)]
    fn read_counts(pages: &CounterPages, len: usize) -> Option<Self::Each<u64>>;
}

/// The shape of a handle opened from an array. Its results are arrays.
#[derive(Clone, Copy, Debug)]
pub enum Fixed<const N: usize> {}

/// The shape of a handle opened from a slice. Its results are [`List`]s.
#[derive(Clone, Copy, Debug)]
pub enum Dynamic {}

impl<const N: usize> Sealed for Fixed<N> {}
impl Sealed for Dynamic {}

impl<const N: usize> Shape for Fixed<N> {
    type Each<T: Copy + Debug> = [T; N];

    const LEN: Option<usize> = Some(N);

    #[inline(always)]
    fn from_fn<T: Copy + Debug>(_: usize, item: impl FnMut(usize) -> T) -> [T; N] {
        core::array::from_fn(item)
    }

    #[inline(always)]
    fn map<T: Copy + Debug, U: Copy + Debug>(
        items: &[T; N],
        mut convert: impl FnMut(&T) -> U,
    ) -> [U; N] {
        let Some(first) = items.first() else { return items.each_ref().map(convert) };
        // Unlike `array::map` and `from_fn`, this is inlined whatever the caller's build settings.
        let mut converted = [convert(first); N];
        for index in 1..N {
            if let (Some(slot), Some(item)) = (converted.get_mut(index), items.get(index)) {
                *slot = convert(item);
            }
        }
        converted
    }

    #[inline(always)]
    fn read_counts(pages: &CounterPages, _: usize) -> Option<[u64; N]> {
        pages.read_counts()
    }
}

impl Shape for Dynamic {
    type Each<T: Copy + Debug> = List<T>;

    const LEN: Option<usize> = None;

    #[inline(always)]
    fn from_fn<T: Copy + Debug>(len: usize, item: impl FnMut(usize) -> T) -> List<T> {
        List::collect((0..len).map(item))
    }

    #[inline(always)]
    fn map<T: Copy + Debug, U: Copy + Debug>(
        items: &List<T>,
        convert: impl FnMut(&T) -> U,
    ) -> List<U> {
        List::collect(items.iter().map(convert))
    }

    #[inline(always)]
    fn read_counts(pages: &CounterPages, len: usize) -> Option<List<u64>> {
        let mut counts = heapless::Vec::new();
        for slot in 0..len {
            counts.push(pages.read_count(slot)?).ok()?;
        }
        Some(List(counts))
    }
}

/// One item for each event of a [`Dynamic`] handle, held inline. Use it as a slice.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct List<T>(heapless::Vec<T, MAX_EVENTS>);

impl<T> List<T> {
    /// Opening has refused any list that would not fit.
    #[inline(always)]
    fn collect(mut items: impl Iterator<Item = T>) -> Self {
        let mut list = heapless::Vec::new();
        let _ = items.try_for_each(|item| list.push(item));
        Self(list)
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for List<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

impl<T> AsRef<[T]> for List<T> {
    #[inline]
    fn as_ref(&self) -> &[T] {
        self
    }
}

impl<T> AsMut<[T]> for List<T> {
    #[inline]
    fn as_mut(&mut self) -> &mut [T] {
        self
    }
}

impl<'a, T> IntoIterator for &'a List<T> {
    type Item = &'a T;
    type IntoIter = core::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a, T> IntoIterator for &'a mut List<T> {
    type Item = &'a mut T;
    type IntoIter = core::slice::IterMut<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}

impl<T> IntoIterator for List<T> {
    type Item = T;
    type IntoIter = ListIntoIter<T>;

    fn into_iter(self) -> ListIntoIter<T> {
        ListIntoIter(self.0.into_iter())
    }
}

/// The iterator that owns a [`List`]'s items.
#[derive(Clone, Debug)]
pub struct ListIntoIter<T>(heapless::vec::IntoIter<T, MAX_EVENTS, usize>);

impl<T> Iterator for ListIntoIter<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.0.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl<T> ExactSizeIterator for ListIntoIter<T> {}

impl<T: Debug> Debug for List<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
