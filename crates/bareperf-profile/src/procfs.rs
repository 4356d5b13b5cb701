//! What no record tells, such as the threads and mappings from before the recording began.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use bareperf::record::Thread;
use bareperf::{Pid, Tid};
use bareperf_linux::process::{CLOCK_BOOTTIME, CLOCK_MONOTONIC, clock_time};

/// A clock, by the kernel's number.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ClockId(pub(crate) i32);

/// A line of `/proc/PID/maps`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Region {
    pub(crate) addresses: Range<u64>,
    pub(crate) is_code: bool,
    pub(crate) file_offset: u64,
    pub(crate) inode: u64,
    pub(crate) path: PathBuf,
}

/// The time by the samples' clock, which a time namespace does not shift as it does ours.
pub(crate) fn sample_time(clock: ClockId) -> Duration {
    const CLOCK_MONOTONIC_RAW: i32 = 4;
    let name = match clock.0 {
        CLOCK_MONOTONIC | CLOCK_MONOTONIC_RAW => "monotonic",
        CLOCK_BOOTTIME => "boottime",
        _ => return clock_time(clock.0),
    };
    let offsets = fs::read_to_string("/proc/self/timens_offsets").unwrap_or_default();
    let mut words = offsets.split_whitespace().skip_while(|word| *word != name).skip(1);
    let mut number = || words.next().and_then(|word| word.parse::<i128>().ok()).unwrap_or(0);
    let offset = number() * 1_000_000_000 + number();
    Duration::from_nanos((clock_time(clock.0).as_nanos() as i128 - offset) as u64)
}

pub(crate) fn processes() -> Vec<Pid> {
    numbered_entries("/proc").map(Pid::new).collect()
}

pub(crate) fn threads(pid: Pid) -> impl Iterator<Item = (Thread, Vec<u8>)> {
    numbered_entries(&format!("/proc/{pid}/task")).filter_map(move |tid| {
        let mut name = fs::read(format!("/proc/{pid}/task/{tid}/comm")).ok()?;
        name.pop();
        Some((Thread { pid, tid: Tid::new(tid) }, name))
    })
}

fn numbered_entries(directory: &str) -> impl Iterator<Item = u32> + use<> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// The numbers on one line of a thread's status.
fn status(id: u32, key: &str) -> Vec<u32> {
    let status = fs::read(format!("/proc/{id}/status")).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let line = status.lines().find_map(|line| line.strip_prefix(key)).unwrap_or_default();
    line.split_whitespace().filter_map(|word| word.parse().ok()).collect()
}

/// If the thread is not there, neither is the process that this gives.
pub(crate) fn process_of(thread: Tid) -> Pid {
    Pid::new(status(thread.get(), "Tgid:").first().copied().unwrap_or(thread.get()))
}

/// The id that a process in a container knows itself by.
pub(crate) fn own_id_of(pid: Pid) -> Option<Pid> {
    status(pid.get(), "NStgid:").last().copied().map(Pid::new)
}

/// Those that it runs as, or can.
pub(crate) fn users_of(pid: Pid) -> Vec<u32> {
    status(pid.get(), "Uid:")
}

pub(crate) fn start_of(pid: Pid) -> Option<SystemTime> {
    const TICK_MS: u64 = 10;
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name may hold any character. The start is the 20th field after it.
    let stat = String::from_utf8_lossy(&stat);
    let ticks: u64 = stat.rsplit_once(')')?.1.split_whitespace().nth(19)?.parse().ok()?;
    let age = clock_time(CLOCK_BOOTTIME).saturating_sub(Duration::from_millis(ticks * TICK_MS));
    SystemTime::now().checked_sub(age)
}

/// This needs the right to trace the process.
pub(crate) fn read_memory(pid: Pid, addresses: Range<u64>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; (addresses.end - addresses.start) as usize];
    File::open(format!("/proc/{pid}/mem"))?.read_exact_at(&mut bytes, addresses.start)?;
    Ok(bytes)
}

/// In the order of their addresses.
pub(crate) fn regions(pid: Pid) -> io::Result<Vec<Region>> {
    let mut maps = fs::read(format!("/proc/{pid}/maps"))?;
    if maps.is_empty() {
        // The first thread has exited, and only the others still show the address space.
        let of_thread =
            |(thread, _): (Thread, Vec<u8>)| fs::read(format!("/proc/{}/maps", thread.tid)).ok();
        maps = threads(pid).filter_map(of_thread).find(|maps| !maps.is_empty()).unwrap_or_default();
    }
    Ok(maps.split(|byte| *byte == b'\n').filter_map(parse).collect())
}

/// A line is `START-END PERMISSIONS OFFSET DEVICE INODE`, and then spaces and any path.
fn parse(line: &[u8]) -> Option<Region> {
    let mut fields = line.splitn(6, |byte| *byte == b' ');
    let mut text = || str::from_utf8(fields.next()?).ok();
    let hex = |digits: &str| u64::from_str_radix(digits, 16).ok();
    let (start, end) = text()?.split_once('-')?;
    let is_code = text()?.contains('x');
    let file_offset = hex(text()?)?;
    let inode = text().and(text())?.parse().ok()?;
    let path = match fields.next().unwrap_or_default().trim_ascii_start() {
        [] => b"//anon",
        path => path,
    };
    let path = OsStr::from_bytes(path).into();
    Some(Region { addresses: hex(start)?..hex(end)?, is_code, file_offset, inode, path })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_may_hold_anything() {
        let region = parse(b"1000-3000 r-xp 0000a000 fe:00 77       /a b\xff ").unwrap();
        assert_eq!((region.addresses, region.file_offset), (0x1000..0x3000, 0xa000));
        assert_eq!(region.path.as_os_str().as_bytes(), b"/a b\xff ");
        assert_eq!(parse(b"1000-3000 rwxp 00000000 00:00 0 ").unwrap().path.as_os_str(), "//anon");
        assert!(region.is_code && !parse(b"1000-3000 rw-p 00000000 00:00 0 ").unwrap().is_code);
    }
}
