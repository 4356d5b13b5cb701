//! The root directory that a process sees, which in a container is not ours.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bareperf::{Pid, current_pid};

/// The default is our own.
#[derive(Clone, Debug, Default)]
pub(crate) struct Root(Option<Arc<Foreign>>);

#[derive(Debug)]
struct Foreign {
    /// Held open, so that it can still be reached when its processes have ended.
    directory: File,
    identity: [u64; 3],
}

fn identity_of(pid: Pid) -> Option<[u64; 3]> {
    let directory = fs::metadata(format!("/proc/{pid}/root")).ok()?;
    let mounts = fs::metadata(format!("/proc/{pid}/ns/mnt")).ok()?;
    Some([directory.dev(), directory.ino(), mounts.ino()])
}

impl Root {
    /// Takes the root that the process has now. If that cannot be seen, this one is the best guess.
    pub(crate) fn follow(&mut self, pid: Pid) {
        let Some(identity) = identity_of(pid) else { return };
        if self.0.as_ref().is_some_and(|foreign| foreign.identity == identity) {
            return;
        }
        if Some(identity) == identity_of(current_pid()) {
            self.0 = None;
        } else if let Ok(directory) = File::open(format!("/proc/{pid}/root")) {
            self.0 = Some(Arc::new(Foreign { directory, identity }));
        }
    }

    /// A root for one of its directories, which outlasts the mount there.
    pub(crate) fn inside(&self, path: &Path) -> Option<Self> {
        let path = self.join(path);
        let directory = path.is_dir().then(|| File::open(path))?.ok()?;
        Some(Self(Some(Arc::new(Foreign { directory, identity: [0; 3] }))))
    }

    pub(crate) fn is_ours(&self) -> bool {
        self.0.is_none()
    }

    /// Our path for one of its own.
    pub(crate) fn join(&self, path: &Path) -> PathBuf {
        let Some(foreign) = &self.0 else { return path.into() };
        let directory = PathBuf::from(format!("/proc/self/fd/{}", foreign.directory.as_raw_fd()));
        directory.join(path.strip_prefix("/").unwrap_or(path))
    }

    /// That, and then the same path under our own root.
    pub(crate) fn candidates(&self, path: &Path) -> Vec<PathBuf> {
        let mut paths = vec![self.join(path), path.into()];
        paths.dedup();
        paths
    }
}
