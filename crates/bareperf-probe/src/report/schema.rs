//! What every format needs to know of a figure. A new figure is one entry in [`super::figures`].

use core::fmt::{self, Display};

use bareperf::{Error, Status, Value};

use crate::Histogram;
use crate::store::Shape;

/// One figure of rows that come from an `R`. Its function also gets the position of an event or a metric.
pub(super) struct Figure<R> {
    pub(super) about: About,
    pub(super) of: for<'a> fn(&'a R, usize) -> Entry<'a>,
}

#[derive(Clone, Copy)]
pub(super) struct About {
    /// Its name in JSON and CSV, if it is there.
    pub(super) name: Option<&'static str>,
    /// The name of its status in JSON.
    pub(super) status_name: Option<&'static str>,
    pub(super) dimension: Dimension,
    pub(super) each: Each,
    pub(super) family: Option<Family>,
    /// Takes the place of `family` for an estimate, which can fall. A server would take that for a
    /// counter's restart.
    pub(super) estimate_family: Option<Family>,
    pub(super) column: Option<Column>,
    /// Whether the options keep it.
    pub(super) is_kept: fn(&Shape) -> bool,
}

/// What a figure has one entry for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Each {
    Row,
    Event,
    Metric,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dimension {
    Plain,
    /// Prometheus gets seconds.
    Nanoseconds,
}

/// A metric of Prometheus. A name that ends in `_total` is a counter's.
#[derive(Clone, Copy)]
pub(super) struct Family {
    pub(super) name: &'static str,
    pub(super) help: &'static str,
}

#[derive(Clone, Copy)]
pub(super) struct Column {
    /// If it is empty, the name of the event or the metric stands there.
    pub(super) heading: &'static str,
    pub(super) style: Style,
    pub(super) visibility: Visibility,
}

#[derive(Clone, Copy)]
pub(super) enum Style {
    AsItIs,
    Decimals(usize),
    /// Three digits or more, for a number of any size.
    Significant,
    /// From nanoseconds.
    Milliseconds,
    Seconds,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Visibility {
    Always,
    /// Only if some row has a number other than 0.
    IfAny,
    /// In a second table, which has a line for each row and event.
    Below,
}

impl About {
    /// For people or for Prometheus alone.
    pub(super) const UNNAMED: Self = Self {
        name: None,
        status_name: None,
        dimension: Dimension::Plain,
        each: Each::Row,
        family: None,
        estimate_family: None,
        column: None,
        is_kept: |_| true,
    };

    pub(super) const fn named(name: &'static str) -> Self {
        Self { name: Some(name), ..Self::UNNAMED }
    }

    pub(super) const fn status(self, name: &'static str) -> Self {
        Self { status_name: Some(name), ..self }
    }

    pub(super) const fn nanoseconds(self) -> Self {
        Self { dimension: Dimension::Nanoseconds, ..self }
    }

    pub(super) const fn for_each_event(self) -> Self {
        Self { each: Each::Event, ..self }
    }

    pub(super) const fn for_each_metric(self) -> Self {
        Self { each: Each::Metric, ..self }
    }

    pub(super) const fn family(self, name: &'static str, help: &'static str) -> Self {
        Self { family: Some(Family { name, help }), ..self }
    }

    pub(super) const fn or_estimate(self, name: &'static str, help: &'static str) -> Self {
        Self { estimate_family: Some(Family { name, help }), ..self }
    }

    pub(super) const fn column(
        self,
        heading: &'static str,
        style: Style,
        visibility: Visibility,
    ) -> Self {
        Self { column: Some(Column { heading, style, visibility }), ..self }
    }

    pub(super) const fn only(self, is_kept: fn(&Shape) -> bool) -> Self {
        Self { is_kept, ..self }
    }

    pub(super) const fn of<R>(self, of: for<'a> fn(&'a R, usize) -> Entry<'a>) -> Figure<R> {
        Figure { about: self, of }
    }
}

/// One figure of one row.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub(super) datum: Datum<'a>,
    pub(super) status: Option<Status>,
    pub(super) is_estimate: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Datum<'a> {
    /// The figure does not apply to this row, and so does not appear.
    LeftOut,
    /// There is nothing to tell, as for the mean of no calls.
    Absent,
    /// There were calls, but they could not be counted.
    Unavailable,
    Whole(i128),
    Real(f64),
    Flag(bool),
    /// Prometheus gets these two as a label on the number 1.
    Status(Status),
    Reason(Reason),
    Histogram(Histogram<'a>),
}

/// Why a figure is unavailable.
#[derive(Clone, Copy)]
pub(super) enum Reason {
    Event(Error),
    Metric(bareperf::metrics::Figure<'static>),
    Other(&'static str),
}

impl Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Event(error) => error.reason().fmt(f),
            Self::Metric(figure) => figure.reason().map_or(Ok(()), |why| why.fmt(f)),
            Self::Other(text) => f.write_str(text),
        }
    }
}

impl<'a> From<Datum<'a>> for Entry<'a> {
    fn from(datum: Datum<'a>) -> Self {
        Self { datum, status: None, is_estimate: false }
    }
}

impl Entry<'_> {
    pub(super) fn whole(number: impl Into<i128>) -> Self {
        Datum::Whole(number.into()).into()
    }

    pub(super) fn maybe_whole(number: Option<u64>) -> Self {
        number.map_or(Datum::Absent.into(), Self::whole)
    }

    pub(super) fn real(number: Option<f64>) -> Self {
        number.map_or(Datum::Absent, Datum::Real).into()
    }

    /// An event's count, among the counts of work that did happen.
    pub(super) fn count(counts: &[Value], event: usize) -> Self {
        let value = counts.get(event).copied().unwrap_or(Value::NotCounted);
        let datum = value.number().map_or(Datum::Unavailable, |number| Datum::Whole(number.into()));
        Self::from(datum).with_status(value.status())
    }

    pub(super) fn with_status(self, status: Status) -> Self {
        Self { status: Some(status), ..self }
    }

    /// The datum for a program: `absent` if there is none, and text as `quote` writes it.
    pub(super) fn for_programs<Q: Display>(
        &self,
        absent: &'static str,
        quote: fn(Reason) -> Q,
    ) -> impl Display {
        fmt::from_fn(move |out| match self.datum {
            Datum::LeftOut | Datum::Absent | Datum::Unavailable | Datum::Histogram(_) => {
                out.write_str(absent)
            }
            Datum::Whole(number) => number.fmt(out),
            Datum::Real(number) => number.fmt(out),
            Datum::Flag(flag) => flag.fmt(out),
            Datum::Status(status) => quote(Reason::Other(status.as_str())).fmt(out),
            Datum::Reason(reason) => quote(reason).fmt(out),
        })
    }
}

/// The value, or `absent`.
pub(super) fn or(value: Option<impl Display>, absent: &'static str) -> impl Display {
    fmt::from_fn(move |out| match &value {
        Some(value) => value.fmt(out),
        None => out.pad(absent),
    })
}
