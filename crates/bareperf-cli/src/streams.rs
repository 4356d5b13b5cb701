//! Outputs that are streams which this process was given, and not files of its own.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;

pub fn is_dash(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Such a path may lead to a plain file, which must still be neither moved nor emptied.
pub fn is_stream(path: &Path) -> bool {
    is_dash(path)
        || ["/dev/stdout", "/dev/stderr"].map(Path::new).contains(&path)
        || path.starts_with("/dev/fd")
        || path.starts_with("/proc")
}

/// Opens the path with these options, or for `-` takes standard output.
pub fn open(path: &Path, options: &std::fs::OpenOptions) -> io::Result<File> {
    if is_dash(path) || path == Path::new("/dev/stdout") {
        return Ok(io::stdout().as_fd().try_clone_to_owned()?.into());
    }
    options.open(path)
}
