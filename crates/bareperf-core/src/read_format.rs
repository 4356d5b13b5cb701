//! What `read(2)` returns for an event.

use core::time::Duration;

use crate::words::Words;
use crate::{DecodeError, EventId};

bitflags::bitflags! {
    /// The fields that a read returns beside the value.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    #[repr(transparent)]
    pub struct ReadFormat: u64 {
        /// How long the event has been started.
        const TIME_ENABLED = 1;
        /// How much of that time it held a counter.
        const TIME_RUNNING = 1 << 1;
        /// The event's id.
        const ID = 1 << 2;
        /// The values of the whole group, leader first.
        const GROUP = 1 << 3;
        /// How many records the event could not write to its ring. Needs Linux 6.0.
        const LOST = 1 << 4;
    }
}

impl ReadFormat {
    /// Both times: what scaling for multiplexing needs.
    pub const TIMES: Self = Self::TIME_ENABLED.union(Self::TIME_RUNNING);

    /// The bytes that a read returns for a group of `events`.
    #[must_use]
    pub const fn size(self, events: usize) -> usize {
        let times = 8 * self.intersection(Self::TIMES).bits().count_ones() as usize;
        if self.contains(Self::GROUP) {
            self.value_size().saturating_mul(events).saturating_add(8 + times)
        } else {
            self.value_size() + times
        }
    }

    #[inline]
    const fn value_size(self) -> usize {
        8 * (1 + self.contains(Self::ID) as usize + self.contains(Self::LOST) as usize)
    }
}

/// A decoded read, which borrows its bytes.
///
/// ```
/// use bareperf_core::{ReadFormat, Reading};
///
/// let bytes = [2u64, 100, 7, 9].map(u64::to_ne_bytes).concat();
/// let reading = Reading::decode(ReadFormat::GROUP | ReadFormat::TIME_ENABLED, &bytes)?;
/// assert!(reading.values().map(|value| value.raw).eq([7, 9]));
/// assert_eq!(reading.time_running(), None);
/// # Ok::<(), bareperf_core::DecodeError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Reading<'a> {
    enabled: Option<u64>,
    running: Option<u64>,
    values: ReadValues<'a>,
}

impl<'a> Reading<'a> {
    /// Decodes the start of `bytes`, which the kernel wrote in `format`.
    ///
    /// # Errors
    /// If the bytes are too few, or the format has an unknown flag.
    #[inline]
    pub fn decode(format: ReadFormat, bytes: &'a [u8]) -> Result<Self, DecodeError> {
        Self::take(format, &mut Words::new(bytes, &[]))
    }

    #[inline]
    pub(crate) fn take(format: ReadFormat, cursor: &mut Words<'a>) -> Result<Self, DecodeError> {
        if !ReadFormat::all().contains(format) {
            return Err(DecodeError::UnknownFormat);
        }
        let first = cursor.u64()?;
        let enabled = cursor.u64_if(format.contains(ReadFormat::TIME_ENABLED))?;
        let running = cursor.u64_if(format.contains(ReadFormat::TIME_RUNNING))?;
        // A lone event's value stands before the times, apart from its other fields.
        let (lone_value, rest) = if format.contains(ReadFormat::GROUP) {
            (None, cursor.items(first, format.value_size() / 8)?)
        } else {
            (Some(first), cursor.take(format.value_size() / 8 - 1)?)
        };
        Ok(Self { enabled, running, values: ReadValues { format, lone_value, rest } })
    }

    /// How long the event or group has been started, if the format has it.
    #[inline]
    #[must_use]
    pub fn time_enabled(&self) -> Option<Duration> {
        self.enabled.map(Duration::from_nanos)
    }

    /// How much of that time it was counting, if the format has it.
    #[inline]
    #[must_use]
    pub fn time_running(&self) -> Option<Duration> {
        self.running.map(Duration::from_nanos)
    }

    /// The time enabled and the time running in nanoseconds, if the format has both.
    #[inline]
    #[must_use]
    pub fn times(&self) -> Option<crate::abi::Times> {
        Some(crate::abi::Times { enabled: self.enabled?, running: self.running? })
    }

    /// One value for each event, leader first.
    #[inline]
    #[must_use]
    pub fn values(&self) -> ReadValues<'a> {
        self.values.clone()
    }
}

/// One event's part of a [`Reading`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReadValue {
    /// The count, not scaled.
    pub raw: u64,
    /// Present with [`ReadFormat::ID`].
    pub id: Option<EventId>,
    /// Present with [`ReadFormat::LOST`].
    pub lost: Option<u64>,
}

/// The iterator of [`Reading::values`].
#[derive(Clone, Debug)]
pub struct ReadValues<'a> {
    format: ReadFormat,
    lone_value: Option<u64>,
    rest: Words<'a>,
}

impl Iterator for ReadValues<'_> {
    type Item = ReadValue;

    #[inline]
    fn next(&mut self) -> Option<ReadValue> {
        Some(ReadValue {
            raw: self.lone_value.take().or_else(|| self.rest.u64().ok())?,
            id: self.rest.u64_if(self.format.contains(ReadFormat::ID)).ok()?.map(EventId::new),
            lost: self.rest.u64_if(self.format.contains(ReadFormat::LOST)).ok()?,
        })
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        let len =
            usize::from(self.lone_value.is_some()) + 8 * self.rest.len() / self.format.value_size();
        (len, Some(len))
    }
}

impl ExactSizeIterator for ReadValues<'_> {}
