//! Stacks through the frames that differ between the CPUs.

#![allow(unsafe_code, reason = "assembly, and a signal")]

use std::arch::naked_asm;
use std::hint::black_box;
use std::io::Read;
use std::process::Stdio;

use bareperf::Pid;
use bareperf_profile::CallGraph;
use bareperf_rig::workload::*;
use bareperf_rig::{os, tests};

use super::*;
use crate::workloads;

/// Calls `work` from a frame that framehop cannot follow.
#[unsafe(naked)]
extern "C" fn unusual_frame(work: extern "C" fn()) {
    // The frame's address is kept on the realigned stack.
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        ".cfi_startproc",
        "mov rax, rsp",
        ".cfi_def_cfa_register rax",
        "and rsp, -64",
        "sub rsp, 64",
        "mov [rsp], rax",
        ".cfi_escape 0x0f, 5, 0x77, 0, 0x06, 0x23, 8",
        "call rdi",
        "mov rsp, [rsp]",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    );
    // The return address is signed.
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        ".cfi_startproc",
        "hint #25",
        ".cfi_negate_ra_state",
        "str x30, [sp, #-32]!",
        ".cfi_def_cfa_offset 32",
        ".cfi_offset x30, -32",
        "blr x0",
        "ldr x30, [sp], #32",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x30",
        "hint #29",
        "ret",
        ".cfi_endproc",
    );
}

/// It has no unwind table and no frame.
#[unsafe(naked)]
unsafe extern "C" fn bare_leaf(page: *mut u8) {
    #[cfg(target_arch = "x86_64")]
    naked_asm!("mov byte ptr [rdi], 1", "ret");
    #[cfg(target_arch = "aarch64")]
    naked_asm!("strb wzr, [x0]", "ret");
}

#[inline(never)]
fn leafs_caller(page: *mut u8) {
    // SAFETY: the page is mapped and writable.
    unsafe { bare_leaf(page) };
    black_box(());
}

extern "C" fn touch_ten() {
    with_fresh_pages(10, leafs_caller);
}

extern "C" fn handler(_: i32, _: *mut libc::siginfo_t, _: *mut libc::c_void) {
    touch_ten();
    black_box(());
}

#[inline(never)]
pub fn fault_below_every_kind_of_frame() {
    println!();
    std::io::stdin().read_line(&mut String::new()).unwrap();
    touch_pages(20);
    unusual_frame(touch_ten);
    os::on_signal(libc::SIGUSR1, handler);
    // SAFETY: the signal has a handler.
    unsafe { libc::raise(libc::SIGUSR1) };
    touch_pages_below_frames(10, 5);
    black_box(());
}

/// It leaves out the faults of the program's start. The rest fit into the ring, however slow its reader is.
fn profile(options: ProfileOptions) -> String {
    let mut command = workloads::command("fault-below-every-kind-of-frame");
    let mut program = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    program.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let options = options.call_graph(CallGraph::Unwound).stack_bytes(12 << 10).ring_bytes(2 << 20);
    let profiler = options.perf_data("perf.data").attach(Pid::new(program.id())).unwrap();
    // This closes its input, for which it waits.
    assert!(program.wait().unwrap().success());
    folded(&profiler.finish().unwrap())
}

tests! {
    #[needs(LockedMemory)]
    fn stacks_are_whole_through_assembly_and_signals() {
        let _directory = in_empty_directory();
        let folded = profile(every_fault());
        let under = |frames: &[&str]| events_under(&folded, &[&["kernel::main;", "fault_below_every"], frames].concat());
        assert_eq!(under(&["unusual_frame", "leafs_caller", "bare_leaf"]), 10, "{folded}");
        assert_eq!(under(&["::handler", "leafs_caller", "bare_leaf"]), 10, "{folded}");
        assert_eq!(under(&["::descend"; 5]), 10, "{folded}");
    }

    #[needs(Thorough, Perf, LockedMemory)]
    fn perf_finds_the_stacks_in_either_kind_of_file() {
        for options in [every_fault(), every_fault().keep_stack_copies()] {
            let _directory = in_empty_directory();
            profile(options.clone());
            let script = perf("script --no-inline -F ip,sym");
            let is_whole = |sample: &&str| ["touch_pages", "fault_below_every", "__libc_start_main"].iter().all(|name| sample.contains(name));
            assert!(script.split("\n\n").filter(is_whole).count() >= 20, "{options:?} {script}");
        }
    }
}
