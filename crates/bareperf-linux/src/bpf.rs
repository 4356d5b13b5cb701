//! Asking the kernel about a BPF program.

#![allow(unsafe_code, reason = "the bpf system call")]

use bareperf_core::BpfProgramId;

use crate::Errno;
use crate::errno::syscall;

/// The id of the program behind a descriptor.
pub fn program_id(fd: i32) -> Result<BpfProgramId, Errno> {
    const OBJ_GET_INFO_BY_FD: usize = 15;
    #[repr(C)]
    struct Request {
        fd: i32,
        info_len: u32,
        info: *mut [u32; 2],
    }
    let mut type_and_id = [0; 2];
    let mut request = Request { fd, info_len: 8, info: &raw mut type_and_id };
    // SAFETY: the kernel writes at most `info_len` bytes of information, and that length.
    unsafe { syscall!(bpf, OBJ_GET_INFO_BY_FD, &raw mut request, size_of::<Request>()) }?;
    Ok(BpfProgramId::new(type_and_id[1]))
}
