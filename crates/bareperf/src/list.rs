//! What can be opened: one event, or a list of them.

use crate::sealed::Sealed;
use crate::{Dynamic, Event, Fixed, NamedEvent, Shape};

/// The most events in one group or one set of thread counters.
pub const MAX_EVENTS: usize = 16;

/// One event as the opening code sees it.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The encoding.
    pub(crate) event: &'a Event,
    /// Its encodings for other kinds of core.
    pub(crate) others: &'a [Event],
    pub(crate) named: Option<&'a NamedEvent>,
}

/// One event to open: an [`Event`] or a [`NamedEvent`].
pub trait AsEvent: Sealed {
    /// The event with its name. An [`Event`] is named as perf would.
    fn to_named(&self) -> NamedEvent {
        let Request { event, named, .. } = self.request();
        named.cloned().unwrap_or_else(|| (*event).into())
    }

    #[doc(hidden)]
    fn request(&self) -> Request<'_>;
}

impl Sealed for Event {}
impl AsEvent for Event {
    fn request(&self) -> Request<'_> {
        Request { event: self, others: &[], named: None }
    }
}

impl Sealed for NamedEvent {}
impl AsEvent for NamedEvent {
    fn request(&self) -> Request<'_> {
        Request { event: self.event(), others: self.other_cores(), named: Some(self) }
    }
}

impl<T: Sealed + ?Sized> Sealed for &T {}
impl<E: AsEvent> AsEvent for &E {
    fn request(&self) -> Request<'_> {
        E::request(self)
    }
}

/// From 1 to [`MAX_EVENTS`] events to open: an array, or a slice if the list is known only at run
/// time.
pub trait Events: Sealed {
    /// [`Fixed`] for an array, [`Dynamic`] for a slice.
    type Shape: Shape;

    #[doc(hidden)]
    fn requests(&self) -> impl ExactSizeIterator<Item = Request<'_>>;
}

impl<E, const N: usize> Sealed for [E; N] {}
impl<E: AsEvent, const N: usize> Events for [E; N] {
    type Shape = Fixed<N>;

    fn requests(&self) -> impl ExactSizeIterator<Item = Request<'_>> {
        self.iter().map(E::request)
    }
}

impl<E> Sealed for [E] {}
impl<E: AsEvent> Events for [E] {
    type Shape = Dynamic;

    fn requests(&self) -> impl ExactSizeIterator<Item = Request<'_>> {
        self.iter().map(E::request)
    }
}

#[cfg(feature = "std")]
impl<E> Sealed for std::vec::Vec<E> {}
#[cfg(feature = "std")]
impl<E: AsEvent> Events for std::vec::Vec<E> {
    type Shape = Dynamic;

    fn requests(&self) -> impl ExactSizeIterator<Item = Request<'_>> {
        self.iter().map(E::request)
    }
}

impl<L: Events + ?Sized> Events for &L {
    type Shape = L::Shape;

    fn requests(&self) -> impl ExactSizeIterator<Item = Request<'_>> {
        L::requests(self)
    }
}
