//! Finding the very file that a process mapped, and telling later whether it is still the same.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use bareperf::current_pid;

use super::{Identity, Mapping};
use crate::elf::{Contents, Outline, Root, open_regular};
use crate::procfs;

/// Summing a larger file would keep the reader from its rings for too long.
const MAX_SUMMED_BYTES: u64 = 64 << 20;
const CHANGED: &str =
    "it has changed since it was mapped; keep it as it is until the recording ends";

/// A file, held open because its name may be gone by the end.
#[derive(Debug)]
pub(super) struct MappedFile {
    pub(super) contents: Contents,
    /// `None` unless it is a 64-bit ELF file.
    pub(super) outline: Option<Outline>,
    stamp: Option<Stamp>,
    /// For a file with no build id.
    checksum: Option<u32>,
}

/// While this stays the same, so does the file. It may also change when the file does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Stamp {
    inode: u64,
    len: u64,
    modified: Option<SystemTime>,
}

impl From<Metadata> for Stamp {
    fn from(file: Metadata) -> Self {
        Self { inode: file.ino(), len: file.len(), modified: file.modified().ok() }
    }
}

impl MappedFile {
    /// `mapped_at` is `None` if the process is known to have the file mapped now.
    pub(super) fn find(
        mapping: &Mapping,
        root: &Root,
        mapped_at: Option<SystemTime>,
    ) -> Result<Self, String> {
        let process = PathBuf::from(format!("/proc/{}", mapping.pid));
        let range = format!("{:x}-{:x}", mapping.addresses.start, mapping.addresses.end);
        // These two reach a deleted file, though the first only with privilege.
        for link in [process.join("map_files").join(range), process.join("exe")] {
            if let Ok(file) = Self::open(&link, &mapping.identity, None) {
                return Ok(file);
            }
        }
        let mut reason = String::new();
        for path in root.candidates(&mapping.path).into_iter().rev() {
            reason = match Self::open(&path, &mapping.identity, mapped_at) {
                Ok(file) => return Ok(file),
                Err(why) if why.kind() == io::ErrorKind::NotFound => format!(
                    "{} is gone; keep it until the recording ends, or record as root",
                    mapping.path.display()
                ),
                Err(why) if why.kind() == io::ErrorKind::PermissionDenied => {
                    format!("{} may not be read; record as root", mapping.path.display())
                }
                Err(why) => why.to_string(),
            };
        }
        Err(reason)
    }

    /// The kernel gives every 64-bit process the same one, so ours stands for them all.
    pub(super) fn vdso() -> Result<Self, String> {
        let read = || {
            let regions = procfs::regions(current_pid())?;
            let vdso = regions.into_iter().find(|region| region.path == Path::new("[vdso]"));
            procfs::read_memory(current_pid(), vdso.ok_or(io::ErrorKind::NotFound)?.addresses)
        };
        let bytes = read().map_err(|why| format!("/proc/self/mem cannot be read: {why}"))?;
        let contents = Contents::Memory(bytes.into());
        Ok(Self { outline: Outline::of(&contents), contents, stamp: None, checksum: None })
    }

    fn open(path: &Path, identity: &Identity, mapped_at: Option<SystemTime>) -> io::Result<Self> {
        let file = open_regular(path)?;
        let stamp = Stamp::from(file.metadata()?);
        let contents = Contents::File(Arc::new(file));
        let outline = Outline::of(&contents);
        let mut this = Self { contents, outline, stamp: Some(stamp), checksum: None };
        // An inode outlives its contents, and its number is used again.
        let was_written_since = |then: SystemTime| {
            stamp.modified.is_some_and(|time| then < time && time <= SystemTime::now())
        };
        let is_same = match identity {
            Identity::BuildId(wanted) => this.build_id() == Some(wanted),
            Identity::Inode(wanted) if stamp.inode != *wanted => false,
            Identity::Inode(_) => {
                this.outline.is_none() || !mapped_at.is_some_and(was_written_since)
            }
        };
        if !is_same {
            return Err(io::Error::other(CHANGED));
        }
        if this.outline.is_some() && this.build_id().is_none() && stamp.len <= MAX_SUMMED_BYTES {
            this.checksum = Some(this.contents.checksum());
        }
        Ok(this)
    }

    pub(super) fn build_id(&self) -> Option<&[u8]> {
        self.outline.as_ref()?.build_id.as_deref()
    }

    pub(super) fn is_elf(&self) -> bool {
        self.outline.is_some() || self.contents.read_at(0, 4) == object::elf::ELFMAG
    }

    /// Its contents, unless they have been written over.
    pub(super) fn checked(&self) -> Result<&Contents, String> {
        let Contents::File(file) = &self.contents else { return Ok(&self.contents) };
        let is_same = file.metadata().ok().map(Stamp::from) == self.stamp
            || match (self.build_id(), self.checksum) {
                (Some(id), _) => {
                    Outline::of(&self.contents).and_then(|now| now.build_id).as_deref() == Some(id)
                }
                (None, Some(checksum)) => self.contents.checksum() == checksum,
                (None, None) => false,
            };
        if is_same { Ok(&self.contents) } else { Err(CHANGED.into()) }
    }
}
