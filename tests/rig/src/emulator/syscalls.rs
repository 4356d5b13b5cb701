//! The emulated kernel's system calls.

#![allow(unsafe_code, reason = "serves system calls from their raw arguments")]

use std::ffi::CStr;

use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter};
use perf_event_open_sys::bindings as sys;

use super::model::{Machine, pmu_of};
use super::sysfs;
use crate::os;

/// Emulated events are memory files with descriptors from here on.
const FIRST_FD: u32 = 5000;

/// As the unused sixth argument, this lets a call through the filter.
const PASS: u32 = 0x5041_5353;

pub(super) fn intercept() {
    os::set_limit(libc::RLIMIT_NOFILE, u64::from(FIRST_FD) + 100);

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
    let allow = verdict(libc::SECCOMP_RET_ALLOW);
    let trap = verdict(libc::SECCOMP_RET_TRAP);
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
            libc::SYS_ioctl if second as u32 == sys::ID => {
                *(third as *mut u64) = machine.events[slot(first)].expect("an open event").serial;
                0
            }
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
            _ => match sysfs::stand_in(CStr::from_ptr(second as *const _)) {
                Some(path) => real(number, [first, path.as_ptr() as u64, third, fourth]),
                None => real(number, arguments),
            },
        }
    }
}

fn open(machine: &mut Machine, attr: &sys::perf_event_attr, leader: Option<usize>) -> i64 {
    match pmu_of(attr) {
        Some(pmu) if !machine.config.cores.include(pmu) => return (-libc::ENOMEM).into(),
        Some(_) if machine.config.host_only && attr.exclude_guest() == 0 => {
            return (-libc::EOPNOTSUPP).into();
        }
        _ => {}
    }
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
    let has = |format: u32| event.read_format & u64::from(format) != 0;
    let mut words = vec![event.count, event.enabled, event.running];
    if has(sys::PERF_FORMAT_GROUP) {
        words[0] = 0;
        for member in machine.events.iter().flatten().filter(|member| member.leader == slot) {
            words[0] += 1;
            words.push(member.count);
            words.extend(has(sys::PERF_FORMAT_ID).then_some(member.serial));
        }
    } else {
        words.extend(has(sys::PERF_FORMAT_ID).then_some(event.serial));
    }
    for (bytes, word) in buffer.as_chunks_mut().0.iter_mut().zip(&words) {
        *bytes = word.to_ne_bytes();
    }
    8 * words.len() as i64
}
