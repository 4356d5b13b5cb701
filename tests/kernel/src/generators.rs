//! Workloads that generate code, as a runtime does.

#![allow(unsafe_code, reason = "maps and calls machine code")]

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::ptr::null_mut;

use bareperf_rig::os;
use bareperf_rig::workload::*;

/// A function that writes a byte at its argument.
const CODE: &[u8] = if cfg!(target_arch = "x86_64") {
    &[0xc6, 0x07, 0x01, 0xc3]
} else {
    &[0x1f, 0, 0, 0x39, 0xc0, 0x03, 0x5f, 0xd6]
};

fn map_code(address: *mut u8, file: Option<&File>) -> *mut u8 {
    let fixed = if address.is_null() { 0 } else { libc::MAP_FIXED };
    let (kind, fd) = file.map_or((libc::MAP_ANONYMOUS, -1), |file| (0, file.as_raw_fd()));
    let protection = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
    // SAFETY: a fixed address is one that an earlier call returned.
    let mapped = unsafe {
        libc::mmap(address.cast(), page_size(), protection, libc::MAP_PRIVATE | fixed | kind, fd, 0)
    };
    assert_ne!(mapped, libc::MAP_FAILED);
    mapped.cast()
}

fn generate_at(address: *mut u8) -> extern "C" fn(*mut u8) {
    let code = map_code(address, None);
    // SAFETY: the page is ours, and then holds a whole function. The kernel's write keeps the caches right.
    unsafe {
        let memory = File::options().write(true).open("/proc/self/mem").unwrap();
        std::os::unix::fs::FileExt::write_all_at(&memory, CODE, code as u64).unwrap();
        std::mem::transmute::<*mut u8, extern "C" fn(*mut u8)>(code)
    }
}

/// Returns once the recorder, which is the parent, has taken in all that came before.
fn wait_for_the_recorder(mark: &str) {
    while !fs::read("perf.data").unwrap().windows(mark.len()).any(|bytes| bytes == mark.as_bytes())
    {
        fs::write("/proc/thread-self/comm", mark).unwrap();
        touch_pages(1);
        nap();
    }
}

/// Puts new code in the place of a file while the recorder is stopped and its ring is full. The code
/// faults 100 times then, and 100 times once the recorder has caught up.
pub fn swap_code_unseen() {
    os::pin_to_cpu(os::current_cpu());
    let mut header = [0; 64];
    std::io::Read::read_exact(&mut File::open("/proc/self/exe").unwrap(), &mut header).unwrap();
    fs::write("old.so", header).unwrap();
    let address = map_code(null_mut(), Some(&File::open("old.so").unwrap()));
    wait_for_the_recorder("mapped-old");

    let recorder = std::os::unix::process::parent_id();
    // SAFETY: the call touches no memory.
    let signal = |signal| unsafe { libc::kill(recorder as i32, signal) };
    signal(libc::SIGSTOP);
    let scratch = map_code(null_mut(), None);
    (0..20_000).for_each(|_| _ = map_code(scratch, None));
    let function = generate_at(address);
    with_fresh_pages(100, |page| function(page));
    signal(libc::SIGCONT);

    // The first fault after the loss makes the recorder read /proc.
    wait_for_the_recorder("goes-on-1");
    wait_for_the_recorder("goes-on-2");
    with_fresh_pages(100, |page| function(page));
}

pub fn generate_in_a_container() {
    os::in_new_pid_namespace(|| {
        os::hide_directory("/tmp");
        let function = generate_at(null_mut());
        with_fresh_pages(100, |page| function(page));
        wait_for_the_recorder("has-generated");
        fs::write("/tmp/perf-1.map", format!("{:x} 8 inside the container\n", function as usize))
            .unwrap();
    });
}
