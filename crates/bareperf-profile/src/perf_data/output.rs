//! The file itself, in a process that may close or replace descriptors that it does not know.

use std::fs::{self, File};
use std::io;
use std::os::fd::IntoRawFd;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// It holds addresses, paths and kernel pointers.
const OWNER_ONLY: u32 = 0o600;

/// A new file, which drop removes again unless it has been [kept](Self::keep).
#[derive(Debug)]
pub(super) struct Output {
    /// Absent only during drop.
    file: Option<File>,
    /// The device and the inode.
    identity: (u64, u64),
    path: PathBuf,
    is_kept: bool,
}

fn identity_of(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|metadata| (metadata.dev(), metadata.ino()))
}

impl Output {
    pub(super) fn create(path: &Path) -> io::Result<Self> {
        let is_device = fs::metadata(path).is_ok_and(|file| file.file_type().is_char_device());
        let file =
            File::options().write(true).create_new(!is_device).mode(OWNER_ONLY).open(path)?;
        let identity = identity_of(&file)?;
        Ok(Self { file: Some(file), identity, path: path.into(), is_kept: is_device })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn keep(&mut self) {
        self.is_kept = true;
    }

    pub(super) fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.checked()?.write_all_at(bytes, offset)
    }

    /// Some file systems tell of a full disk only now. A device has nothing to sync.
    pub(super) fn sync(&self) -> io::Result<()> {
        match self.checked()?.sync_data() {
            Err(cause) if cause.kind() == io::ErrorKind::InvalidInput => Ok(()),
            synced => synced,
        }
    }

    fn checked(&self) -> io::Result<&File> {
        let is_ours = |file: &&File| identity_of(file).is_ok_and(|found| found == self.identity);
        self.file.as_ref().filter(is_ours).ok_or_else(|| {
            io::Error::other("other code in this process closed or replaced its descriptor")
        })
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if self.checked().is_err() {
            let _left_open = self.file.take().map(File::into_raw_fd);
        }
        if !self.is_kept {
            let _ = fs::remove_file(&self.path);
        }
    }
}
