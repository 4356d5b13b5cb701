//! Debug information that was split off into files of its own.
//!
//! A file of the right name may be from another build, so each must prove itself by its build id or
//! its checksum.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSection};

use super::{Contents, Elf, Root};

const SYSTEM_DIRECTORY: &str = "/usr/lib/debug";
/// The largest real ones have a few megabytes.
const MAX_EMBEDDED_BYTES: u64 = 256 << 20;

/// Where to look for the files that go with a program or library.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DebugFiles<'a> {
    pub(crate) root: &'a Root,
    pub(crate) path: &'a Path,
    pub(crate) build_id: Option<&'a [u8]>,
}

impl DebugFiles<'_> {
    /// The separate file with its symbols and DWARF, and where that was found. The program itself
    /// may be gone.
    pub(crate) fn separate(&self, program: Option<&Elf<'_>>) -> Option<(Contents, PathBuf)> {
        let link = program.and_then(|elf| elf.gnu_debuglink().ok()?);
        let mut paths = self.build_id.map(paths_by_build_id).unwrap_or_default();
        let mut names = Vec::from_iter(link.map(|(name, _)| OsStr::from_bytes(name).to_owned()));
        names.extend(self.path.with_added_extension("debug").file_name().map(OsStr::to_owned));
        for directory in self.directories() {
            paths.extend(names.iter().map(|name| directory.join(name)));
        }
        paths.retain(|path| path != self.path);
        self.find(&paths, |contents| match self.build_id {
            Some(id) => has_build_id(contents, id),
            None => link.is_some_and(|(_, checksum)| contents.checksum() == checksum),
        })
    }

    /// The file into which `dwz` moved what several programs' DWARF had in common.
    pub(crate) fn supplementary(&self, dwarf: &Elf<'_>, found_at: &Path) -> Option<Contents> {
        let (link, id) = dwarf.gnu_debugaltlink().ok()?.or_else(|| standard_link(dwarf))?;
        let mut paths = paths_by_build_id(id);
        // The link is relative to the real file, to which a build id's name only points.
        for own_path in [self.root.join(found_at).canonicalize().ok(), Some(found_at.into())] {
            paths.extend(own_path.map(|path| path.with_file_name(OsStr::from_bytes(link))));
        }
        let is_right = |contents: &Contents| {
            let has_the_checksum =
                |elf: Elf<'_>| standard_link(&elf).is_some_and(|(_, own)| own == id);
            has_build_id(contents, id) || Elf::parse(&contents.reader()).is_ok_and(has_the_checksum)
        };
        self.find(&paths, is_right).map(|(contents, _)| contents)
    }

    /// The packages that may have all of its split DWARF.
    pub(crate) fn packages(&self) -> impl Iterator<Item = Contents> {
        let name = self.path.with_added_extension("dwp");
        let name = name.file_name().unwrap_or_default();
        let paths: Vec<PathBuf> = self.directories().map(|place| place.join(name)).collect();
        self.open_each(paths).map(|(contents, _)| contents)
    }

    /// The files that may have one unit's split DWARF: where it was built, and beside the program.
    pub(crate) fn split_units(&self, built_at: &Path) -> impl Iterator<Item = Contents> + use<'_> {
        let beside = self.path.with_file_name(built_at.file_name().unwrap_or_default());
        self.open_each(vec![built_at.into(), beside]).map(|(contents, _)| contents)
    }

    /// The compressed symbol table that some distributions leave in a stripped file.
    pub(crate) fn embedded(program: &Elf<'_>) -> Option<Contents> {
        let packed = program.section_by_name(".gnu_debugdata")?.data().ok()?;
        let mut bytes = Vec::new();
        let unpacker = lzma_rust2::XzReader::new(packed, true);
        unpacker.take(MAX_EMBEDDED_BYTES).read_to_end(&mut bytes).ok()?;
        Some(Contents::Memory(bytes.into()))
    }

    /// Those in which a debugger looks for a file by name.
    fn directories(&self) -> impl Iterator<Item = PathBuf> + use<> {
        let beside = self.path.parent().unwrap_or(self.path);
        let relative = beside.strip_prefix("/").unwrap_or(beside);
        let system = Path::new(SYSTEM_DIRECTORY);
        // Packages from before /lib moved into /usr still use the old place.
        let before_the_move = system.join(relative.strip_prefix("usr").unwrap_or(relative));
        [beside.into(), beside.join(".debug"), system.join(relative), before_the_move].into_iter()
    }

    fn find(
        &self,
        paths: &[PathBuf],
        is_right: impl Fn(&Contents) -> bool,
    ) -> Option<(Contents, PathBuf)> {
        self.open_each(paths.to_vec()).find(|(contents, _)| is_right(contents))
    }

    fn open_each(&self, paths: Vec<PathBuf>) -> impl Iterator<Item = (Contents, PathBuf)> {
        paths.into_iter().flat_map(|path| {
            let candidates = self.root.candidates(&path).into_iter();
            candidates.filter_map(move |ours| Some((Contents::open(&ours).ok()?, path.clone())))
        })
    }
}

/// In the system's directory, and in the caches of debuginfod and perf. Nothing is downloaded.
fn paths_by_build_id(id: &[u8]) -> Vec<PathBuf> {
    let hex: String = id.iter().map(|byte| format!("{byte:02x}")).collect();
    let Some((folder, name)) = hex.split_at_checked(2) else { return Vec::new() };
    let variable = |name: &str| std::env::var_os(name).map(PathBuf::from);
    let home = variable("HOME");
    let caches = variable("XDG_CACHE_HOME").or_else(|| Some(home.as_ref()?.join(".cache")));
    let debuginfod =
        variable("DEBUGINFOD_CACHE_PATH").or_else(|| Some(caches?.join("debuginfod_client")));

    let mut paths = vec![format!("{SYSTEM_DIRECTORY}/.build-id/{folder}/{name}.debug").into()];
    paths.extend(debuginfod.map(|cache| cache.join(&hex).join("debuginfo")));
    paths.extend(home.map(|home| home.join(format!(".debug/.build-id/{folder}/{name}/debug"))));
    paths
}

/// DWARF 5's link to a supplementary file: its name and its checksum. That file has the checksum too.
fn standard_link<'a>(elf: &Elf<'a>) -> Option<(&'a [u8], &'a [u8])> {
    // A version and a flag come first, and the checksum's length before it.
    let fields = elf.section_by_name(".debug_sup")?.data().ok()?.get(3..)?;
    let (name, rest) = fields.split_at(fields.iter().position(|byte| *byte == 0)?);
    Some((name, rest.get(2..)?))
}

/// By its sections, since not every debug file has program headers.
fn has_build_id(contents: &Contents, id: &[u8]) -> bool {
    let reader = contents.reader();
    Elf::parse(&reader).is_ok_and(|elf| elf.build_id() == Ok(Some(id)))
}
