//! Signal handlers and timers.

#![allow(unsafe_code, reason = "sigaction and timers")]

use std::marker::PhantomData;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};
use std::time::Duration;

use super::check;

/// The handler of a signal, with its details and the interrupted context.
pub type Handler = extern "C" fn(i32, *mut libc::siginfo_t, *mut libc::c_void);

/// Installs a handler that may interrupt itself.
pub fn on_signal(signal: i32, handler: Handler) {
    set_action(signal, handler as usize, libc::SA_SIGINFO | libc::SA_NODEFER);
}

/// A shell starts background jobs with SIGINT ignored, and their children inherit that.
pub fn heed_interrupts() {
    set_action(libc::SIGINT, libc::SIG_DFL, 0);
}

/// Makes a command start with these signals ignored, or with their default actions.
pub fn start_ignoring(command: &mut Command, signals: &'static [i32], are_ignored: bool) {
    let action = if are_ignored { libc::SIG_IGN } else { libc::SIG_DFL };
    // SAFETY: the closure only calls `sigaction`.
    unsafe {
        command.pre_exec(move || {
            for signal in signals.iter() {
                set_action(*signal, action, 0);
            }
            Ok(())
        })
    };
}

static IGNORED_AT_START: OnceLock<[bool; 2]> = OnceLock::new();

/// Rust's runtime ignores SIGPIPE before `main`.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn note_ignored_signals() {
        // SAFETY: all zeros is a valid action, which the call fills.
        let is_ignored = |signal: i32| unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            action.sa_sigaction == libc::SIG_IGN
        };
        IGNORED_AT_START.get_or_init(|| [libc::SIGPIPE, libc::SIGCHLD].map(is_ignored));
    }
    note_ignored_signals
};

/// Whether this program was started with SIGPIPE ignored, and with SIGCHLD.
pub fn ignored_at_start() -> [bool; 2] {
    *IGNORED_AT_START.get().expect("set before main")
}

/// Sends SIGINT to a child, or as a terminal would to the process group that it leads.
pub fn interrupt(child: u32, whole_group: bool) {
    // SAFETY: the call touches no memory.
    check(unsafe {
        libc::kill(child.cast_signed() * if whole_group { -1 } else { 1 }, libc::SIGINT)
    });
}

fn set_action(signal: i32, handler: usize, flags: i32) {
    // SAFETY: all zeros is an empty action, and the handler has the signature that the flags say.
    unsafe {
        let action =
            libc::sigaction { sa_sigaction: handler, sa_flags: flags, ..std::mem::zeroed() };
        check(libc::sigaction(signal, &action, std::ptr::null_mut()));
    }
}

static WORK: AtomicPtr<&dyn Fn()> = AtomicPtr::new(std::ptr::null_mut());

/// Interrupts the calling thread again and again, and runs a closure in the signal handler.
/// Interrupted system calls are not restarted.
#[derive(Debug)]
#[must_use]
pub struct Interrupter<'a> {
    timer: libc::timer_t,
    work: PhantomData<&'a ()>,
}

impl<'a> Interrupter<'a> {
    /// Starts the timer.
    pub fn every(interval: Duration, work: &'a &'a dyn Fn()) -> Self {
        extern "C" fn handler(_: i32) {
            // SAFETY: the closure outlives the interrupter, whose drop stops the signals.
            unsafe { (*WORK.load(SeqCst))() }
        }
        WORK.store(std::ptr::from_ref(work).cast_mut().cast(), SeqCst);
        set_action(libc::SIGPROF, handler as extern "C" fn(i32) as usize, 0);
        let period = libc::timespec { tv_sec: 0, tv_nsec: interval.subsec_nanos().into() };
        let mut timer = std::ptr::null_mut();
        // SAFETY: all zeros is an empty event, and every pointer is to a local.
        unsafe {
            let mut event: libc::sigevent = std::mem::zeroed();
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, libc::SIGPROF);
            event.sigev_notify_thread_id = libc::gettid();
            check(libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer));
            check(libc::timer_settime(
                timer,
                0,
                &libc::itimerspec { it_interval: period, it_value: period },
                std::ptr::null_mut(),
            ));
        }
        Self { timer, work: PhantomData }
    }
}

impl Drop for Interrupter<'_> {
    fn drop(&mut self) {
        set_action(libc::SIGPROF, libc::SIG_IGN, 0);
        // SAFETY: this value owns the timer.
        check(unsafe { libc::timer_delete(self.timer) });
    }
}

/// Stops this process until it gets `SIGCONT`.
pub fn stop() {
    // SAFETY: the call touches no memory.
    unsafe { libc::raise(libc::SIGSTOP) };
}
