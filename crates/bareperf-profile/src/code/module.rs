//! The programs and libraries that were mapped.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bareperf_linux::process::Limit;

use super::files::MappedFile;
use super::{Identity, Mapping};
use crate::elf::{Contents, DebugFiles, Outline, Root};

/// How the kernel names memory that has no file, or only one of its own making.
const ANONYMOUS: [&str; 7] =
    ["//anon", "[anon", "[heap]", "[stack", "/anon_hugepage", "/dev/zero", "/SYSV"];
const VDSO: &str = "[vdso]";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ModuleId(pub(super) u32);

#[derive(Debug)]
pub(crate) struct Module {
    path: PathBuf,
    identity: Identity,
    root: Root,
    mapped_at: Option<SystemTime>,
    build_id: Option<Vec<u8>>,
    /// Whether its code was made or loaded by the process, so that no file's symbols apply.
    pub(super) is_generated: bool,
    /// `None` if it was closed again to spare descriptors.
    file: Option<Result<MappedFile, String>>,
    has_samples: bool,
}

#[derive(Debug)]
pub(crate) struct Modules {
    list: Vec<Module>,
    ids: HashMap<(PathBuf, Identity), ModuleId>,
    /// How many more files may stay open before they have any samples.
    spare_descriptors: u64,
}

impl Default for Modules {
    fn default() -> Self {
        let spare_descriptors = Limit::OpenFiles.current().unwrap_or(0).min(32768) / 8;
        Self { list: Vec::new(), ids: HashMap::new(), spare_descriptors }
    }
}

impl Modules {
    /// Opens the file at once, since it may be deleted long before its first sample.
    pub(super) fn add(
        &mut self,
        mapping: &Mapping,
        root: &Root,
        mapped_at: Option<SystemTime>,
    ) -> ModuleId {
        // The vDSO of a 32-bit process is not the one that we have.
        let is_other_vdso = mapping.path == Path::new(VDSO) && mapping.addresses.end <= 1 << 32;
        let path = if is_other_vdso { "[vdso32]".into() } else { mapping.path.clone() };
        let is_anonymous =
            ANONYMOUS.iter().any(|name| path.as_os_str().as_bytes().starts_with(name.as_bytes()));
        let key = if is_anonymous {
            (ANONYMOUS[0].into(), Identity::Inode(0))
        } else {
            (path, mapping.identity.clone())
        };
        let mut is_new = false;
        let id = *self.ids.entry(key).or_insert_with_key(|(path, identity)| {
            is_new = true;
            self.list.push(Module::new(path.clone(), identity.clone(), is_anonymous));
            ModuleId(self.list.len() as u32 - 1)
        });
        let module = &mut self.list[id.0 as usize];
        // Only a build id shows that a file found now is also the one that was missed before.
        let may_retry = matches!(module.identity, Identity::BuildId(_)) || !module.has_samples;
        if !is_anonymous && (is_new || may_retry && matches!(module.file, Some(Err(_)))) {
            module.root = root.clone();
            module.mapped_at = mapped_at;
            module.open(mapping);
            if matches!(module.file, Some(Ok(_))) && !module.has_samples {
                match self.spare_descriptors.checked_sub(1) {
                    Some(left) if !module.is_generated => self.spare_descriptors = left,
                    _ => module.file = None,
                }
            }
        }
        id
    }

    pub(crate) fn get(&self, id: ModuleId) -> &Module {
        &self.list[id.0 as usize]
    }

    /// Makes sure that the file is open. `mapping` says where some process has it, given its names.
    pub(super) fn need(
        &mut self,
        id: ModuleId,
        mapping: impl FnOnce(PathBuf, Identity) -> Mapping,
    ) {
        let module = &mut self.list[id.0 as usize];
        module.has_samples = true;
        if module.file.is_none() {
            module.open(&mapping(module.path.clone(), module.identity.clone()));
        }
    }

    /// Those of the files that were sampled.
    pub(crate) fn build_ids(&self) -> impl Iterator<Item = (&Path, &[u8])> {
        let sampled = self.list.iter().filter(|module| module.has_samples && module.is_file());
        sampled.filter_map(|module| Some((module.path.as_path(), module.build_id()?)))
    }
}

impl Module {
    fn new(path: PathBuf, identity: Identity, is_generated: bool) -> Self {
        let build_id = match &identity {
            Identity::BuildId(id) => Some(id.clone()),
            Identity::Inode(_) => None,
        };
        let root = Root::default();
        let mapped_at = None;
        Self {
            path,
            identity,
            root,
            mapped_at,
            build_id,
            is_generated,
            file: None,
            has_samples: false,
        }
    }

    fn open(&mut self, mapping: &Mapping) {
        let file = if self.is_file() {
            MappedFile::find(mapping, &self.root, self.mapped_at)
        } else if self.is_vdso() {
            MappedFile::vdso()
        } else {
            Err("the kernel has no symbols for it".into())
        };
        match &file {
            Ok(file) => {
                self.build_id = file.build_id().map(Vec::from);
                self.is_generated = !file.is_elf();
            }
            // Compilers that may not write to their code map a file in memory twice.
            Err(_) => {
                let is_in_memory = self.path.as_os_str().as_bytes().starts_with(b"/memfd:");
                self.is_generated = is_in_memory && self.build_id.is_none();
            }
        }
        self.file = Some(file);
    }

    fn is_file(&self) -> bool {
        self.path.is_absolute()
    }

    pub(crate) fn is_vdso(&self) -> bool {
        self.path == Path::new(VDSO)
    }

    /// As it was before any deletion.
    pub(crate) fn path(&self) -> &Path {
        let path = self.path.as_os_str().as_bytes();
        Path::new(OsStr::from_bytes(path.strip_suffix(b" (deleted)").unwrap_or(path)))
    }

    pub(crate) fn short_name(&self) -> String {
        let name = self.path().file_name().unwrap_or_default();
        name.to_string_lossy().trim_matches(['[', ']']).into()
    }

    /// Whether it came with the system, so that its user will not be rebuilding it.
    pub(crate) fn is_of_the_system(&self) -> bool {
        let is_under = |directory: &str| self.path.starts_with(directory);
        let directories = ["/usr", "/lib", "/lib64", "/bin", "/sbin"];
        !self.is_file() || directories.into_iter().any(is_under) && !is_under("/usr/local")
    }

    pub(crate) fn build_id(&self) -> Option<&[u8]> {
        self.build_id.as_deref()
    }

    /// As it was when it was opened, or why it could not be.
    pub(crate) fn outline(&self) -> Result<&Outline, String> {
        self.opened()?.outline.as_ref().ok_or_else(|| "it is not a 64-bit ELF file".into())
    }

    /// What was mapped, or why that cannot be had.
    pub(crate) fn contents(&self) -> Result<&Contents, String> {
        self.opened()?.checked()
    }

    pub(crate) fn debug_files(&self) -> DebugFiles<'_> {
        DebugFiles { root: &self.root, path: self.path(), build_id: self.build_id() }
    }

    fn opened(&self) -> Result<&MappedFile, String> {
        self.file.as_ref().ok_or("it was never opened")?.as_ref().map_err(String::clone)
    }
}
