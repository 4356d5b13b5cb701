//! Reading a table's files.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::TableError;

pub(crate) const MAX_FILE_BYTES: u64 = 64 << 20;

/// UTF-8, or whatever a byte order mark says.
#[doc(hidden)]
pub fn read_text(path: &Path) -> Result<String, TableError> {
    let mut bytes = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|why| TableError::new(path, why))? as u64 > MAX_FILE_BYTES {
        return Err(TableError::new(
            path,
            format_args!("it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20),
        ));
    }
    // Only descriptions have characters beyond ASCII, so a stray byte there does no harm.
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// In order of name, without hidden files.
pub(crate) fn json_files(folder: &Path) -> Result<Vec<PathBuf>, TableError> {
    let entries = std::fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = entries.map_err(|why| TableError::new(folder, why))?;
    let is_hidden = |file: &Path| {
        file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    files.retain(|file| {
        file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
            && !is_hidden(file)
    });
    files.sort();
    Ok(files)
}
