//! The file that figures are kept in.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::bad_input;
use super::figure::Figure;
use super::machine::Machine;

const VERSION: u64 = 1;
const MOST_BYTES: u64 = 64 << 20;

#[derive(Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Baseline {
    bareperf_baseline: u64,
    pub(super) entries: Vec<Entry>,
}

/// What every version begins with.
#[derive(Deserialize)]
struct Versioned {
    bareperf_baseline: Option<u64>,
}

/// Each has its own machine, since a run may replace just some of them.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Entry {
    /// Known only if cargo or nextest ran the benchmark.
    pub(super) package: Option<String>,
    /// The benchmark's target. A command has none.
    pub(super) target: Option<String>,
    pub(super) name: String,
    pub(super) under_shell: bool,
    pub(super) machine: Machine,
    pub(super) figures: Vec<Figure>,
}

impl Baseline {
    const EMPTY: Self = Self { bareperf_baseline: VERSION, entries: Vec::new() };

    pub(super) fn load(path: &Path) -> Result<Self> {
        let loaded = read(path).and_then(|text| {
            Self::parse(&text.context("there is no such file; make it with --save-baseline")?)
        });
        loaded
            .map_err(|why| bad_input(format!("the baseline {}: {why:#}", absolute(path).display())))
    }

    /// Fails where saving would, so that a mistake does not wait for the measuring.
    pub(super) fn check_for_saving(path: &Path) -> Result<()> {
        let checked = destination(path).and_then(|(directory, path)| {
            tempfile::tempfile_in(directory).context("cannot write to its directory")?;
            Self::to_add_to(&path)
        });
        checked.map(drop).map_err(|why| bad_input(cannot_save(path, &why)))
    }

    /// Lets `change` edit what the file has now, and then replaces the file whole.
    pub(super) fn update(path: &Path, change: impl FnOnce(&mut Vec<Entry>)) -> Result<PathBuf> {
        Self::try_update(path, change).map_err(|why| anyhow::Error::msg(cannot_save(path, &why)))
    }

    fn try_update(path: &Path, change: impl FnOnce(&mut Vec<Entry>)) -> Result<PathBuf> {
        let (directory, path) = destination(path)?;
        // Under nextest each benchmark saves from a process of its own.
        let lock = File::open(&directory)?;
        lock.lock().context("cannot lock its directory")?;
        let mut baseline = Self::to_add_to(&path)?;
        change(&mut baseline.entries);
        baseline.entries.sort_by(|a, b| {
            (&a.package, &a.target, &a.name).cmp(&(&b.package, &b.target, &b.name))
        });
        let text = baseline.to_text()?;
        ensure!(
            text.len() as u64 <= MOST_BYTES,
            "it would be larger than {} MiB",
            MOST_BYTES >> 20
        );

        let mut file = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(&directory)?;
        if let Ok(old) = fs::metadata(&path) {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
        Ok(path)
    }

    /// An empty file, as from `mktemp`, has nothing to lose.
    fn to_add_to(path: &Path) -> Result<Self> {
        ensure!(fs::metadata(path).map_or(true, |about| about.is_file()), "it is not a plain file");
        match read(path)? {
            Some(text) if !text.trim().is_empty() => Self::parse(&text),
            _ => Ok(Self::EMPTY),
        }
    }

    fn to_text(&self) -> Result<String> {
        Ok(serde_json::to_string_pretty(self)? + "\n")
    }

    fn parse(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        ensure!(!text.trim().is_empty(), "it is empty");
        ensure!(
            !text.lines().any(|line| line.starts_with("<<<<<<<")),
            "it has the marks of a merge conflict"
        );
        let Versioned { bareperf_baseline } =
            serde_json::from_str(text).context("it is damaged, or no baseline")?;
        match bareperf_baseline {
            Some(VERSION) => {}
            Some(newer @ VERSION..) => {
                bail!(
                    "it has format version {newer}, and this bareperf reads only version {VERSION}; use a newer one"
                )
            }
            _ => bail!("it is no baseline, since it has no version under `bareperf_baseline`"),
        }
        let baseline: Self = serde_json::from_str(text).context("it is damaged")?;
        let mut names = BTreeSet::new();
        for Entry { package, target, name, figures, .. } in &baseline.entries {
            ensure!(
                names.insert((package, target, name)),
                "it is damaged: {name:?} is there twice"
            );
            let mut events = BTreeSet::new();
            for figure @ Figure { event, .. } in figures {
                ensure!(
                    events.insert(event.to_lowercase()),
                    "it is damaged: {name:?} has {event:?} twice"
                );
                ensure!(
                    figure.is_sound(),
                    "the value of {event:?} for {name:?} is negative, or not between its low and high; to accept a change, delete the file and save it again"
                );
            }
        }
        Ok(baseline)
    }
}

/// A baseline as it would be saved again.
pub fn resaved(text: &str) -> Result<String> {
    Baseline::parse(text)?.to_text()
}

fn cannot_save(path: &Path, why: &anyhow::Error) -> String {
    format!(
        "cannot save the baseline {}, which is left as it is: {why:#}",
        absolute(path).display()
    )
}

/// Cargo runs a benchmark in its package's directory, which a message must not leave the user to guess.
fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.into())
}

/// The directory and the path of the file itself, past any link.
fn destination(path: &Path) -> Result<(PathBuf, PathBuf)> {
    let path = fs::canonicalize(path).unwrap_or_else(|_| absolute(path));
    Ok((path.parent().context("it is not a plain file")?.into(), path))
}

/// `None` if there is no such file.
fn read(path: &Path) -> Result<Option<String>> {
    let file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        opened => opened?,
    };
    let mut bytes = Vec::new();
    file.take(MOST_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MOST_BYTES, "it is larger than {} MiB", MOST_BYTES >> 20);
    Ok(Some(String::from_utf8(bytes).context("it is not UTF-8 text")?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::Method;

    const VERSION_1: &str = include_str!("../../tests/baseline-1.json");

    #[test]
    fn version_1_is_read_whole_and_written_back_the_same() {
        let baseline = Baseline::parse(VERSION_1).unwrap();
        let [command, sort] = &baseline.entries[..] else { panic!("{baseline:?}") };
        assert_eq!(
            (command.target.as_deref(), sort.target.as_deref(), &*sort.name),
            (None, Some("sorting"), "sort/100")
        );
        assert_eq!((sort.figures[1].method, sort.figures[1].value), (Method::SingleStep, 6412.0));
        assert_eq!(serde_json::to_string_pretty(&baseline).unwrap() + "\n", VERSION_1);
    }

    #[test]
    fn the_way_that_it_was_saved_changes_nothing() {
        let compact = serde_json::from_str::<serde_json::Value>(VERSION_1).unwrap().to_string();
        for text in [
            VERSION_1.replace('\n', "\r\n"),
            VERSION_1.replace('\n', "\r"),
            VERSION_1.replace("  ", "\t").replace(".0,", ","),
            format!("\u{feff}\n\n{VERSION_1}\n\n"),
            compact,
        ] {
            assert_eq!(Baseline::parse(&text).unwrap(), Baseline::parse(VERSION_1).unwrap());
        }
    }

    #[test]
    fn a_damaged_or_newer_file_is_named_as_such_and_left_alone() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("baseline.json");
        let utf16 = Vec::from_iter(
            format!("\u{feff}{VERSION_1}").encode_utf16().flat_map(u16::to_le_bytes),
        );
        for (bytes, cause) in [
            (
                VERSION_1.replace("baseline\": 1", "baseline\": 2, \"more\": 0").into_bytes(),
                "format version 2",
            ),
            (VERSION_1[..300].into(), "EOF while parsing"),
            (VERSION_1.replace("\"low\"", "\"lwo\"").into(), "unknown field `lwo`"),
            (
                VERSION_1.replace("\"value\": 6412.0", "\"value\": 1").into(),
                "not between its low and high",
            ),
            (VERSION_1.replace("peak-memory", "TIME").into(), "twice"),
            (format!("<<<<<<< HEAD\n{VERSION_1}").into(), "merge conflict"),
            (b"{\"name\": \"a package\"}".into(), "no baseline"),
            (utf16, "not UTF-8"),
        ] {
            fs::write(&path, &bytes).unwrap();
            for error in [Baseline::load(&path).err(), Baseline::update(&path, Vec::clear).err()] {
                let message = error.unwrap().to_string();
                assert!(message.contains(cause) && message.contains("baseline.json"), "{message}");
            }
            assert_eq!(fs::read(&path).unwrap(), bytes);
        }
        assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
    }

    #[test]
    fn saves_at_the_same_time_lose_nothing_and_keep_a_link() {
        let directory = tempfile::tempdir().unwrap();
        let [file, link] = ["file", "link"].map(|name| directory.path().join(name));
        fs::write(&file, "").unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        let sample = Baseline::parse(VERSION_1).unwrap().entries.remove(0);
        std::thread::scope(|scope| {
            for number in 0..8 {
                let entry = Entry { name: number.to_string(), ..sample.clone() };
                scope.spawn(|| Baseline::update(&link, |entries| entries.push(entry)).unwrap());
            }
        });
        assert_eq!(Baseline::load(&file).unwrap().entries.len(), 8);
        assert!(link.is_symlink());
    }
}
