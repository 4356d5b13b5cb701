//! A table, an event or a CPU id that cannot be used.

use std::fmt;
use std::path::{Path, PathBuf};

/// What is wrong with which file.
#[derive(Debug)]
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

/// Why one event of a table cannot be encoded.
#[derive(Clone, Debug)]
pub struct TermsError(pub(crate) String);

impl fmt::Display for TermsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for TermsError {}

/// Text that is no [`CpuId`](crate::CpuId).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CpuIdError;

impl fmt::Display for CpuIdError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("expected a CPU id such as GenuineIntel-6-8F or 0x410fd0c0")
    }
}

impl std::error::Error for CpuIdError {}
