//! Why a profile could not be taken.

use std::path::PathBuf;
use std::{fmt, io};

use bareperf::Pid;

/// Why a profiler could not start or finish.
#[derive(Debug)]
#[non_exhaustive]
pub enum ProfileError {
    /// The event could not be opened or read.
    Sampling(bareperf::Error),
    /// The `perf.data` file could not be created, perhaps because it exists.
    #[non_exhaustive]
    Create {
        /// The file.
        path: PathBuf,
        /// Why not.
        cause: io::Error,
    },
    /// Writing `perf.data` failed, which ended the recording. The part written is readable.
    #[non_exhaustive]
    Write {
        /// The file.
        path: PathBuf,
        /// Why.
        cause: io::Error,
    },
    /// A process's mappings could not be read, so its addresses would mean nothing.
    #[non_exhaustive]
    Mappings {
        /// The process.
        pid: Pid,
        /// Why not.
        cause: io::Error,
    },
    /// The thread that reads the samples could not start.
    Thread(io::Error),
    /// The profiler was started before a fork, and this is the child.
    Forked,
}

impl From<bareperf::Error> for ProfileError {
    fn from(error: bareperf::Error) -> Self {
        Self::Sampling(error)
    }
}

impl fmt::Display for ProfileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sampling(error) => error.fmt(f),
            Self::Create { path, cause } => write!(f, "cannot create {}: {cause}", path.display()),
            Self::Write { path, cause } => {
                write!(
                    f,
                    "writing {} failed, and the recording ends there: {cause}",
                    path.display()
                )
            }
            Self::Mappings { pid, cause } => write!(f, "cannot read /proc/{pid}/maps: {cause}"),
            Self::Thread(cause) => write!(f, "cannot start the profiler's thread: {cause}"),
            Self::Forked => f.write_str("this profiler belongs to the parent process"),
        }
    }
}

impl std::error::Error for ProfileError {}
