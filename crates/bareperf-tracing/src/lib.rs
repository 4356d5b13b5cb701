//! Gives every span of [`tracing`] its time and its counts, with no change to the instrumented code.
//!
//! ```
//! use bareperf_tracing::bareperf_probe::{Format, Report};
//! use tracing_subscriber::prelude::*;
//!
//! tracing_subscriber::registry().with(bareperf_tracing::layer()).init();
//!
//! tracing::info_span!("request").in_scope(|| std::hint::black_box(vec![1u8; 1 << 20]));
//! println!("{}", Report::take()?.display(Format::Table));
//! # Ok::<(), bareperf_tracing::bareperf_probe::ProbeError>(())
//! ```
//!
//! A span is charged with what its threads do while they are inside it. When it closes, that goes to the
//! row of the place that made it, as one call, and each time that it was entered counts as a poll.

#![forbid(unsafe_code)]

mod entered;
mod fields;
mod measured;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

#[doc(no_inline)]
pub use bareperf_probe;
use bareperf_probe::Probes;
use fields::Chosen;
use measured::Measured;
use tracing::span::{Attributes, Id, Record};
use tracing::{Subscriber, info};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

/// The layer. Unless the probes are running already, this sets them up as [`Probes::from_env`] does, so
/// `BAREPERF_EVENTS` chooses the events and `BAREPERF_REPORT` names a file to write at exit.
///
/// To choose other options, set the probes up first, with
/// [`attach_on_first_hit`](bareperf_probe::Options::attach_on_first_hit).
pub fn layer() -> CostLayer {
    static LAST_NUMBER: AtomicU64 = AtomicU64::new(0);
    // If there is no memory for it, each cost says that it was not counted.
    let _ = Probes::from_env();
    CostLayer {
        number: LAST_NUMBER.fetch_add(1, Relaxed),
        chosen: Chosen::default(),
        logs_on_close: false,
    }
}

/// Measures spans. It comes from [`layer`].
///
/// ```no_run
/// use tracing_subscriber::prelude::*;
///
/// // A row for each route, with the ids of its slowest requests.
/// tracing_subscriber::registry().with(bareperf_tracing::layer().key_field("route").tag_field("id")).init();
/// ```
#[derive(Debug)]
#[must_use = "a layer does nothing until it is added to a subscriber"]
pub struct CostLayer {
    /// Spans of different subscribers can have the same id.
    number: u64,
    chosen: Chosen,
    logs_on_close: bool,
}

impl CostLayer {
    /// Gives spans with this field a row for each of its values, such as `request[/login]`. The value may
    /// also be recorded later. Each place has rows for 256 values of up to 256 bytes, and one for all others.
    pub fn key_field(mut self, name: &'static str) -> Self {
        self.chosen.key = Some(name);
        self
    }

    /// Shows this field with the slowest calls and in the trace, where it holds a whole number that is not
    /// negative, such as a request's id.
    pub fn tag_field(mut self, name: &'static str) -> Self {
        self.chosen.tag = Some(name);
        self
    }

    /// Logs each span's cost when it closes: an event at the level `INFO` with the target `bareperf`, whose
    /// fields are `span`, `time_ns` and `cost`.
    pub fn log_on_close(mut self) -> Self {
        self.logs_on_close = true;
        self
    }

    fn measured<S>(&self, id: &Id, context: &Context<'_, S>) -> Option<Arc<Measured>>
    where
        S: Subscriber + for<'a> LookupSpan<'a>,
    {
        let span = context.span(id)?;
        let extensions = span.extensions();
        extensions.get::<Arc<Measured>>().filter(|measured| measured.layer == self.number).cloned()
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for CostLayer {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let Some(span) = context.span(id) else { return };
        let values = self.chosen.find(|visitor| attributes.record(visitor));
        let mut extensions = span.extensions_mut();
        // If the subscriber has this layer twice, the first one measures.
        if extensions.get_mut::<Arc<Measured>>().is_none() {
            extensions.insert(Arc::new(Measured::new(self.number, attributes.metadata(), &values)));
        }
    }

    fn on_record(&self, id: &Id, record: &Record<'_>, context: Context<'_, S>) {
        let values = self.chosen.find(|visitor| record.record(visitor));
        if !values.is_empty()
            && let Some(measured) = self.measured(id, &context)
        {
            measured.change(&values);
        }
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        entered::enter((self.number, id.into_u64()), || self.measured(id, &context));
    }

    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        entered::exit((self.number, id.into_u64()));
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        let Some(measured) = self.measured(&id, &context) else { return };
        if let Some((site, tag, cost)) = measured.close(self.logs_on_close) {
            let time_ns = cost.time.as_nanos() as u64;
            let waiting_ns = cost.waiting.as_nanos() as u64;
            info!(target: "bareperf", span = %site, tag, time_ns, waiting_ns, %cost, "closed");
        }
    }
}
