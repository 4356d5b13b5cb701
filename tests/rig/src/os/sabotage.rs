//! Making one system call fail, chosen by its place in a sequence.

#![allow(unsafe_code, reason = "seccomp notifications")]

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicI64};

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter, sock_fprog};

use super::check;

/// All that an open makes and that can fail. `close` and `munmap` cannot.
const CALLS: [i64; 9] = [
    libc::SYS_perf_event_open,
    libc::SYS_mmap,
    libc::SYS_mremap,
    libc::SYS_madvise,
    libc::SYS_ioctl,
    libc::SYS_read,
    libc::SYS_openat,
    libc::SYS_getdents64,
    libc::SYS_prlimit64,
];

/// Passes the calling thread's system calls through a second thread, for good.
#[derive(Debug)]
pub struct Saboteur(Arc<Plan>);

#[derive(Debug)]
struct Plan {
    listener: AtomicI32,
    /// The call that finds 0 here fails.
    countdown: AtomicI64,
    errno: AtomicI32,
}

impl Saboteur {
    /// Starts the second thread.
    pub fn install() -> Self {
        let plan =
            Arc::new(Plan { listener: (-1).into(), countdown: (-1).into(), errno: 0.into() });
        let shared = Arc::clone(&plan);
        std::thread::spawn(move || serve(&shared));

        let step = |code: u32, k: u32, jf: u8| sock_filter { code: code as u16, jt: 0, jf, k };
        let mut filter = vec![step(BPF_LD | BPF_W | BPF_ABS, 0, 0)];
        for call in CALLS {
            filter.extend([
                step(BPF_JMP | BPF_JEQ | BPF_K, call as u32, 1),
                step(BPF_RET | BPF_K, libc::SECCOMP_RET_USER_NOTIF, 0),
            ]);
        }
        filter.push(step(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0));
        let program = sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
        // SAFETY: the kernel copies the program, and writes nothing.
        let listener = unsafe {
            check(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
            libc::syscall(
                libc::SYS_seccomp,
                libc::SECCOMP_SET_MODE_FILTER,
                libc::SECCOMP_FILTER_FLAG_NEW_LISTENER,
                &program,
            )
        };
        check(listener);
        plan.listener.store(listener as i32, SeqCst);
        Self(plan)
    }

    /// Runs `work` with the call at `position` failing. Also tells whether it got that far.
    pub fn failing<R>(&self, position: i64, errno: i32, work: impl FnOnce() -> R) -> (R, bool) {
        self.0.errno.store(errno, SeqCst);
        self.0.countdown.store(position, SeqCst);
        let result = work();
        (result, self.0.countdown.swap(-1, SeqCst) < 0)
    }
}

fn serve(plan: &Plan) {
    while plan.listener.load(SeqCst) < 0 {
        crate::workload::nap();
    }
    let listener = plan.listener.load(SeqCst);
    loop {
        // SAFETY: all zeros is what the kernel wants there, and both structures outlive their calls.
        unsafe {
            let mut call: libc::seccomp_notif = std::mem::zeroed();
            if libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) == 0 {
                let mut answer =
                    libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags: 0 };
                match plan.countdown.fetch_sub(1, SeqCst) {
                    0 => answer.error = -plan.errno.load(SeqCst),
                    _ => answer.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
                }
                libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &mut answer);
            }
        }
    }
}
