//! Writing a file without destroying an earlier one.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use crate::text::printable;
use crate::{bad_input, streams, unless_reader_left};

/// A path made free for a new file. Unless that is kept, drop puts everything back as it was.
pub struct Output {
    path: PathBuf,
    /// Where the earlier file now is.
    earlier: Option<PathBuf>,
    /// A device or a pipe is written in place.
    is_special: bool,
    pub stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Any file that appears there is someone else's.
    Free,
    Created,
    Kept,
}

fn is_special(path: &Path) -> bool {
    streams::is_stream(path) || fs::metadata(path).is_ok_and(|file| !file.is_file())
}

fn unusable(path: &Path, why: &io::Error) -> anyhow::Error {
    bad_input(format!("{}: {why}", path.display()))
}

/// The same for all paths that lead to one name in one directory.
fn place(path: &Path) -> (Option<PathBuf>, Option<PathBuf>) {
    let directory =
        std::path::absolute(path).ok().and_then(|whole| whole.parent()?.canonicalize().ok());
    (directory, path.file_name().map(PathBuf::from))
}

pub fn ensure_distinct(paths: &[&Path]) -> Result<()> {
    let mut seen = BTreeSet::new();
    match paths
        .iter()
        .find(|path| (streams::is_dash(path) || !is_special(path)) && !seen.insert(place(path)))
    {
        Some(path) => Err(bad_input(format!("{} is named for two outputs", path.display()))),
        None => Ok(()),
    }
}

/// The header of `perf.data` is written again after each batch of records.
pub fn ensure_seekable(path: &Path) -> Result<()> {
    let is_device = fs::metadata(path).is_ok_and(|file| file.file_type().is_char_device());
    let is_pipe = fs::metadata(path).is_ok_and(|file| file.file_type().is_fifo());
    if streams::is_dash(path) || is_pipe || streams::is_stream(path) && !is_device {
        return Err(bad_input(format!(
            "perf.data cannot go to a stream such as {}, since its header is written last; \
             name a file, or use `--folded -`",
            path.display()
        )));
    }
    Ok(())
}

impl Output {
    /// Moves any file there to the first free name of `FILE.old`, `FILE.old.2` and so on.
    pub fn make_room(path: &Path, all_outputs: &[&Path]) -> Result<Self> {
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
            .then(|| {
                (1..).map(numbered).find(|free| {
                    !exists(free) && all_outputs.iter().all(|output| place(output) != place(free))
                })
            })
            .flatten();
        if let Some(earlier) = &earlier {
            fs::rename(path, earlier).map_err(|why| unusable(path, &why))?;
        }
        Ok(Self { path: path.into(), earlier, is_special, stage: Stage::Free })
    }

    pub fn create(path: &Path, all_outputs: &[&Path]) -> Result<(Self, File)> {
        let mut output = Self::make_room(path, all_outputs)?;
        let file = streams::open(path, File::options().append(true).create_new(!output.is_special))
            .map_err(|why| unusable(path, &why))?;
        output.stage = Stage::Created;
        Ok((output, file))
    }

    /// Writes the file and finishes. If that fails, the part written is not kept.
    pub fn fill(
        &mut self,
        write: impl FnOnce() -> io::Result<()>,
        overwrite: bool,
    ) -> Result<String> {
        unless_reader_left(write().with_context(|| format!("writing {}", self.path.display())))?;
        self.finish(overwrite)
    }

    /// The error for a file that is kept though unfinished. The earlier one is never removed for it.
    pub fn cut_short(&self, why: &impl std::fmt::Display) -> anyhow::Error {
        match &self.earlier {
            Some(earlier) => anyhow!("{why}; the earlier file is now {}", earlier.display()),
            None => anyhow!("{why}"),
        }
    }

    /// A line that says why there is no new file.
    pub fn not_written(&self, why: &str) -> String {
        let note = if self.earlier.is_some() { "; the file there is an earlier one" } else { "" };
        printable(&format!("Did not write {}: {why}{note}", self.path.display())) + "\n"
    }

    /// Keeps the file, which is complete, and returns a line that says so.
    pub fn finish(&mut self, overwrite: bool) -> Result<String> {
        self.stage = Stage::Kept;
        let note = match &self.earlier {
            Some(earlier) if overwrite => fs::remove_file(earlier).map(|()| String::new())?,
            Some(earlier) => format!("; the earlier one is now {}", earlier.display()),
            None => String::new(),
        };
        let place =
            if streams::is_dash(&self.path) { Path::new("to standard output") } else { &self.path };
        Ok(printable(&format!("Wrote {}{note}", place.display())) + "\n")
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if self.stage == Stage::Created && !self.is_special {
            let _ = fs::remove_file(&self.path);
        }
        // Otherwise the earlier file is still there under its other name.
        if self.stage != Stage::Kept && self.path.symlink_metadata().is_err() {
            let _ = self.earlier.as_ref().map(|earlier| fs::rename(earlier, &self.path));
        }
    }
}
