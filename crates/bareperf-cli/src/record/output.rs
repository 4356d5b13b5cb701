//! Writing a file without destroying an earlier one.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::bad_input;
use crate::text::printable;

/// A path made free for a new file. Unless that is kept, drop puts everything back as it was.
pub struct Output {
    path: PathBuf,
    /// Where the earlier file now is.
    earlier: Option<PathBuf>,
    /// A device or a pipe is written in place.
    is_special: bool,
    is_kept: bool,
}

fn is_special(path: &Path) -> bool {
    // A link such as /dev/stdout may lead to a plain file, and must still stay where it is.
    let is_link_of_the_system =
        path.is_symlink() && (path.starts_with("/dev") || path.starts_with("/proc"));
    is_link_of_the_system || fs::metadata(path).is_ok_and(|file| !file.is_file())
}

fn unusable(path: &Path, why: &io::Error) -> anyhow::Error {
    bad_input(format!("{}: {why}", path.display()))
}

pub fn ensure_distinct<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
    let mut seen = BTreeSet::new();
    for path in paths.filter(|path| !is_special(path)) {
        let whole = std::path::absolute(path).map_err(|why| unusable(path, &why))?;
        let directory = whole.parent().and_then(|parent| parent.canonicalize().ok());
        if !seen.insert((directory, whole.file_name().map(PathBuf::from))) {
            return Err(bad_input(format!("{} is named for two outputs", path.display())));
        }
    }
    Ok(())
}

impl Output {
    /// Moves any file there to the first free name of `FILE.old`, `FILE.old.2` and so on.
    pub fn make_room(path: &Path) -> Result<Self> {
        let exists = |path: &Path| path.symlink_metadata().is_ok();
        let is_special = is_special(path);
        let numbered = |number: u64| {
            path.with_added_extension(if number == 1 {
                "old".into()
            } else {
                format!("old.{number}")
            })
        };
        let earlier = (exists(path) && !is_special)
            .then(|| (1..).map(numbered).find(|free| !exists(free)))
            .flatten();
        earlier
            .iter()
            .try_for_each(|earlier| fs::rename(path, earlier))
            .map_err(|why| unusable(path, &why))?;
        Ok(Self { path: path.into(), earlier, is_special, is_kept: false })
    }

    pub fn create(path: &Path) -> Result<(Self, File)> {
        let output = Self::make_room(path)?;
        let file = File::options().append(true).create_new(!output.is_special).open(path);
        Ok((output, file.map_err(|why| unusable(path, &why))?))
    }

    pub fn keep(&mut self) {
        self.is_kept = true;
    }

    /// Writes the file and finishes. If that fails, the part written is not kept.
    pub fn fill(
        &mut self,
        write: impl FnOnce() -> io::Result<()>,
        overwrite: bool,
    ) -> Result<String> {
        write().with_context(|| format!("writing {}", self.path.display()))?;
        self.finish(overwrite)
    }

    /// Keeps the file, which is complete, and returns a line that says so.
    pub fn finish(&mut self, overwrite: bool) -> Result<String> {
        self.keep();
        let note = match &self.earlier {
            Some(earlier) if overwrite => fs::remove_file(earlier).map(|()| String::new())?,
            Some(earlier) => format!("; the earlier one is now {}", earlier.display()),
            None => String::new(),
        };
        Ok(printable(&format!("Wrote {}{note}", self.path.display())) + "\n")
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if !self.is_kept && !self.is_special {
            // Should this fail, the earlier file is still there under its other name.
            let _ = match &self.earlier {
                Some(earlier) => fs::rename(earlier, &self.path),
                None => fs::remove_file(&self.path),
            };
        }
    }
}
