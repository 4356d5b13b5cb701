//! apt with private state, which downloads and unpacks but never installs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use parking_lot::ReentrantMutex;

use crate::shell::{Run, cache};

#[derive(Debug)]
pub struct Apt {
    config: PathBuf,
}

impl Apt {
    /// With this machine's sources, and aware of what it has installed.
    pub fn of_this_machine() -> Result<Self> {
        Self::new("machine", "")
    }

    /// With its own lists under `name`, and any further `settings`.
    pub fn new(name: &str, settings: &str) -> Result<Self> {
        let state = cache(&format!("apt/{name}"))?;
        fs::create_dir_all(state.join("lists/partial"))?;
        fs::create_dir_all(state.join("archives/partial"))?;
        let config = state.join("apt.conf");
        let state_path = state.display();
        let text = format!(
            "Dir::State::Lists \"{state_path}/lists\";\nDir::Cache \"{state_path}\";\nDebug::NoLocking \"true\";\n\
             Acquire::Languages \"none\";\nAcquire::Retries \"3\";\nAPT::Install-Recommends \"false\";\n\
             #clear APT::Update::Pre-Invoke;\n#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n{settings}"
        );
        fs::write(&config, text)?;
        let apt = Self { config };
        // One broken third-party source must not stop the rest. A missing package fails later.
        if let Err(error) = apt.get().arg("update").read() {
            eprintln!("warning: {error:#}");
        }
        Ok(apt)
    }

    fn tool(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env("LC_ALL", "C").arg("--config-file").arg(&self.config);
        command
    }

    pub fn get(&self) -> Command {
        self.tool("apt-get")
    }

    /// The packages that installing these would add.
    pub fn with_dependencies(&self, packages: &[&str]) -> Result<Vec<String>> {
        let plan = self.get().args(["--simulate", "install"]).args(packages).read()?;
        Ok(plan
            .lines()
            .filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next())
            .map(String::from)
            .collect())
    }

    /// The package that a meta-package now stands for.
    pub fn behind(&self, meta_package: &str) -> Result<String> {
        let dependencies = self.tool("apt-cache").args(["depends", meta_package]).read()?;
        let first = dependencies.lines().find_map(|line| line.trim().strip_prefix("Depends: "));
        first
            .map(String::from)
            .with_context(|| format!("{meta_package} is not in the package lists"))
    }

    pub fn unpack(&self, packages: &[impl AsRef<str>], into: &Path) -> Result<()> {
        let downloads = tempfile::tempdir_in(cache("apt")?)?;
        self.get()
            .arg("download")
            .args(packages.iter().map(AsRef::as_ref))
            .current_dir(&downloads)
            .read()?;
        for package in fs::read_dir(&downloads)? {
            Command::new("dpkg-deb").arg("--extract").arg(package?.path()).arg(into).read()?;
        }
        Ok(())
    }

    /// Unpacks a package's upstream source, without Debian's patches.
    pub fn unpack_source(&self, package: &str, into: &Path) -> Result<()> {
        let downloads = tempfile::tempdir_in(cache("apt")?)?;
        self.get().args(["source", "--download-only", package]).current_dir(&downloads).read()?;
        let archive = fs::read_dir(&downloads)?
            .filter_map(Result::ok)
            .find(|file| file.file_name().to_string_lossy().contains(".orig.tar."))
            .with_context(|| format!("{package} has no upstream archive"))?;
        fs::create_dir_all(into)?;
        let mut tar = Command::new("tar");
        tar.args(["--strip-components=1", "-xf"]).arg(archive.path()).current_dir(into);
        tar.read().map(drop)
    }
}

/// The cached directory `name`, filled on first use. It appears only once it is complete.
pub fn fetched(name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    // apt's private state serves one thread at a time. A fetch may need another, on its own thread.
    static FETCHING: ReentrantMutex<()> = ReentrantMutex::new(());
    let _turn = FETCHING.lock();
    let parent = cache("unpacked")?;
    let directory = parent.join(name);
    if !directory.exists() {
        eprintln!("fetching {name}");
        let partial = tempfile::tempdir_in(&parent)?;
        fill(partial.path())?;
        fs::rename(partial.keep(), &directory)?;
    }
    Ok(directory)
}
