//! Finding files by name, in any letter case.

use crate::sysfs::{Root, Tree, TreeError};

/// A file's name. The kernel's and the vendors' all fit.
pub(super) type Entry = heapless::String<128>;

/// The entry's own spelling. Since every path is made of listed entries, no name can lead outside
/// the tree.
pub(super) fn find(
    tree: &dyn Tree,
    root: Root,
    directory: &[&str],
    name: &str,
) -> Result<Option<Entry>, TreeError> {
    let mut found = None;
    let listed = tree.list(root, directory, &mut |entry| {
        if entry == name || found.is_none() && entry.eq_ignore_ascii_case(name) {
            found = entry.try_into().ok();
        }
    });
    optional(listed).map(|_| found)
}

/// Calls `visit` with each entry until it fails.
pub(super) fn try_each<E>(
    tree: &dyn Tree,
    root: Root,
    directory: &[&str],
    mut visit: impl FnMut(&str) -> Result<(), E>,
) -> Result<Result<(), E>, TreeError> {
    let mut outcome = Ok(());
    tree.list(root, directory, &mut |entry| {
        if outcome.is_ok() {
            outcome = visit(entry);
        }
    })?;
    Ok(outcome)
}

/// A missing file is no error.
pub(super) fn optional<T>(result: Result<T, TreeError>) -> Result<Option<T>, TreeError> {
    match result {
        Err(TreeError::NotFound) => Ok(None),
        result => result.map(Some),
    }
}

/// Files in `events` that describe another one.
pub(super) fn is_event_file(name: &str) -> bool {
    ![".scale", ".unit", ".per-pkg", ".snapshot"].iter().any(|ending| name.ends_with(ending))
}
