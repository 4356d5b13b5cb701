//! CPUs, mounts, settings, and what the process holds open.

#![allow(unsafe_code, reason = "system calls")]

use std::ffi::{CStr, CString};
use std::fs;
use std::path::{Path, PathBuf};
use std::ptr::null;
use std::time::Duration;

use super::{Child, check, in_child};
use crate::Need;

/// The CPUs that the calling thread may run on.
pub fn allowed_cpus() -> Vec<u32> {
    // SAFETY: an empty set is all zeros, and the kernel fills it within its size.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        check(libc::sched_getaffinity(0, size_of_val(&set), &mut set));
        (0..libc::CPU_SETSIZE as u32).filter(|cpu| libc::CPU_ISSET(*cpu as usize, &set)).collect()
    }
}

/// Moves the calling thread to one CPU, and keeps it there.
pub fn pin_to_cpu(cpu: u32) {
    pin(0, cpu);
}

/// Starts a child that moves this process from CPU to CPU, at uneven moments. Needs root.
pub fn move_about(moves: usize) -> Child {
    let cpus = allowed_cpus();
    let moved = std::process::id().cast_signed();
    Child::fork(|| {
        let first_in_line = libc::sched_param { sched_priority: 1 };
        // SAFETY: the kernel only reads the parameter.
        check(unsafe { libc::sched_setscheduler(0, libc::SCHED_FIFO, &first_in_line) });
        for (round, cpu) in cpus.iter().cycle().take(moves).enumerate() {
            pin(moved, *cpu);
            std::thread::sleep(Duration::from_nanos(20_000 + round as u64 * 37 % 1000));
        }
    })
}

fn pin(thread: libc::pid_t, cpu: u32) {
    // SAFETY: an empty set is all zeros, and the kernel reads it within its size.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::CPU_SET(cpu as usize, &mut set);
        check(libc::sched_setaffinity(thread, size_of_val(&set), &set));
    }
}

/// The CPU that the calling thread is on.
pub fn current_cpu() -> u32 {
    // SAFETY: the call has no arguments.
    unsafe { libc::sched_getcpu() }.cast_unsigned()
}

/// The sysfs directories of the cores' PMUs.
pub fn core_pmus() -> Vec<PathBuf> {
    let pmus =
        fs::read_dir("/sys/bus/event_source/devices").unwrap().map(|entry| entry.unwrap().path());
    pmus.filter(|pmu| pmu.ends_with("cpu") || pmu.join("cpus").exists()).collect()
}

/// The open descriptors, in rising order.
pub fn open_fds() -> Vec<i32> {
    let names = fs::read_dir("/proc/self/fd").unwrap().map(|entry| entry.unwrap().file_name());
    let listed: Vec<i32> = names.map(|name| name.to_str().unwrap().parse().unwrap()).collect();
    // The listing's own descriptor is closed by now.
    listed.into_iter().filter(|fd| Path::new(&format!("/proc/self/fd/{fd}")).is_symlink()).collect()
}

/// The start, end and name of each mapping, but for the heap and the stack, which grow.
pub fn mappings() -> Vec<(usize, usize, String)> {
    let parse = |line: &str| {
        let (start, end) = line.split_once(' ').unwrap().0.split_once('-').unwrap();
        let address = |hex: &str| usize::from_str_radix(hex, 16).unwrap();
        (
            address(start),
            address(end),
            line.split_whitespace().nth(5).unwrap_or_default().to_owned(),
        )
    };
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    maps.lines().map(parse).filter(|(_, _, name)| name != "[heap]" && name != "[stack]").collect()
}

/// Where in its file a mapped address lies.
pub fn file_offset(address: usize) -> usize {
    let (start, ..) =
        mappings().into_iter().find(|(start, end, _)| (*start..*end).contains(&address)).unwrap();
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let line = maps.lines().find(|line| line.starts_with(&format!("{start:08x}-"))).unwrap();
    address - start + usize::from_str_radix(line.split(' ').nth(2).unwrap(), 16).unwrap()
}

/// Mounts a file system that only this process sees. Needs root.
pub fn mount_privately(kind: &CStr, target: &str) {
    mount_with_options(kind, target, c"");
}

/// Mounts a disk of this many bytes that only this process sees. Needs root.
pub fn mount_small_disk(target: &str, bytes: usize) {
    mount_with_options(c"tmpfs", target, &CString::new(format!("size={bytes}")).unwrap());
}

fn mount_with_options(kind: &CStr, target: &str, options: &CStr) {
    let target = CString::new(target).unwrap();
    // SAFETY: every pointer is a C string or null.
    unsafe {
        check(libc::unshare(libc::CLONE_NEWNS));
        check(libc::mount(null(), c"/".as_ptr(), null(), libc::MS_REC | libc::MS_PRIVATE, null()));
        check(libc::mount(
            kind.as_ptr(),
            target.as_ptr(),
            kind.as_ptr(),
            0,
            options.as_ptr().cast(),
        ));
    }
}

/// Runs `work` as the first process of a pid namespace, with `/proc` as it was. Needs root.
pub fn in_new_pid_namespace(work: impl FnOnce()) {
    in_child(|| {
        // SAFETY: the call touches no memory.
        check(unsafe { libc::unshare(libc::CLONE_NEWPID) });
        in_child(work);
    });
}

/// Makes a directory look empty to this process. Needs root.
pub fn hide_directory(path: &str) {
    mount_privately(c"tmpfs", path);
}

/// The id of `subsystem/name`, from a tracefs that only this process sees. Needs root.
pub fn tracepoint_id(name: &str) -> u64 {
    if !Path::new("/sys/kernel/tracing/events").exists() {
        mount_privately(c"tracefs", "/sys/kernel/tracing");
    }
    fs::read_to_string(format!("/sys/kernel/tracing/events/{name}/id"))
        .unwrap()
        .trim()
        .parse()
        .unwrap()
}

/// A change to a file in `/proc/sys` or `/sys`, undone on drop. Refuses to run outside a guest.
#[derive(Debug)]
#[must_use]
pub struct Setting {
    path: String,
    before: String,
}

impl Setting {
    /// Writes the value.
    pub fn change(path: &str, value: impl ToString) -> Self {
        assert!(is_guest(), "only a guest's settings may change");
        let before = fs::read_to_string(path).unwrap();
        fs::write(path, value.to_string()).unwrap();
        Self { path: path.to_owned(), before }
    }

    /// Writes a sysctl under `kernel.`.
    pub fn kernel(name: &str, value: i32) -> Self {
        Self::change(&format!("/proc/sys/kernel/{name}"), value)
    }
}

impl Drop for Setting {
    fn drop(&mut self) {
        fs::write(&self.path, &self.before).unwrap();
    }
}

/// `kernel.perf_event_paranoid`.
pub fn paranoid_level() -> i32 {
    fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap().trim().parse().unwrap()
}

/// Whether `poll` finds input on a descriptor within a second.
pub fn is_readable(fd: i32) -> bool {
    // SAFETY: the one entry is a valid temporary.
    unsafe { libc::poll(&mut libc::pollfd { fd, events: libc::POLLIN, revents: 0 }, 1, 1000) == 1 }
}

/// A directory with these files, removed on drop.
pub fn temporary_files(files: &[(&str, &str)]) -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }
    directory
}

/// A new cgroup in a guest, which stays until the guest ends.
#[derive(Debug)]
pub struct Cgroup(PathBuf);

impl Cgroup {
    /// Makes it.
    pub fn new(name: &str) -> Self {
        assert!(is_guest(), "only a guest's cgroups may change");
        // With no controller on, the kernel treats the whole hierarchy as one.
        fs::write("/sys/fs/cgroup/cgroup.subtree_control", "+pids").unwrap();
        let path = Path::new("/sys/fs/cgroup").join(name);
        fs::create_dir(&path).unwrap();
        Self(path)
    }

    /// The id that records give it.
    pub fn id(&self) -> u64 {
        std::os::unix::fs::MetadataExt::ino(&fs::metadata(&self.0).unwrap())
    }

    /// Moves this process into it.
    pub fn join(&self) {
        fs::write(self.0.join("cgroup.procs"), "0").unwrap();
    }
}

/// Whether this is one of the emulated guests, where everything is slow.
pub fn is_guest() -> bool {
    Need::promised().is_some()
}
