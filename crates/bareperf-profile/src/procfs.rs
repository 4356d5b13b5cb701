//! What no record tells, such as the threads and mappings from before the recording began.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;
use std::{fs, io};

use bareperf::record::Thread;
use bareperf::{Pid, Tid};
use bareperf_linux::process::{CLOCK_MONOTONIC, clock_time};

use crate::module::{Identity, build_id_in_process};
use crate::processes::Mapping;

/// The time by the samples' clock, which a time namespace does not shift as it does ours.
pub(crate) fn sample_time() -> Duration {
    let offsets = fs::read_to_string("/proc/self/timens_offsets").unwrap_or_default();
    let mut words = offsets.split_whitespace().skip_while(|word| *word != "monotonic").skip(1);
    let [seconds, nanoseconds] =
        [(); 2].map(|()| words.next().and_then(|word| word.parse::<i128>().ok()).unwrap_or(0));
    let now =
        clock_time(CLOCK_MONOTONIC).as_nanos() as i128 - seconds * 1_000_000_000 - nanoseconds;
    Duration::from_nanos(now as u64)
}

pub(crate) fn threads(pid: Pid) -> impl Iterator<Item = (Thread, Vec<u8>)> {
    let entries = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    entries.filter_map(move |entry| {
        let tid = Tid::new(entry.file_name().to_str()?.parse().ok()?);
        let mut name = fs::read(entry.path().join("comm")).ok()?;
        name.pop();
        Some((Thread { pid, tid }, name))
    })
}

/// Its mappings of code.
pub(crate) fn mappings(pid: Pid) -> io::Result<Vec<Mapping>> {
    let mut maps = fs::read(format!("/proc/{pid}/maps"))?;
    if maps.is_empty() {
        // The first thread has exited, and only the others still show the address space.
        let of_thread =
            |(thread, _): (Thread, Vec<u8>)| fs::read(format!("/proc/{}/maps", thread.tid)).ok();
        maps = threads(pid).filter_map(of_thread).find(|maps| !maps.is_empty()).unwrap_or_default();
    }
    let identified = |mut mapping: Mapping| {
        let id = build_id_in_process(pid, &mapping.path, &mapping.identity);
        mapping.identity = id.map_or(mapping.identity, Identity::BuildId);
        mapping
    };
    Ok(maps
        .split(|byte| *byte == b'\n')
        .filter_map(|line| parse(pid, line))
        .map(identified)
        .collect())
}

/// A line is `START-END PERMISSIONS OFFSET DEVICE INODE`, and then spaces and any path.
fn parse(pid: Pid, line: &[u8]) -> Option<Mapping> {
    let mut fields = line.splitn(6, |byte| *byte == b' ');
    let mut text = || str::from_utf8(fields.next()?).ok();
    let hex = |digits: &str| u64::from_str_radix(digits, 16).ok();
    let ((start, end), permissions, offset) = (text()?.split_once('-')?, text()?, text()?);
    let inode = text().and(text())?.parse().ok()?;
    let path = match fields.next().unwrap_or_default().trim_ascii_start() {
        [] => b"//anon",
        path => path,
    };
    permissions.contains('x').then_some(Mapping {
        pid,
        address: hex(start)?,
        len: hex(end)?.checked_sub(hex(start)?)?,
        file_offset: hex(offset)?,
        path: OsStr::from_bytes(path).into(),
        identity: Identity::Inode(inode),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_code_is_kept_and_a_path_may_hold_anything() {
        let parse = |line: &[u8]| parse(Pid::new(1), line);
        let mapping = parse(b"1000-3000 r-xp 0000a000 fe:00 77       /a b\xff ").unwrap();
        assert_eq!((mapping.address, mapping.len, mapping.file_offset), (0x1000, 0x2000, 0xa000));
        assert_eq!(mapping.path.as_os_str().as_bytes(), b"/a b\xff ");
        assert_eq!(parse(b"1000-3000 rwxp 00000000 00:00 0 ").unwrap().path.as_os_str(), "//anon");
        assert_eq!(parse(b"1000-3000 rw-p 00000000 00:00 0 "), None);
    }
}
