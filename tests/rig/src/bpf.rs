//! Small real BPF programs, loaded through `bpf(2)`.

#![allow(unsafe_code, reason = "the bpf system call")]

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use crate::os::check;

/// `BPF_PROG_TYPE_*`.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the kernel's names")]
pub enum Kind {
    Kprobe = 2,
    Tracepoint = 5,
    PerfEvent = 7,
}

/// A command's attr, as 64-bit words.
fn bpf(command: i32, attr: &[u64]) -> i32 {
    // SAFETY: every pointer in an attr here is valid for what its command does.
    let result = unsafe { libc::syscall(libc::SYS_bpf, command, attr.as_ptr(), size_of_val(attr)) };
    check(result);
    result as i32
}

fn owned(fd: i32) -> OwnedFd {
    // SAFETY: the descriptor is new, and nothing else owns it.
    unsafe { OwnedFd::from_raw_fd(fd) }
}

fn address<T: ?Sized>(value: *const T) -> u64 {
    value.cast::<u8>().expose_provenance() as u64
}

fn instruction(opcode: u8, destination: u8, source: u8, offset: i16, immediate: i32) -> u64 {
    let registers = u64::from(source << 4 | destination);
    u64::from(opcode)
        | registers << 8
        | u64::from(offset.cast_unsigned()) << 16
        | u64::from(immediate.cast_unsigned()) << 32
}

const LOAD_WIDE: u8 = 0x18;
const MOVE: u8 = 0xb7;
const EXIT: u8 = 0x95;

fn new_map(kind: u64, value_size: u64, entries: u64) -> OwnedFd {
    owned(bpf(0, &[kind | 4 << 32, value_size | entries << 32]))
}

/// A loaded program and its map.
#[derive(Debug)]
pub struct Program {
    program: OwnedFd,
    map: OwnedFd,
}

impl Program {
    fn load(kind: Kind, code: &[u64], map: OwnedFd) -> Self {
        let attr =
            [kind as u64 | (code.len() as u64) << 32, address(code), address(c"Dual MIT/GPL")];
        Self { program: owned(bpf(5, &attr)), map }
    }

    /// Counts its runs, and returns 0 on the first, 1 on the second, and so on in turn.
    pub fn keeping_every_second(kind: Kind) -> Self {
        const ARRAY: u64 = 2;
        const VALUE_ADDRESS: u8 = 2;
        const LOAD: u8 = 0x79;
        // One that also fetches needs Linux 5.12.
        const ATOMIC_ADD: u8 = 0xdb;
        const AND: u8 = 0x57;
        let map = new_map(ARRAY, 8, 1);
        let code = [
            instruction(LOAD_WIDE, 1, VALUE_ADDRESS, 0, map.as_raw_fd()),
            0,
            instruction(MOVE, 2, 0, 0, 1),
            instruction(LOAD, 0, 1, 0, 0),
            instruction(ATOMIC_ADD, 1, 2, 0, 0),
            instruction(AND, 0, 0, 0, 1),
            instruction(EXIT, 0, 0, 0, 0),
        ];
        Self::load(kind, &code, map)
    }

    /// Writes the word `value` to the event of its CPU, in its perf-event array.
    pub fn writing(kind: Kind, value: i32) -> Self {
        const PERF_EVENT_ARRAY: u64 = 4;
        const MAP: u8 = 1;
        const PERF_EVENT_OUTPUT: i32 = 25;
        let map = new_map(PERF_EVENT_ARRAY, 4, 64);
        let code = [
            instruction(0x7a, 10, 0, -8, value), // onto the stack
            instruction(LOAD_WIDE, 2, MAP, 0, map.as_raw_fd()),
            0,
            instruction(0xb4, 3, 0, 0, -1), // this CPU
            instruction(0xbf, 4, 10, 0, 0), // the word's address
            instruction(0x07, 4, 0, 0, -8),
            instruction(MOVE, 5, 0, 0, 8),
            instruction(0x85, 0, 0, 0, PERF_EVENT_OUTPUT),
            instruction(MOVE, 0, 0, 0, 1),
            instruction(EXIT, 0, 0, 0, 0),
        ];
        Self::load(kind, &code, map)
    }

    /// Its id.
    pub fn id(&self) -> u32 {
        let info =
            std::fs::read_to_string(format!("/proc/self/fdinfo/{}", self.program.as_raw_fd()))
                .unwrap();
        info.lines().find_map(|line| line.strip_prefix("prog_id:")).unwrap().trim().parse().unwrap()
    }

    /// How often a counting program has run.
    pub fn runs(&self) -> u64 {
        let mut runs = 0u64;
        bpf(1, &[self.map.as_raw_fd() as u64, address(&0u32), address(&raw mut runs)]);
        runs
    }

    /// Puts an event into a writing program's array.
    pub fn set_output(&self, cpu: u32, event: i32) {
        bpf(2, &[self.map.as_raw_fd() as u64, address(&cpu), address(&event), 0]);
    }
}

impl AsFd for Program {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.program.as_fd()
    }
}
