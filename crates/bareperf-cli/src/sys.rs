//! Signals, limits and mounts, which std does not cover.

#![allow(unsafe_code, reason = "calls into libc")]

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bareperf::Pid;

/// The signals whose action this process changes, with whether each was ignored at its start.
static CHANGED_SIGNALS: [(i32, AtomicBool); 2] =
    [(libc::SIGPIPE, AtomicBool::new(false)), (libc::SIGCHLD, AtomicBool::new(false))];

/// Rust's runtime ignores SIGPIPE before `main`, so this has to run earlier still.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn note_ignored_signals() {
        for (signal, was_ignored) in &CHANGED_SIGNALS {
            was_ignored.store(is_ignored(*signal), Relaxed);
        }
    }
    note_ignored_signals
};

fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros is a valid action, which the call fills.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// A request to stop.
#[derive(Clone, Copy, Debug)]
pub struct Interrupt {
    pub signal: i32,
    /// The terminal sends Ctrl-C to the command as well; `kill` and a hang-up do not.
    from_terminal: bool,
}

impl Interrupt {
    pub const TERMINATE: Self = Self { signal: libc::SIGTERM, from_terminal: false };
    pub const CONTINUE: Self = Self { signal: libc::SIGCONT, from_terminal: false };
    pub const KILL: Self = Self { signal: libc::SIGKILL, from_terminal: false };

    pub fn pass_on(self, child: &Child) {
        if !self.from_terminal {
            // SAFETY: the call touches no memory, and the id stays the child's until it is reaped.
            unsafe { libc::kill(child.id().cast_signed(), self.signal) };
        }
    }
}

/// This process made ready to count: signals wait until asked for, and descriptors are plentiful.
#[derive(Clone, Copy)]
pub struct Supervisor {
    awaited: libc::sigset_t,
    mask_before: libc::sigset_t,
    files_before: libc::rlimit,
}

fn check(result: i32) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

impl Supervisor {
    pub fn new() -> io::Result<Self> {
        // SAFETY: all zeros is a valid value of each field, and every pointer is to one of them.
        unsafe {
            let mut this: Self = std::mem::zeroed();
            for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGCHLD] {
                // As under nohup, a signal that was ignored stays so.
                if !is_ignored(signal) || signal == libc::SIGCHLD {
                    check(libc::sigaddset(&mut this.awaited, signal))?;
                }
            }
            // Were it ignored, the child's status would be lost.
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            check(libc::sigprocmask(libc::SIG_BLOCK, &this.awaited, &mut this.mask_before))?;
            check(libc::getrlimit(libc::RLIMIT_NOFILE, &mut this.files_before))?;
            // If this fails, the error of a later open names the limit.
            libc::setrlimit(
                libc::RLIMIT_NOFILE,
                &libc::rlimit { rlim_cur: this.files_before.rlim_max, ..this.files_before },
            );
            Ok(this)
        }
    }

    /// Starts a command with the signals and limits that this process began with.
    pub fn spawn(self, command: &mut Command) -> io::Result<Child> {
        // SAFETY: the calls are async-signal-safe, and read only atomics and the closure's own copies.
        unsafe {
            command.pre_exec(move || {
                for (signal, was_ignored) in &CHANGED_SIGNALS {
                    let action =
                        if was_ignored.load(Relaxed) { libc::SIG_IGN } else { libc::SIG_DFL };
                    libc::signal(*signal, action);
                }
                check(libc::setrlimit(libc::RLIMIT_NOFILE, &self.files_before))?;
                check(libc::sigprocmask(libc::SIG_SETMASK, &self.mask_before, std::ptr::null_mut()))
            })
        }
        .spawn()
    }

    /// Sleeps until a child changes state, the time is up, or an interrupt comes.
    pub fn wait(&self, limit: Duration) -> Option<Interrupt> {
        let limit =
            libc::timespec { tv_sec: limit.as_secs() as i64, tv_nsec: limit.subsec_nanos().into() };
        let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
        // SAFETY: every pointer is valid, and all zeros is a valid `siginfo_t`.
        let (signal, info) = unsafe {
            (libc::sigtimedwait(&self.awaited, info.as_mut_ptr(), &limit), info.assume_init())
        };
        (signal > 0 && signal != libc::SIGCHLD).then_some(Interrupt {
            signal,
            from_terminal: signal == libc::SIGINT && info.si_code == libc::SI_KERNEL,
        })
    }
}

/// If the child has ended, its status and the most bytes that it, or any child that it waited for, had in memory.
pub fn reap(child: &mut Child) -> io::Result<Option<(ExitStatus, u64)>> {
    let mut status = 0;
    // SAFETY: all zeros is a valid `rusage`, and the call fills that and the status.
    let (found, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(child.id().cast_signed(), &mut status, libc::WNOHANG, &mut usage), usage)
    };
    check(found)?;
    Ok((found != 0).then(|| (ExitStatus::from_raw(status), usage.ru_maxrss.unsigned_abs() * 1024)))
}

/// Runs `start`, which spawns the command. The new process waits before its `exec` while `prepare`
/// runs, and gives up if that fails. There is no result of `prepare` if no process was made.
pub fn start_prepared<S, P: Send, E: Send>(
    mut command: Command,
    start: impl FnOnce(Command) -> S,
    prepare: impl FnOnce(Pid) -> Result<P, E> + Send,
) -> io::Result<(S, Option<Result<P, E>>)> {
    let (mut ids, id_sender) = io::pipe()?;
    let (permits, mut permit_sender) = io::pipe()?;
    let ours = permit_sender.as_raw_fd();
    let wait = |mut ids: &PipeWriter, mut permits: &PipeReader| {
        ids.write_all(&std::process::id().to_ne_bytes())?;
        permits.read_exact(&mut [0])
    };
    // SAFETY: the calls are async-signal-safe and allocate nothing. In the child nothing else uses its
    // copy of our descriptor, which would keep it waiting for ever.
    unsafe {
        command.pre_exec(move || {
            libc::close(ours);
            wait(&id_sender, &permits)
        })
    };
    // `spawn` does not return until the `exec`.
    std::thread::scope(|scope| {
        let preparer = std::thread::Builder::new().spawn_scoped(scope, move || {
            let mut id = [0; 4];
            ids.read_exact(&mut id).ok()?;
            let prepared = prepare(Pid::new(u32::from_ne_bytes(id)));
            if prepared.is_ok() {
                let _ = permit_sender.write_all(&[0]);
            }
            Some(prepared)
        })?;
        let started = start(command);
        Ok((started, preparer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))))
    })
}

/// The user and system time of all the children that have been waited for.
pub fn children_cpu_time() -> [Duration; 2] {
    // SAFETY: all zeros is a valid `rusage`, which the call fills.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime]
        .map(|time| Duration::new(time.tv_sec as u64, 1000 * time.tv_usec as u32))
}

/// A copy of a descriptor that this process was started with.
pub fn inherited_file(number: RawFd) -> io::Result<File> {
    // SAFETY: the call touches no memory. The new descriptor is owned by nothing else.
    unsafe {
        let copy = libc::fcntl(number, libc::F_DUPFD_CLOEXEC, 3);
        check(copy).map(|()| File::from_raw_fd(copy))
    }
}

pub fn page_size() -> usize {
    // SAFETY: the call touches no memory.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// The unit of the times in `/proc`.
pub fn clock_tick() -> Duration {
    // SAFETY: the call touches no memory.
    let per_second = unsafe { libc::sysconf(libc::_SC_CLK_TCK) };
    Duration::from_secs(1) / u32::try_from(per_second).unwrap_or(100).max(1)
}

/// The root of a tracefs that appears in no directory, and goes with the descriptor. Needs Linux 5.2.
pub fn private_tracefs() -> io::Result<OwnedFd> {
    const CLOEXEC: usize = 1;
    const FSCONFIG_CMD_CREATE: usize = 6;
    // SAFETY: the kernel only reads the name. Each descriptor is new, and nothing else owns it.
    unsafe {
        let owned = |fd: i64| check(fd as i32).map(|()| OwnedFd::from_raw_fd(fd as i32));
        let context = owned(libc::syscall(libc::SYS_fsopen, c"tracefs".as_ptr(), CLOEXEC))?;
        let context = context.as_raw_fd();
        let none = 0usize;
        check(libc::syscall(libc::SYS_fsconfig, context, FSCONFIG_CMD_CREATE, none, none, none)
            as i32)?;
        owned(libc::syscall(libc::SYS_fsmount, context, CLOEXEC, none))
    }
}
