//! One event's result in a session.

use core::fmt;

use crate::{Count, Error, Event, NamedEvent, Status};

/// One event of a [`Session`](crate::Session), with its count or the reason that it has none.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub(super) named: NamedEvent,
    pub(super) event: Event,
    pub(super) count: Result<Count, Error>,
    pub(super) index_in_group: usize,
}

impl Outcome {
    /// The event's name.
    #[must_use]
    pub fn name(&self) -> &str {
        self.named.name()
    }

    /// The event as it was opened, which tells whether it was narrowed.
    pub fn event(&self) -> Event {
        self.event
    }

    /// The count.
    ///
    /// # Errors
    /// Why the event could not be opened, started or read.
    pub fn count(&self) -> Result<Count, Error> {
        self.count
    }

    /// How far the count can be trusted, or why there is none.
    #[must_use]
    pub fn status(&self) -> Status {
        match self.count {
            Ok(count) => count.status(),
            Err(error) if self.is_at_fault() => error.kind().into(),
            Err(_) => Status::Failed,
        }
    }

    /// Whether there is an error, and it is not that of another event of the group.
    pub(super) fn is_at_fault(&self) -> bool {
        self.count.is_err_and(|error| {
            error.event_index().is_none_or(|index| index == self.index_in_group)
        })
    }

    /// Why there is no count. It names another event if that one failed this one's group.
    pub(super) fn reason(&self) -> Option<impl fmt::Display> {
        let error = self.count.err()?;
        let is_own = self.is_at_fault();
        Some(fmt::from_fn(move |f| {
            if is_own {
                write!(f, "{}", error.reason())
            } else {
                write!(f, "its group failed: {error}")
            }
        }))
    }

    pub(super) fn is_of(&self, named: &NamedEvent) -> bool {
        self.named.encodings().eq(named.encodings()) && self.named.probe() == named.probe()
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.name())?;
        match self.count {
            Ok(count) if self.event.is_narrowed() => write!(f, "{count} (user space only)"),
            Ok(count) => write!(f, "{count}"),
            Err(_) => return self.reason().map_or(Ok(()), |reason| reason.fmt(f)),
        }?;
        f.write_str(if self.status() == Status::Partial { " (threads may be missing)" } else { "" })
    }
}
