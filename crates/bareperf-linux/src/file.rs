//! Small files and directories, read with no heap.

use core::ffi::CStr;

use crate::{Errno, Fd, MappedVec};

/// The most bytes in a path.
pub const MAX_PATH: usize = 1024;

/// Opens `base` followed by `components`.
pub fn open(base: &str, components: &[&str]) -> Result<Fd, Errno> {
    let mut path = [0; MAX_PATH + 1];
    let mut free = path.iter_mut().take(MAX_PATH);
    let mut append = |text: &str| {
        text.bytes().try_for_each(|byte| match (free.next(), byte) {
            (None, _) => Err(Errno::ENAMETOOLONG),
            (_, 0) => Err(Errno::ENOENT),
            (Some(slot), _) => {
                *slot = byte;
                Ok(())
            }
        })
    };
    append(base)?;
    for component in components {
        append("/")?;
        append(component)?;
    }
    Fd::open(CStr::from_bytes_until_nul(&path).map_err(|_| Errno::ENAMETOOLONG)?)
}

/// Reads a whole file. One that does not fit gives `EFBIG`.
pub fn read<'b>(base: &str, components: &[&str], buffer: &'b mut [u8]) -> Result<&'b [u8], Errno> {
    let file = open(base, components)?;
    let mut len = 0;
    loop {
        let read = match buffer.get_mut(len..) {
            Some(free @ [_, ..]) => file.read(free)?,
            _ => file.read(&mut [0])?,
        };
        len += read;
        if read == 0 || len > buffer.len() {
            return buffer.get(..len).ok_or(Errno::EFBIG);
        }
    }
}

/// Reads a whole file of any size.
pub fn read_all(path: &str) -> Result<MappedVec<u8>, Errno> {
    let file = open(path, &[])?;
    let mut bytes = MappedVec::new();
    let mut buffer = [0; 1024];
    while let len @ 1.. = file.read(&mut buffer)? {
        bytes.extend(buffer.iter().take(len).copied())?;
    }
    Ok(bytes)
}

/// Calls `visit` with the start of each line, up to 160 bytes.
pub fn lines(base: &str, components: &[&str], visit: &mut dyn FnMut(&[u8])) -> Result<(), Errno> {
    let file = open(base, components)?;
    let mut line = heapless::Vec::<u8, 160>::new();
    let mut buffer = [0; 512];
    while let len @ 1.. = file.read(&mut buffer)? {
        for byte in buffer.iter().take(len) {
            if *byte == b'\n' {
                visit(&line);
                line.clear();
            } else {
                let _ = line.push(*byte);
            }
        }
    }
    Ok(())
}

/// Whether `/proc` belongs to another pid namespace, so that its numbers mean other processes.
pub fn proc_is_foreign() -> Result<bool, Errno> {
    // That line has a process's id in each namespace, from that of `/proc` down to its own.
    let mut has_several_ids = false;
    let read = lines("/proc/self/status", &[], &mut |line| {
        if let Some(ids) = line.strip_prefix(b"NSpid:\t") {
            has_several_ids = ids.contains(&b'\t');
        }
    });
    match read {
        Ok(()) => Ok(has_several_ids),
        // A mounted `/proc` with no entry for us is that of a namespace which we are not in.
        Err(Errno::ENOENT) => Ok(open("/proc/1", &[]).is_ok()),
        Err(errno) => Err(errno),
    }
}

/// The value of a sysctl under `kernel.`, if it can be read.
#[must_use]
pub fn kernel_setting(name: &str) -> Option<i32> {
    let mut buffer = [0; 16];
    let text = read("/proc/sys/kernel", &[name], &mut buffer).ok()?.trim_ascii();
    let (sign, digits) = text.strip_prefix(b"-").map_or((1, text), |digits| (-1, digits));
    digits.iter().try_fold(0i32, |value, digit| {
        value.checked_mul(10)?.checked_add(sign * char::from(*digit).to_digit(10)?.cast_signed())
    })
}

/// Calls `visit` with each name in a directory, but for `.`, `..` and names that are not UTF-8.
pub fn list(base: &str, components: &[&str], visit: &mut dyn FnMut(&str)) -> Result<(), Errno> {
    // An entry is an inode (8 bytes), an offset (8), its own length (2), a type (1) and the name.
    const LENGTH_AT: usize = 16;
    const NAME_AT: usize = 19;
    let directory = open(base, components)?;
    let mut buffer = [0; 1024];
    loop {
        let len = directory.read_entries(&mut buffer)?;
        let Some(mut entries @ [_, ..]) = buffer.get(..len) else { return Ok(()) };
        while let Some(&length) = entries.get(LENGTH_AT..).and_then(<[u8]>::first_chunk) {
            let (entry, rest) =
                entries.split_at_checked(u16::from_ne_bytes(length).into()).ok_or(Errno::EINVAL)?;
            let name = entry.get(NAME_AT..).and_then(|name| name.split(|&byte| byte == 0).next());
            match str::from_utf8(name.ok_or(Errno::EINVAL)?) {
                Ok("." | "..") | Err(_) => {}
                Ok(name) => visit(name),
            }
            entries = rest;
        }
    }
}
