//! The emulated kernel's system calls.

#![allow(unsafe_code, reason = "serves system calls from their raw arguments")]

use std::ffi::{CStr, CString};
use std::path::Path;
use std::sync::OnceLock;

use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter};
use perf_event_open_sys::bindings as sys;

use super::model::{Cores, Machine};
use crate::os;

/// Emulated events are memory files with descriptors from here on.
const FIRST_FD: u32 = 5000;

/// As the unused sixth argument, this lets a call through the filter.
const PASS: u32 = 0x5041_5353;

const SYSFS: &str = "/sys/bus/event_source/devices";
static FAKE_SYSFS: OnceLock<String> = OnceLock::new();

pub(super) fn intercept(cores: Cores) {
    // It is the same for every run, so it can be shared and left in place.
    let root = std::env::temp_dir().join(format!("bareperf-{cores:?}-{}", os::user_id()));
    write_sysfs(&root, cores).expect("writing the emulated sysfs");
    os::set_limit(libc::RLIMIT_NOFILE, u64::from(FIRST_FD) + 100);
    FAKE_SYSFS.get_or_init(|| root.display().to_string());

    let load = |offset: u32| sock_filter {
        code: (BPF_LD | BPF_W | BPF_ABS) as u16,
        jt: 0,
        jf: 0,
        k: offset,
    };
    let jump = |test: u32, k: u32, jt: u8, jf: u8| sock_filter {
        code: (BPF_JMP | test | BPF_K) as u16,
        jt,
        jf,
        k,
    };
    let verdict = |k: u32| sock_filter { code: (BPF_RET | BPF_K) as u16, jt: 0, jf: 0, k };
    let argument = |n: u32| load(16 + 8 * n);
    let (allow, trap) = (verdict(libc::SECCOMP_RET_ALLOW), verdict(libc::SECCOMP_RET_TRAP));
    let mut filter = vec![argument(5), jump(BPF_JEQ, PASS, 0, 1), allow];
    for always in [libc::SYS_perf_event_open, libc::SYS_openat] {
        filter.extend([load(0), jump(BPF_JEQ, always as u32, 0, 1), trap]);
    }
    for (call, fd) in [(libc::SYS_read, 0), (libc::SYS_ioctl, 0), (libc::SYS_close, 0)] {
        filter.extend([
            load(0),
            jump(BPF_JEQ, call as u32, 0, 3),
            argument(fd),
            jump(BPF_JGE, FIRST_FD, 0, 1),
            trap,
        ]);
    }
    filter.push(allow);
    os::install_filter(&filter);
}

fn write_sysfs(root: &Path, cores: Cores) -> std::io::Result<()> {
    let write = |path: std::path::PathBuf, text: String| {
        if path.exists() { Ok(()) } else { std::fs::write(path, text) }
    };
    for (cpu, (name, pmu)) in cores.pmus().iter().enumerate() {
        std::fs::create_dir_all(root.join(name))?;
        write(root.join(name).join("type"), format!("{pmu}\n"))?;
        if cores != Cores::Uniform {
            write(root.join(name).join("cpus"), format!("{cpu}\n"))?;
        }
    }
    Ok(())
}

/// Makes the real call. The pass is wiped afterwards, lest a later call find it in its register.
unsafe fn real(number: i64, [a, b, c, d]: [u64; 4]) -> i64 {
    let result;
    // SAFETY: the caller vouches for the arguments.
    unsafe {
        std::arch::asm!("syscall", "xor r9d, r9d", inout("rax") number => result, in("rdi") a, in("rsi") b, in("rdx") c,
            in("r10") d, in("r8") 0, inout("r9") u64::from(PASS) => _, out("rcx") _, out("r11") _, options(nostack));
    }
    result
}

/// # Safety
/// The arguments must be valid for the real system call.
pub(super) unsafe fn serve(machine: &mut Machine, number: i64, arguments: [u64; 4]) -> i64 {
    let [first, second, third, fourth] = arguments;
    let slot = |fd: u64| (fd as u32 - FIRST_FD) as usize;
    // SAFETY: the caller's promise.
    unsafe {
        match number {
            // Every CPU exists, and is the one that the thread is on.
            libc::SYS_perf_event_open if third as i32 >= 0 => {
                real(number, [first, second, libc::sched_getcpu() as u64, fourth])
            }
            libc::SYS_perf_event_open => open(
                machine,
                &*(first as *const sys::perf_event_attr),
                (fourth as i32 >= 0).then(|| slot(fourth)),
            ),
            libc::SYS_read => read(
                machine,
                slot(first),
                std::slice::from_raw_parts_mut(second as *mut u8, third as usize),
            ),
            libc::SYS_ioctl => {
                let event = machine.events[slot(first)].as_mut().expect("an open event");
                event.started = second as u32 == sys::ENABLE;
                event.evicted &= !event.started;
                machine.schedule();
                // Time passes between two calls, as it does on a real machine.
                machine.work(50);
                0
            }
            libc::SYS_close => {
                if let Some(event) = machine.events[slot(first)].take() {
                    libc::munmap(event.page.cast(), 1);
                }
                real(number, arguments)
            }
            _ => match CStr::from_ptr(second as *const _)
                .to_str()
                .ok()
                .and_then(|path| path.strip_prefix(SYSFS))
            {
                Some(rest) => {
                    let path = CString::new(format!(
                        "{}{rest}",
                        FAKE_SYSFS.get().expect("set with the filter")
                    ))
                    .expect("no NUL");
                    real(number, [first, path.as_ptr() as u64, third, fourth])
                }
                None => real(number, arguments),
            },
        }
    }
}

fn open(machine: &mut Machine, attr: &sys::perf_event_attr, leader: Option<usize>) -> i64 {
    // SAFETY: the calls make a one-page memory file, and map it for the model to write.
    let (fd, page) = unsafe {
        let file = libc::memfd_create(c"emulated_event".as_ptr(), 0);
        os::check(libc::ftruncate(file, 4096));
        let page = libc::mmap(
            std::ptr::null_mut(),
            1,
            libc::PROT_READ | libc::PROT_WRITE,
            libc::MAP_SHARED,
            file,
            0,
        );
        let fd = libc::fcntl(file, libc::F_DUPFD, FIRST_FD);
        libc::close(file);
        (fd, page)
    };
    let slot = (fd as u32 - FIRST_FD) as usize;
    machine.open(slot, attr, leader.unwrap_or(slot), page.cast());
    fd.into()
}

fn read(machine: &mut Machine, slot: usize, buffer: &mut [u8]) -> i64 {
    machine.syscall_reads += 1;
    let event = machine.events[slot].expect("an open event");
    if event.evicted {
        return 0;
    }
    let members = machine
        .events
        .iter()
        .flatten()
        .filter(|member| member.leader == slot)
        .map(|member| member.count);
    let words: Vec<u64> = if event.read_format & u64::from(sys::PERF_FORMAT_GROUP) == 0 {
        vec![event.count, event.enabled, event.running]
    } else {
        [members.clone().count() as u64, event.enabled, event.running]
            .into_iter()
            .chain(members)
            .collect()
    };
    buffer
        .as_chunks_mut()
        .0
        .iter_mut()
        .zip(&words)
        .for_each(|(bytes, word)| *bytes = word.to_ne_bytes());
    8 * words.len() as i64
}
