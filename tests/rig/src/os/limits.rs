//! Giving up privileges and resources.

#![allow(unsafe_code, reason = "system calls")]

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter};

use super::check;

const NOBODY: u32 = 65534;

/// The effective user.
pub fn user_id() -> u32 {
    // SAFETY: the call has no arguments.
    unsafe { libc::geteuid() }
}

/// Whether the process runs as root.
pub fn is_root() -> bool {
    user_id() == 0
}

/// Turns root into an ordinary user, for good.
pub fn become_nobody() {
    // SAFETY: the calls touch no memory. A change of user would leave `/proc/self` to root.
    unsafe {
        check(libc::setgid(NOBODY));
        check(libc::setuid(NOBODY));
        check(libc::prctl(libc::PR_SET_DUMPABLE, 1));
    }
}

/// Sets a soft resource limit.
pub fn set_limit(resource: libc::__rlimit_resource_t, soft: u64) {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is valid for both calls.
    unsafe {
        check(libc::getrlimit(resource, &mut limit));
        (limit.rlim_cur, limit.rlim_max) = (soft, limit.rlim_max.max(soft));
        check(libc::setrlimit(resource, &limit));
    }
}

/// Makes a system call fail from now on, as a container's seccomp filter would.
pub fn refuse_syscall(number: i64, errno: i32) {
    filter_syscall(number, libc::SECCOMP_RET_ERRNO | errno.cast_unsigned());
}

/// Ends the process if the calling thread makes this system call.
pub fn forbid_syscall(number: i64) {
    filter_syscall(number, libc::SECCOMP_RET_KILL_PROCESS);
}

fn filter_syscall(number: i64, verdict: u32) {
    let statement = |code: u32, k: u32| sock_filter { code: code as u16, jt: 0, jf: 0, k };
    install_filter(&[
        statement(BPF_LD | BPF_W | BPF_ABS, 0),
        sock_filter { jf: 1, ..statement(BPF_JMP | BPF_JEQ | BPF_K, number as u32) },
        statement(BPF_RET | BPF_K, verdict),
        statement(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW),
    ]);
}

/// Installs a seccomp filter on the calling thread.
pub fn install_filter(filter: &[sock_filter]) {
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
    // SAFETY: the kernel copies the program, and writes nothing.
    unsafe {
        check(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
        check(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program));
    }
}

/// A huge page would take the place of many faults, even from a neighbouring mapping.
pub(crate) fn disable_huge_pages() {
    // SAFETY: the call touches no memory.
    check(unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, 1, 0, 0, 0) });
}

/// A soft resource limit.
pub fn limit(resource: libc::__rlimit_resource_t) -> u64 {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is valid.
    check(unsafe { libc::getrlimit(resource, &mut limit) });
    limit.rlim_cur
}
