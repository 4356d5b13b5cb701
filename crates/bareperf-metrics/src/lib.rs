//! Figures that follow from counts: ratios such as instructions per cycle, top-down analysis, and formulas of your own. It needs no
//! std and no heap, and `bareperf` offers it as `bareperf::metrics`.
//!
//! A formula is parsed once, tells which events it needs, and is worked out from counts that may come from anywhere:
//!
//! ```
//! use bareperf_metrics::{Metrics, Status, Value};
//!
//! let metrics: Metrics = "ipc, faults_per_ms = page-faults / (task-clock / 1e6)".parse()?;
//! let metric = metrics.by_name("faults_per_ms").unwrap();
//! assert!(metric.events().eq(["page-faults", "task-clock"]));
//!
//! let figure = metric.evaluate(|event| match event {
//!     "page-faults" => Value::Exact(500),
//!     _ => Value::Scaled(2_000_000),
//! });
//! assert_eq!((figure.value(), figure.status()), (Some(250.0), Status::Scaled));
//!
//! let nothing = metric.evaluate(|_| Value::Exact(0));
//! assert_eq!(nothing.to_string(), "faults_per_ms: no value, since a divisor is 0");
//! # Ok::<(), bareperf_metrics::MetricError>(())
//! ```
//!
//! To have the events counted too, give the [`Metrics`] to a `bareperf::Session`, or to the probes. [`Metrics`] has the grammar.

#![no_std]
#![forbid(unsafe_code)]
#![deny(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)]
#![allow(clippy::result_large_err, reason = "with no heap, an error holds its text inline")]

mod built_in;
mod choose;
mod definition;
mod error;
mod figure;
mod formula;
mod machine;
mod metrics;
mod plan;
mod report;
mod spelling;

#[doc(no_inline)]
pub use bareperf_core::{Status, Value};
pub use definition::Definitions;
pub use error::MetricError;
pub use figure::Figure;
pub use machine::Machine;
pub use metrics::{Metric, Metrics};

/// For the other crates of bareperf.
#[doc(hidden)]
pub mod __private {
    pub use crate::built_in::quotients::{self, Quotient};
    pub use crate::definition::Definition;
    pub use crate::figure::Amount;
    pub use crate::machine::{CpuModel, NoPmus};
    pub use crate::metrics::DURATION;
    pub use crate::plan::Plan;
    pub use crate::report::{advice, each_reason, report};
    pub use crate::spelling::Spelling;
}
