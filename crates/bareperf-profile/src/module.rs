//! The programs and libraries that were mapped, and finding the very files.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bareperf::Pid;

use crate::symbols;

/// What tells a file from another that later takes its path.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Identity {
    BuildId(Vec<u8>),
    Inode(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ModuleId(usize);

#[derive(Debug)]
pub(crate) struct Module {
    pub(crate) path: PathBuf,
    identity: Identity,
    /// Opened at the first sample in it, since it may be gone by the end.
    found: Option<io::Result<Found>>,
}

#[derive(Debug)]
struct Found {
    file: File,
    modified: SystemTime,
    build_id: Option<Vec<u8>>,
}

#[derive(Debug, Default)]
pub(crate) struct Modules {
    list: Vec<Module>,
    ids: HashMap<(PathBuf, Identity), ModuleId>,
}

impl Modules {
    pub(crate) fn id(&mut self, path: PathBuf, identity: Identity) -> ModuleId {
        *self.ids.entry((path, identity)).or_insert_with_key(|(path, identity)| {
            self.list.push(Module { path: path.clone(), identity: identity.clone(), found: None });
            ModuleId(self.list.len() - 1)
        })
    }

    pub(crate) fn get(&self, id: ModuleId) -> &Module {
        &self.list[id.0]
    }

    pub(crate) fn note_hit(&mut self, id: ModuleId, pid: Pid) {
        let module = &mut self.list[id.0];
        if module.found.is_none() && module.is_file() {
            module.found = Some(find(pid, &module.path, &module.identity));
        }
    }

    /// Those of the files that were sampled.
    pub(crate) fn build_ids(&self) -> impl Iterator<Item = (&Path, &[u8])> {
        self.list.iter().filter_map(|module| {
            let id = match (&module.identity, module.found.as_ref()?) {
                (Identity::BuildId(id), _) => id,
                (_, found) => found.as_ref().ok()?.build_id.as_ref()?,
            };
            Some((module.path.as_path(), id.as_slice()))
        })
    }
}

impl Module {
    /// Otherwise it is anonymous, or has a name such as `[vdso]`.
    pub(crate) fn is_file(&self) -> bool {
        is_file(&self.path)
    }

    pub(crate) fn short_name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().trim_matches(['[', ']']).into()
    }

    /// The file that was mapped, or why it cannot be had.
    pub(crate) fn file(&self) -> Result<&File, String> {
        match &self.found {
            Some(Ok(found)) if modified(&found.file).ok() == Some(found.modified) => {
                Ok(&found.file)
            }
            Some(Err(why)) => Err(why.to_string()),
            _ => Err(replaced().to_string()),
        }
    }
}

pub(crate) fn build_id_in_process(pid: Pid, path: &Path, identity: &Identity) -> Option<Vec<u8>> {
    is_file(path).then(|| find(pid, path, identity).ok()?.build_id)?
}

fn is_file(path: &Path) -> bool {
    path.is_absolute() && path.as_os_str() != "//anon"
}

fn modified(file: &File) -> io::Result<SystemTime> {
    file.metadata()?.modified()
}

fn replaced() -> io::Error {
    io::Error::other("it has changed since it was mapped")
}

/// The process may see other files than we do, and its program may have been deleted.
fn find(pid: Pid, path: &Path, identity: &Identity) -> io::Result<Found> {
    let process = PathBuf::from(format!("/proc/{pid}"));
    let its_own = process.join("root").join(path.strip_prefix("/").unwrap_or(path));
    open(&its_own, identity)
        .or_else(|_| open(&process.join("exe"), identity))
        .or_else(|_| open(path, identity))
}

fn open(path: &Path, identity: &Identity) -> io::Result<Found> {
    // Opening a device or a pipe could block, or act on it.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let file = File::open(path)?;
    let build_id = symbols::build_id(&file);
    let is_same = match identity {
        Identity::BuildId(wanted) => build_id.as_ref() == Some(wanted),
        Identity::Inode(wanted) => file.metadata()?.ino() == *wanted,
    };
    is_same.then_some(Found { modified: modified(&file)?, file, build_id }).ok_or_else(replaced)
}
