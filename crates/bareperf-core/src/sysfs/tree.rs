//! Access to the files that describe events.

use core::fmt;

/// The directory that a path starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Root {
    /// `/sys/bus/event_source/devices`, with a directory for each PMU.
    Pmus,
    /// `events` in tracefs, with a directory for each subsystem.
    Tracepoints,
    /// The uprobes that were defined through tracefs. Listing it gives each as `subsystem/name`.
    #[doc(hidden)]
    Uprobes,
}

/// Why a file or directory could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TreeError {
    /// It does not exist.
    NotFound,
    /// This user may not read it.
    Denied,
    /// It does not fit the buffer.
    TooLong,
    /// Its text is not what the kernel writes there.
    Malformed,
    /// Any other failure.
    Io,
}

impl fmt::Display for TreeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotFound => "it does not exist",
            Self::Denied => "permission is denied",
            Self::TooLong => "it is too long",
            Self::Malformed => "its text is malformed",
            Self::Io => "reading it failed",
        })
    }
}

impl core::error::Error for TreeError {}

/// The files that describe a machine's events: the real ones, or a stand-in.
///
/// A path is a list of components below a [`Root`].
pub trait Tree: Sync {
    /// Reads a whole file into `buffer`, and returns the part filled.
    ///
    /// # Errors
    /// If the file cannot be read, or does not fit.
    fn read<'b>(
        &self,
        root: Root,
        path: &[&str],
        buffer: &'b mut [u8],
    ) -> Result<&'b [u8], TreeError>;

    /// Calls `visit` with the name of each entry of a directory, in any order.
    ///
    /// # Errors
    /// If the directory cannot be read.
    fn list(&self, root: Root, path: &[&str], visit: &mut dyn FnMut(&str))
    -> Result<(), TreeError>;
}

/// A file's text without the space around it. Linux pads some files with NULs.
pub(crate) fn trimmed(bytes: &[u8]) -> Result<&str, TreeError> {
    let text = bytes.split(|byte| *byte == 0).next().unwrap_or_default();
    str::from_utf8(text.trim_ascii()).map_err(|_| TreeError::Malformed)
}

/// The decimal number that is a file's whole content.
pub(crate) fn read_number(
    tree: &(impl Tree + ?Sized),
    root: Root,
    path: &[&str],
) -> Result<u32, TreeError> {
    let mut buffer = [0; 16];
    let number = crate::text::digits(trimmed(tree.read(root, path, &mut buffer)?)?, 10);
    number.and_then(|number| number.try_into().ok()).ok_or(TreeError::Malformed)
}
