//! A sampling profiler with no signals. It writes `perf.data`, folded stacks and flame graphs.
//!
//! ```
//! use bareperf_profile::Profiler;
//!
//! # let directory = std::env::temp_dir().join(format!("bareperf-doc-{}", std::process::id()));
//! # std::fs::create_dir(&directory)?;
//! # std::env::set_current_dir(&directory)?;
//! let profiler = Profiler::options().perf_data("perf.data").start()?;
//! std::hint::black_box(vec![1u8; 1 << 26]);
//! let profile = profiler.finish()?;
//!
//! for function in profile.functions().iter().take(5) {
//!     println!("{:5.1}% {}", 100.0 * function.share, function.name);
//! }
//! profile.warnings().iter().for_each(|warning| eprintln!("{warning}"));
//! profile.write_folded(std::io::stdout())?;
//! # std::fs::remove_dir_all(directory)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Stacks follow frame pointers, so build with `-C force-frame-pointers=yes`. Inlined frames need
//! debug information, of which `debug = "line-tables-only"` is enough.
//!
//! # Features
//! - `flamegraph`: `Profile::write_flame_graph`.

#![forbid(unsafe_code)]

mod error;
mod folded;
mod module;
mod options;
mod perf_data;
mod processes;
mod procfs;
mod profile;
mod profiler;
mod recording;
mod stacks;
mod summary;
mod symbols;
mod warning;

#[doc(no_inline)]
pub use bareperf;
pub use error::ProfileError;
pub use options::ProfileOptions;
pub use profile::{Function, Profile};
pub use profiler::Profiler;
pub use warning::Warning;
