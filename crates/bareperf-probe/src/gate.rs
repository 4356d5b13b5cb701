//! State that exists only with the `enabled` feature.

pub(crate) const ENABLED: bool = cfg!(feature = "enabled");

/// A `T`, or with the feature off nothing at all, so that the code behind it is dead.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Gate<T>(
    #[cfg(feature = "enabled")] T,
    #[cfg(not(feature = "enabled"))] core::marker::PhantomData<T>,
);

#[cfg(feature = "enabled")]
impl<T> Gate<T> {
    pub(crate) const fn new(state: T) -> Self {
        Self(state)
    }

    #[inline(always)]
    pub(crate) const fn open(&self) -> Option<&T> {
        Some(&self.0)
    }

    #[inline(always)]
    pub(crate) const fn open_mut(&mut self) -> Option<&mut T> {
        Some(&mut self.0)
    }

    #[inline(always)]
    pub(crate) fn with(make: impl FnOnce() -> T) -> Self {
        Self(make())
    }

    pub(crate) fn try_new<E>(make: impl FnOnce() -> Result<T, E>) -> Result<Self, E> {
        make().map(Self)
    }

    #[inline(always)]
    pub(crate) fn map<U>(&self, convert: impl FnOnce(&T) -> U) -> Gate<U> {
        Gate(convert(&self.0))
    }
}

#[cfg(not(feature = "enabled"))]
impl<T> Gate<T> {
    pub(crate) const fn new(state: T) -> Self {
        core::mem::forget(state);
        Self(core::marker::PhantomData)
    }

    #[inline(always)]
    pub(crate) const fn open(&self) -> Option<&T> {
        None
    }

    #[inline(always)]
    pub(crate) const fn open_mut(&mut self) -> Option<&mut T> {
        None
    }

    #[inline(always)]
    pub(crate) fn with(_: impl FnOnce() -> T) -> Self {
        Self(core::marker::PhantomData)
    }

    pub(crate) fn try_new<E>(_: impl FnOnce() -> Result<T, E>) -> Result<Self, E> {
        Ok(Self(core::marker::PhantomData))
    }

    #[inline(always)]
    pub(crate) fn map<U>(&self, _: impl FnOnce(&T) -> U) -> Gate<U> {
        Gate(core::marker::PhantomData)
    }
}

impl<T, const N: usize> Gate<[T; N]> {
    /// Slicing the result of `open` instead crashes the optimiser of Rust 1.95 with the feature off.
    #[inline(always)]
    pub(crate) const fn items(&self) -> &[T] {
        #[cfg(feature = "enabled")]
        return &self.0;
        #[cfg(not(feature = "enabled"))]
        &[]
    }
}
