//! A sampling profiler with no signals. It writes `perf.data`, folded stacks and flame graphs.
//!
//! ```
//! use bareperf_profile::{CallGraph, Profiler};
//!
//! # let directory = std::env::temp_dir().join(format!("bareperf-doc-{}", std::process::id()));
//! # std::fs::create_dir(&directory)?;
//! # std::env::set_current_dir(&directory)?;
//! let profiler = Profiler::options().call_graph(CallGraph::Unwound).perf_data("perf.data").start()?;
//! std::hint::black_box(vec![1u8; 1 << 26]);
//! let profile = profiler.finish()?;
//!
//! for function in profile.functions().iter().take(5) {
//!     println!("{:5.1}% {}", 100.0 * function.share, function.name);
//! }
//! for warning in profile.warnings() {
//!     eprintln!("{warning}");
//! }
//! profile.write_folded(std::io::stdout())?;
//! # std::fs::remove_dir_all(directory)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`CallGraph`] says how a sample's callers are found. Inlined frames need debug information, of
//! which `debug = "line-tables-only"` is enough.
//!
//! # Features
//! - `flamegraph`: `Profile::write_flame_graph`.

#![forbid(unsafe_code)]

mod call_graph;
mod code;
mod elf;
mod error;
mod named_stacks;
mod options;
mod perf_data;
mod procfs;
mod profile;
mod profiler;
mod recording;
mod rings;
mod stacks;
mod subject;
mod summary;
mod symbols;
mod unwind;
mod warning;

#[doc(no_inline)]
pub use bareperf;
pub use call_graph::CallGraph;
pub use error::ProfileError;
pub use options::ProfileOptions;
pub use profile::{Function, Profile};
pub use profiler::Profiler;
#[doc(hidden)]
pub use subject::Subject;
pub use warning::Warning;
