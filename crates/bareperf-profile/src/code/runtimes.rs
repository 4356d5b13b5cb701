//! Processes that generate code, and the files in which they name it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::ops::RangeInclusive;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use bareperf::{Pid, current_pid};

use super::Mapping;
use super::perf_map::{self, NamedCode};
use crate::elf::{Root, open_regular};
use crate::procfs;

/// How often to look for a map that is not there yet.
const RETRY: Duration = Duration::from_millis(100);
/// Files' times are coarse, and so is a process's start.
const CLOCK_SLACK: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RuntimeId(u32);

#[derive(Debug)]
pub(crate) struct Runtime {
    /// The name of its first thread.
    pub(crate) program: String,
    /// As the process knows it.
    map_path: PathBuf,
    /// Its /tmp, if that is not ours.
    private_directory: Option<Root>,
    users: Vec<u32>,
    started: SystemTime,
    map: Option<File>,
    next_look: Duration,
    pub(crate) dump: Option<File>,
    /// Once the program has ended, what its map said, so that no file need stay open for it.
    last_words: Option<Result<Vec<NamedCode>, &'static str>>,
    /// When each address was first and last sampled.
    pub(crate) sampled: HashMap<u64, RangeInclusive<Duration>>,
}

#[derive(Debug)]
pub(crate) struct Runtimes {
    list: Vec<Runtime>,
    recording_began: SystemTime,
}

impl Default for Runtimes {
    fn default() -> Self {
        Self { list: Vec::new(), recording_began: SystemTime::now() }
    }
}

impl Runtimes {
    pub(super) fn add(&mut self, pid: Pid, program: &str, root: &Root) -> RuntimeId {
        let own_id = procfs::own_id_of(pid).unwrap_or(pid);
        let is_private = !root.is_ours();
        self.list.push(Runtime {
            program: program.into(),
            map_path: format!("/tmp/perf-{own_id}.map").into(),
            private_directory: is_private
                .then(|| root.inside(Path::new("/tmp")).unwrap_or_else(|| root.clone())),
            users: [vec![0], procfs::users_of(pid), procfs::users_of(current_pid())].concat(),
            started: procfs::start_of(pid).unwrap_or(self.recording_began),
            map: None,
            next_look: Duration::ZERO,
            dump: None,
            last_words: None,
            sampled: HashMap::new(),
        });
        RuntimeId(self.list.len() as u32 - 1)
    }

    pub(crate) fn get(&self, id: RuntimeId) -> &Runtime {
        &self.list[id.0 as usize]
    }

    pub(super) fn note_sample(&mut self, id: RuntimeId, address: u64, time: Duration) {
        let runtime = &mut self.list[id.0 as usize];
        let times = runtime.sampled.entry(address).or_insert(time..=time);
        *times = *times.start()..=time;
        // A runtime may delete its map when it ends.
        if runtime.map.is_none() && time >= runtime.next_look {
            runtime.map = runtime.open_map().ok();
            runtime.next_look = time + RETRY;
        }
    }

    pub(super) fn note_dump(&mut self, id: RuntimeId, mapping: &Mapping, root: &Root) {
        let mut candidates = root.candidates(&mapping.path).into_iter();
        self.list[id.0 as usize].dump = candidates.find_map(|path| open_regular(&path).ok());
    }

    pub(super) fn note_exit(&mut self, id: RuntimeId) {
        let runtime = &mut self.list[id.0 as usize];
        runtime.end(runtime.read_map());
    }

    pub(super) fn note_exec(&mut self, id: RuntimeId) {
        self.list[id.0 as usize].end(Err("belongs to the program that the process ran next"));
    }
}

/// A runtime maps its jitdump file as code, only to show a profiler where it is.
pub(super) fn is_dump(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    name.starts_with("jit-") && name.ends_with(".dump")
}

impl Runtime {
    /// The functions in its map that have samples, or what is wrong with the map.
    pub(crate) fn read_map(&self) -> Result<Vec<NamedCode>, &'static str> {
        let mut sampled = Vec::from_iter(self.sampled.keys().copied());
        sampled.sort_unstable();
        let functions = match (&self.last_words, &self.map) {
            (Some(last_words), _) => return last_words.clone(),
            (None, Some(file)) => perf_map::read(file, &sampled),
            (None, None) => perf_map::read(self.open_map()?, &sampled),
        };
        functions.map_err(|_| "cannot be read")
    }

    fn end(&mut self, last_words: Result<Vec<NamedCode>, &'static str>) {
        self.last_words = Some(last_words);
        self.map = None;
        self.private_directory = None;
        if self.sampled.is_empty() {
            self.dump = None;
        }
    }

    /// Anyone can make a file in /tmp, and ids are used again.
    fn open_map(&self) -> Result<File, &'static str> {
        let path = match (&self.private_directory, self.map_path.file_name()) {
            (Some(directory), Some(name)) => directory.join(Path::new(name)),
            _ => self.map_path.clone(),
        };
        let file = fs::symlink_metadata(&path).map_err(|_| "does not exist")?;
        if !self.users.contains(&file.uid()) {
            Err("belongs to another user")
        } else if file.modified().is_ok_and(|time| time + CLOCK_SLACK < self.started) {
            Err("is older than the process")
        } else {
            open_regular(&path).map_err(|_| "cannot be read")
        }
    }
}
