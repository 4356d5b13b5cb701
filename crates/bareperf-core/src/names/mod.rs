//! Events by the names that `perf` gives them.
//!
//! `bareperf::Names` applies this to the machine's own files.

mod builtin;
mod catalog;
mod error;
mod lookup;
mod modifiers;
mod named_event;
mod pmu;
mod resolve;
mod special;
mod suggest;
mod syntax;
mod terms;

pub use catalog::{NameKind, each_name};
pub use error::{NameError, NameErrorKind};
#[doc(hidden)]
pub use modifiers::{ShownName, are_modifiers, modifiers_of};
pub use named_event::NamedEvent;
#[doc(hidden)]
pub use resolve::split;
pub use resolve::{resolve, resolve_one};

/// Whether no PMU's event can have this name, since it means something else there.
#[doc(hidden)]
#[must_use]
pub fn is_reserved(name: &str) -> bool {
    !lookup::is_event_file(name) || terms::COMMON.iter().any(|term| term.eq_ignore_ascii_case(name))
}
