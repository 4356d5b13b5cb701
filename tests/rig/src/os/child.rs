//! Forked children.

#![allow(unsafe_code, reason = "fork and wait")]

use std::io::{Read, Seek};
use std::os::fd::AsRawFd;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::check;

/// A test that runs this long has hung.
const TIMEOUT_SECONDS: u32 = 300;

/// How a child ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// With this status; 101 after a panic.
    Exited(i32),
    /// By this signal.
    Killed(i32),
}

/// A forked child.
#[derive(Debug)]
#[must_use]
pub struct Child(libc::pid_t);

impl Child {
    /// Forks, and runs `work` in the child. The caller must be the only thread.
    pub fn fork(work: impl FnOnce()) -> Self {
        // SAFETY: with one thread, the child's copy of every lock and allocation is consistent.
        let pid = unsafe { libc::fork() };
        check(pid);
        if pid == 0 {
            // SAFETY: neither call touches memory. They keep a child from outliving its test.
            unsafe {
                (libc::alarm(TIMEOUT_SECONDS), libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL))
            };
            let status = if catch_unwind(AssertUnwindSafe(work)).is_ok() { 0 } else { 101 };
            // SAFETY: ends the child without running the parent's exit handlers.
            unsafe { libc::_exit(status) }
        }
        Self(pid)
    }

    /// The process id.
    pub fn pid(&self) -> u32 {
        self.0.cast_unsigned()
    }

    /// Waits for the end.
    pub fn wait(self) -> Outcome {
        let mut status = 0;
        // SAFETY: `status` is writable.
        check(unsafe { libc::waitpid(self.0, &mut status, 0) });
        if libc::WIFEXITED(status) {
            Outcome::Exited(libc::WEXITSTATUS(status))
        } else {
            Outcome::Killed(libc::WTERMSIG(status))
        }
    }

    /// Waits, and asserts success.
    #[track_caller]
    pub fn succeeds(self) {
        assert_eq!(self.wait(), Outcome::Exited(0));
    }
}

/// Forks. Both go on from here, and only the parent gets a child to wait for.
pub fn fork_and_go_on() -> Option<Child> {
    // SAFETY: as in `Child::fork`.
    let pid = unsafe { libc::fork() };
    check(pid);
    (pid != 0).then_some(Child(pid))
}

/// Brings forward the alarm that ends a child.
pub fn alarm_after(seconds: u32) {
    // SAFETY: it touches no memory.
    unsafe { libc::alarm(seconds) };
}

/// Makes a named pipe.
pub fn make_fifo(path: &std::path::Path) {
    let path = std::ffi::CString::new(path.as_os_str().as_encoded_bytes()).expect("a path");
    // SAFETY: the path ends in a NUL.
    check(unsafe { libc::mkfifo(path.as_ptr(), 0o600) });
}

/// Sets a variable of the environment. The caller must be the only thread.
pub fn set_variable(name: &str, value: &str) {
    // SAFETY: no other thread can be reading it.
    unsafe { std::env::set_var(name, value) };
}

/// Runs `work` in a forked child, and asserts that it succeeds.
#[track_caller]
pub fn in_child(work: impl FnOnce()) {
    Child::fork(work).succeeds();
}

/// Runs `work` in a forked child, and collects what it prints.
pub fn captured(work: impl FnOnce()) -> (Outcome, String) {
    let mut log = tempfile::tempfile().expect("a temporary file");
    let _ = std::io::Write::flush(&mut std::io::stdout());
    let child = Child::fork(|| {
        for stream in [1, 2] {
            // SAFETY: replaces the child's own standard streams.
            check(unsafe { libc::dup2(log.as_raw_fd(), stream) });
        }
        work();
    });
    let outcome = child.wait();
    let mut output = Vec::new();
    log.rewind().and_then(|()| log.read_to_end(&mut output)).expect("the child's output");
    (outcome, String::from_utf8_lossy(&output).into_owned())
}
