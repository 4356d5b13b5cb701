//! The file that `BAREPERF_REPORT` names, which is written at exit.

use core::ffi::CStr;
use core::fmt::{self, Display, Write};
use core::sync::atomic::Ordering::Relaxed;

use bareperf::{FdRef, Pid};
use bareperf_linux::process::{current_pid, working_directory};
use bareperf_linux::signals::without_fatal_writes;
use bareperf_linux::{Errno, Fd, ProcessToken, Signals, on_spare_stack};

use crate::environment::{REPORT, complain};
use crate::registry::KEPT;
use crate::report::Buffered;
use crate::setup::SHARED;
use crate::store::Link;
use crate::{Format, ProbeError, Report, host};

/// The kernel's limit, with the NUL.
const MAX_PATH: usize = 4096;

type Path = heapless::Vec<u8, MAX_PATH>;

static CHOSEN: Link<ReportFile> = Link::new();

pub(crate) struct ReportFile {
    /// The working directory at set-up, which the host may leave. Empty for an absolute path.
    directory: Path,
    pattern: Path,
    pub(crate) format: Format,
    /// With no `%p` in the name, a forked child would overwrite its parent's report. So this one alone writes.
    only_writer: Option<ProcessToken>,
}

enum BadName {
    TooLong,
    UnknownEscape,
    NoDirectory(Errno),
}

impl ReportFile {
    /// `None` if the name is empty, or bad.
    pub(crate) fn named(pattern: &[u8]) -> Option<Self> {
        if pattern.is_empty() {
            return None;
        }
        Self::new(pattern)
            .inspect_err(|why| complain(REPORT, format_args!("is ignored: {why}")))
            .ok()
    }

    fn new(pattern: &[u8]) -> Result<Self, BadName> {
        let mut directory = Path::new();
        if !pattern.starts_with(b"/") {
            let mut buffer = [0; MAX_PATH];
            append(&mut directory, working_directory(&mut buffer).map_err(BadName::NoDirectory)?)?;
            append(&mut directory, b"/")?;
        }
        let mut file =
            Self { directory, pattern: Path::new(), format: Format::Table, only_writer: None };
        append(&mut file.pattern, pattern)?;
        file.format = format_of(file.path(0)?.strip_suffix(&[0]).unwrap_or_default());
        if file.path(u32::MAX)? == file.path(0)? {
            file.only_writer = ProcessToken::new().ok();
        }
        Ok(file)
    }

    /// It ends in a NUL.
    fn path(&self, pid: u32) -> Result<Path, BadName> {
        let mut path = Path::new();
        append(&mut path, &self.directory)?;
        let mut bytes = self.pattern.iter();
        while let Some(byte) = bytes.next() {
            match (byte, (*byte == b'%').then(|| bytes.next())) {
                (_, None | Some(Some(b'%'))) => append(&mut path, &[*byte])?,
                (_, Some(Some(b'p'))) => write!(path, "{pid}").map_err(|_| BadName::TooLong)?,
                _ => return Err(BadName::UnknownEscape),
            }
        }
        append(&mut path, &[0])?;
        Ok(path)
    }

    /// The path that a process with this id would write to, with its NUL, or what is wrong with the name.
    pub(crate) fn resolve(
        pattern: &[u8],
        pid: Pid,
    ) -> Result<(Path, Format), impl Display + use<>> {
        Self::new(pattern).and_then(|file| Ok((file.path(pid.get())?, file.format)))
    }

    pub(crate) fn write_at_exit(self) {
        match KEPT.keep(self) {
            Some(file) => CHOSEN.set(file),
            None => complain(REPORT, format_args!("is ignored: {}", ProbeError::NoMemory)),
        }
        host::AT_EXIT.set(|| {
            let Some((file, shared)) = CHOSEN.get().zip(SHARED.get()) else { return };
            if file.only_writer.is_some_and(|writer| writer.is_forked())
                || shared.store.seats.is_borrowed()
                || shared.findings.has_reported.swap(1, Relaxed) != 0
            {
                return;
            }
            // A thread with a small stack may be the one that calls `exit`.
            if on_spare_stack(Signals::Arrive, || file.write()).is_err() {
                complain(REPORT, format_args!("was not written: {}", ProbeError::NoMemory));
            }
        });
    }

    fn write(&self) {
        let path = self.path(current_pid().get()).unwrap_or_default();
        let path = CStr::from_bytes_until_nul(&path).unwrap_or_default();
        let fail = |why: &dyn Display| {
            complain(REPORT, format_args!("was not written to {path:?}: {why}"))
        };
        let report = match Report::take() {
            Ok(report) => report,
            Err(why) => return fail(&why),
        };
        let write_to = |fd: i32| {
            let text = report.display(self.format);
            without_fatal_writes(|| Buffered::write_all(fd, |out| write!(out, "{text}")))
        };
        // Opened anew, a file that holds the host's own output would be overwritten.
        let written = match self.pattern.as_slice() {
            b"/dev/stdout" | b"/dev/fd/1" | b"/proc/self/fd/1" => {
                write_to(FdRef::STDOUT.as_raw_fd())
            }
            b"/dev/stderr" | b"/dev/fd/2" | b"/proc/self/fd/2" => {
                write_to(FdRef::STDERR.as_raw_fd())
            }
            _ => Fd::create(path).and_then(|file| write_to(file.raw())),
        };
        if let Err(why) = written {
            fail(&why);
        }
    }
}

fn append(path: &mut Path, bytes: &[u8]) -> Result<(), BadName> {
    path.extend_from_slice(bytes).map_err(|_| BadName::TooLong)
}

fn format_of(name: &[u8]) -> Format {
    const ENDINGS: [(&[u8], Format); 5] = [
        (b"/trace.json", Format::Trace),
        (b".trace.json", Format::Trace),
        (b".json", Format::Json),
        (b".csv", Format::Csv),
        (b".prom", Format::Prometheus),
    ];
    let ends_with = |ending: &[u8]| {
        let end = name.len().checked_sub(ending.len()).and_then(|start| name.get(start..));
        end.is_some_and(|end| end.eq_ignore_ascii_case(ending))
    };
    ENDINGS
        .into_iter()
        .find(|(ending, _)| ends_with(ending))
        .map_or(Format::Table, |(_, format)| format)
}

impl Display for BadName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLong => write!(f, "the path has more than {} bytes", MAX_PATH - 1),
            Self::UnknownEscape => {
                f.write_str("after % write p for the process's id, or % for a percent sign")
            }
            Self::NoDirectory(errno) => write!(f, "the working directory cannot be found: {errno}"),
        }
    }
}
