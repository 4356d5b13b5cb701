//! Debug information that was split off into a file of its own.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::Object;

use super::{Elf, build_id};

const SYSTEM_DIRECTORY: &str = "/usr/lib/debug";

/// Looks where a debugger would, and takes only a file with the same build id.
pub(super) fn find(elf: &Elf<'_>, path: &Path) -> Option<File> {
    let id = elf.build_id().ok()??;
    let hex: String = id.iter().map(|byte| format!("{byte:02x}")).collect();
    let (folder, name) = hex.split_at_checked(2)?;
    let mut candidates =
        vec![PathBuf::from(format!("{SYSTEM_DIRECTORY}/.build-id/{folder}/{name}.debug"))];
    if let (Ok(Some((link, _))), Some(beside)) = (elf.gnu_debuglink(), path.parent()) {
        let system = Path::new(SYSTEM_DIRECTORY).join(beside.strip_prefix("/").ok()?);
        let directories = [beside.into(), beside.join(".debug"), system];
        candidates.extend(directories.map(|directory| directory.join(OsStr::from_bytes(link))));
    }
    candidates
        .into_iter()
        .filter(|candidate| candidate != path && candidate.is_file())
        .filter_map(|candidate| File::open(candidate).ok())
        .find(|file| build_id(file).as_deref() == Some(id))
}
