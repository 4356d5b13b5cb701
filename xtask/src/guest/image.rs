//! A guest's initramfs, and the plan that its init carries out.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cpio::NewcBuilder;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum User {
    Root = 0,
    Nobody = 65534,
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    steps: Vec<Vec<String>>,
    /// Each path in the guest, with the host's file.
    files: BTreeMap<PathBuf, PathBuf>,
}

impl Plan {
    pub fn write(&mut self, path: &str, text: &str) {
        self.steps.push(["write", path, text].map(String::from).into());
    }

    pub fn env(&mut self, name: &str, value: &str) {
        self.steps.push(["env", name, value].map(String::from).into());
    }

    /// Copies a file to a relative path in the guest.
    pub fn copy(&mut self, from: &Path, to: impl Into<PathBuf>) {
        self.files.insert(to.into(), from.into());
    }

    pub fn run(&mut self, label: &str, user: User, program: &Path, arguments: &[String]) {
        let inside = Path::new("bin").join(program.file_name().unwrap_or_default());
        let fields = [
            "run".into(),
            label.into(),
            (user as u32).to_string(),
            format!("/{}", inside.display()),
        ];
        self.steps.push([&fields, arguments].concat());
        self.copy(program, inside);
    }

    pub(super) fn labels(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().filter(|step| step[0] == "run").map(|step| step[1].as_str())
    }

    pub(super) fn after(mut self, earlier: Self) -> Self {
        self.steps.splice(..0, earlier.steps);
        self.files.extend(earlier.files);
        self
    }

    pub(super) fn write_image(&self, path: &Path) -> Result<()> {
        const DIRECTORY: u32 = 0o040_755;
        const EXECUTABLE: u32 = 0o100_755;
        let has_separator = self.steps.iter().flatten().any(|field| field.contains(['\t', '\n']));
        ensure!(!has_separator, "an argument for a guest cannot hold a tab or a newline");
        let mut image = BufWriter::new(File::create(path)?);
        let mut add = |name: &Path, mode: u32, content: &[u8]| -> Result<()> {
            let mut entry = NewcBuilder::new(&name.to_string_lossy())
                .mode(mode)
                .write(&mut image, content.len().try_into()?);
            entry.write_all(content)?;
            Ok(entry.finish().map(drop)?)
        };
        let directories: BTreeSet<&Path> =
            self.files.keys().flat_map(|file| file.ancestors().skip(1)).collect();
        for directory in directories.into_iter().skip(1) {
            add(directory, DIRECTORY, &[])?;
        }
        for (inside, source) in &self.files {
            add(
                inside,
                EXECUTABLE,
                &fs::read(source).with_context(|| format!("reading {}", source.display()))?,
            )?;
        }
        let plan: String = self.steps.iter().map(|step| step.join("\t") + "\n").collect();
        add(Path::new("plan"), EXECUTABLE, plan.as_bytes())?;
        Ok(cpio::newc::trailer(image)?.flush()?)
    }
}
