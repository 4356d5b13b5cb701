//! Vendors' names for CPU events, such as `mem_load_retired.l3_miss`.
//!
//! A [`Table`] is loaded from files that you supply, and laid over a machine's own description of
//! its events. The names then resolve like any others.
//!
//! ```no_run
//! use bareperf::{Names, Sysfs, ThreadCounters};
//! use bareperf_vendor::{CpuId, Table};
//!
//! let table = Table::load("perfmon", CpuId::of_this_machine().as_ref())?;
//! let machine = Sysfs::new();
//! let tree = table.over(&machine)?;
//! let counters = ThreadCounters::open([Names::in_tree(&tree).event("mem_load_retired.l3_miss:u")?])?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | Source | Give it |
//! |---|---|
//! | Intel's `perfmon` | A `*_core.json` file, or the folder with `mapfile.csv` |
//! | Arm's `data` | A file of `pmu/`, or that folder |
//! | Arm's `telemetry-solution` | A core's file, or the folder with those |
//! | The kernel's `tools/perf/pmu-events`, which covers AMD | A file, a model's folder, or `arch/x86` or `arch/arm64` |
//!
//! A [`MetricTable`] loads the formulas from the same places.

mod cpu_id;
mod definition;
mod error;
mod file;
mod json;
mod locate;
mod metric_formats;
mod metric_table;
mod overlay;
mod standard;
mod table;
mod telemetry;
mod term_formats;

pub use cpu_id::CpuId;
pub use error::{CpuIdError, TableError, TermsError};
#[doc(hidden)]
pub use file::read_text;
pub use metric_table::MetricTable;
pub use overlay::Overlay;
pub use table::{Table, TableEvent};
