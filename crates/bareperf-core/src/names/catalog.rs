//! Every name that a machine knows.

use core::fmt::Write;

use super::builtin::{cache_event, has_op, names};
use super::lookup::is_event_file;
use super::named_event::Name;
use crate::event::cache::{CACHE_NAMES, OP_NAMES};
use crate::event::generic::{HARDWARE_NAMES, SOFTWARE_NAMES};
use crate::sysfs::{Root, Tree, TreeError};

/// Where a name comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum NameKind {
    /// A generic hardware event. The CPU may still lack it.
    Hardware,
    /// An event that the kernel counts.
    Software,
    /// A generic cache event. The CPU may still lack it.
    Cache,
    /// An event that a PMU publishes, as `pmu/event/`.
    Pmu,
    /// A tracepoint, as `subsystem:name`.
    Tracepoint,
}

impl NameKind {
    /// All the kinds.
    pub const ALL: &[Self] =
        &[Self::Hardware, Self::Software, Self::Cache, Self::Pmu, Self::Tracepoint];
}

/// Calls `visit` with each name of one kind, aliases included.
///
/// # Errors
/// If sysfs or tracefs, which the last two kinds need, cannot be read.
pub fn each_name(
    tree: &dyn Tree,
    kind: NameKind,
    visit: &mut dyn FnMut(&str),
) -> Result<(), TreeError> {
    let mut written = |text: core::fmt::Arguments<'_>| {
        let mut name = Name::new();
        if name.write_fmt(text).is_ok() {
            visit(&name);
        }
    };
    match kind {
        NameKind::Hardware => names(HARDWARE_NAMES).for_each(|(_, name)| visit(name)),
        NameKind::Software => names(SOFTWARE_NAMES).for_each(|(_, name)| visit(name)),
        NameKind::Cache => {
            for cache in 0..CACHE_NAMES.len() as u64 {
                for op in (0..OP_NAMES.len() as u64).filter(|op| has_op(cache, *op)) {
                    for result in 0..2 {
                        written(format_args!("{}", cache_event(cache, op, result)));
                    }
                }
            }
        }
        // In both, an entry with nothing to list has no events.
        NameKind::Pmu => tree.list(Root::Pmus, &[], &mut |pmu| {
            let _ = tree.list(Root::Pmus, &[pmu, "events"], &mut |event| {
                if is_event_file(event) {
                    written(format_args!("{pmu}/{event}/"));
                }
            });
        })?,
        NameKind::Tracepoint => tree.list(Root::Tracepoints, &[], &mut |subsystem| {
            let _ = tree.list(Root::Tracepoints, &[subsystem], &mut |event| {
                if tree.read(Root::Tracepoints, &[subsystem, event, "id"], &mut [0; 16]).is_ok() {
                    written(format_args!("{subsystem}:{event}"));
                }
            });
        })?,
    }
    Ok(())
}
