//! Running other programs.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

/// A directory under `target/rig`, where downloads, images and logs are kept.
pub fn cache(name: &str) -> Result<PathBuf> {
    let directory = workspace().join("target/rig").join(name);
    std::fs::create_dir_all(&directory)
        .with_context(|| format!("creating {}", directory.display()))?;
    Ok(directory)
}

pub fn find_on_path(program: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|directory| directory.join(program))
        .find(|path| path.is_file())
}

/// What a program printed on both streams, and whether it succeeded in time.
#[derive(Clone, Debug, Default)]
pub struct Transcript {
    pub text: String,
    pub success: bool,
}

pub trait Run {
    /// Its standard output. A failure carries its standard error.
    fn read(&mut self) -> Result<String>;

    /// Runs it until it ends, or kills it after `limit`.
    fn transcript(&mut self, limit: Duration) -> Result<Transcript>;
}

impl Run for Command {
    fn read(&mut self) -> Result<String> {
        let program = self.get_program().display().to_string();
        let output =
            self.stdin(Stdio::null()).output().with_context(|| format!("running {program}"))?;
        ensure!(
            output.status.success(),
            "{program} failed, with {}:\n{}",
            output.status,
            String::from_utf8_lossy(&output.stderr).trim_end()
        );
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    fn transcript(&mut self, limit: Duration) -> Result<Transcript> {
        let deadline = Instant::now() + limit;
        let (reader, writer) = std::io::pipe()?;
        let child = self.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).spawn();
        let mut child =
            child.with_context(|| format!("running {}", self.get_program().display()))?;
        // The command holds the pipe open until it lets go of its ends.
        self.stdout(Stdio::null()).stderr(Stdio::null());
        let (send, lines) = mpsc::channel();
        std::thread::spawn(move || {
            BufReader::new(reader)
                .split(b'\n')
                .map_while(Result::ok)
                .try_for_each(|line| send.send(line))
        });
        let mut text = String::new();
        loop {
            match lines.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(line) => text.extend([String::from_utf8_lossy(&line).trim_end(), "\n"]),
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => {
                    child.kill()?;
                    text.push_str(&format!("hung: killed after {} s\n", limit.as_secs()));
                    break;
                }
            }
        }
        Ok(Transcript { text, success: child.wait()?.success() })
    }
}
