//! A table that cannot be used.

use std::fmt;
use std::path::{Path, PathBuf};

/// What is wrong with which file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableError {
    path: PathBuf,
    cause: String,
}

impl TableError {
    pub(crate) fn new(path: &Path, cause: impl fmt::Display) -> Self {
        Self { path: path.to_owned(), cause: cause.to_string() }
    }

    /// The file or folder at fault.
    #[must_use]
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl fmt::Display for TableError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path.display(), self.cause)
    }
}

impl std::error::Error for TableError {}
