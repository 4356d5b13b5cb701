//! Keeping signals away from the calling thread for a moment.

#![allow(unsafe_code, reason = "system calls")]

use crate::errno::syscall;

const SIG_BLOCK: usize = 0;
const SIG_SETMASK: usize = 2;

/// A set of signals that are blocked, with a bit for each.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Mask(u64);

impl Mask {
    /// `SIGILL`, `SIGTRAP`, `SIGBUS`, `SIGFPE`, `SIGSEGV` and `SIGSYS`. If an instruction raises one
    /// while it is blocked, the kernel kills the process, and sandboxes rely on handling the last.
    const FAULTS: Self = Self(bit(4) | bit(5) | bit(7) | bit(8) | bit(11) | bit(31));
    /// `SIGPIPE` and `SIGXFSZ`.
    const FAILED_WRITES: Self = Self(bit(13) | bit(25));

    /// Runs `work` with this mask in place of the thread's.
    pub(crate) fn apply_during(self, work: impl FnOnce()) {
        self.change(SIG_SETMASK, |_| work());
    }

    /// `work` gets the mask that the thread had before.
    fn change<R>(self, how: usize, work: impl FnOnce(Self) -> R) -> R {
        let mut before = Self(0);
        // SAFETY: the kernel reads one signal set of 8 bytes, and writes one.
        let changed = unsafe { syscall!(rt_sigprocmask, how, &raw const self, &raw mut before, 8) };
        let result = work(before);
        if changed.is_ok() {
            // SAFETY: the kernel reads one signal set of 8 bytes.
            let _ = unsafe { syscall!(rt_sigprocmask, SIG_SETMASK, &raw const before, 0, 8) };
        }
        result
    }
}

const fn bit(signal: u32) -> u64 {
    1 << (signal - 1)
}

/// Runs `work` with no signal handler coming in between on this thread, unless `work` itself faults.
/// It gets the thread's usual mask.
pub fn undisturbed<R>(work: impl FnOnce(Mask) -> R) -> R {
    Mask(!Mask::FAULTS.0).change(SIG_BLOCK, work)
}

/// Runs `write` so that a closed pipe, or the limit of a file's size, gives an error and no signal.
pub fn without_fatal_writes<T, E>(write: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    Mask::FAILED_WRITES.change(SIG_BLOCK, |_| {
        write().inspect_err(|_| {
            let raised = Mask::FAILED_WRITES;
            let no_wait = [0u64; 2];
            // SAFETY: the kernel reads one signal set of 8 bytes, and one `struct timespec`.
            let _ = unsafe { syscall!(rt_sigtimedwait, &raw const raised, 0, no_wait.as_ptr(), 8) };
        })
    })
}

/// The stack for signal handlers, as the kernel's `stack_t`: its start, its flags and its size.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AlternateStack([usize; 3]);

/// Puts the alternate stack back when it is dropped.
#[derive(Debug)]
pub(crate) struct Disabled(AlternateStack);

impl AlternateStack {
    const SS_ONSTACK: usize = 1;
    const SS_DISABLE: usize = 2;

    /// The thread's, if a handler is running on it now.
    pub(crate) fn in_use() -> Option<Self> {
        let mut stack = [0; 3];
        // SAFETY: the kernel writes one `stack_t`, which is three words.
        unsafe { syscall!(sigaltstack, 0, stack.as_mut_ptr()) }.ok()?;
        let [start, flags, size] = stack;
        (flags & Self::SS_ONSTACK != 0).then_some(Self([start, 0, size]))
    }

    /// The kernel allows this only from another stack.
    pub(crate) fn disable(self) -> Disabled {
        Self([0, Self::SS_DISABLE, 0]).install();
        Disabled(self)
    }

    fn install(self) {
        // SAFETY: the kernel reads one `stack_t`, which is none or the one that the thread had.
        let _ = unsafe { syscall!(sigaltstack, self.0.as_ptr(), 0) };
    }
}

impl Drop for Disabled {
    fn drop(&mut self) {
        self.0.install();
    }
}
