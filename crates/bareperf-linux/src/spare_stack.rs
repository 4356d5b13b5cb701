//! Running deep code for a thread that may have little stack left.

#![allow(unsafe_code, reason = "calls a closure on another stack")]

use core::mem::ManuallyDrop;
use core::ptr::{self, NonNull};
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::mapping::{self, Anonymous};
use crate::signals::{self, AlternateStack};
use crate::{Errno, arch};

/// Far more than opening events takes, even unoptimised. Only the pages that are used take memory.
const STACK_BYTES: usize = 1 << 20;

/// One stack is kept between uses. Threads that come meanwhile map their own.
static KEPT: AtomicPtr<u8> = AtomicPtr::new(ptr::null_mut());

/// What becomes of signals that arrive meanwhile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signals {
    /// They wait, so the work must not.
    Wait,
    /// They are delivered as usual.
    Arrive,
}

/// Runs `work` on a stack that is mapped for the purpose. A panic in it aborts.
pub fn on_spare_stack<R>(signals: Signals, work: impl FnOnce() -> R) -> Result<R, Errno> {
    let mut work = Some(work);
    let mut result = None;
    run(signals, &mut || result = work.take().map(|work| work()))?;
    result.ok_or(Errno::EINVAL)
}

fn run(meanwhile: Signals, work: &mut dyn FnMut()) -> Result<(), Errno> {
    let stack = match NonNull::new(KEPT.swap(ptr::null_mut(), Acquire)) {
        Some(kept) => kept,
        None => ManuallyDrop::new(Anonymous::with_guard_page(STACK_BYTES)?).start(),
    };
    signals::undisturbed(|usual| {
        let in_use = AlternateStack::in_use();
        let mut elsewhere = || {
            // Once we have left it, the kernel would start the next handler on top of the running one.
            let _disabled = in_use.map(AlternateStack::disable);
            if meanwhile == Signals::Arrive { usual.apply_during(&mut *work) } else { work() }
        };
        // SAFETY: the stack is ours until it is put back below.
        unsafe { call_on(stack, &mut elsewhere) };
    });
    if KEPT.compare_exchange(ptr::null_mut(), stack.as_ptr(), Release, Relaxed).is_err() {
        // SAFETY: nothing runs on it any more.
        unsafe { mapping::unmap(stack, STACK_BYTES) };
    }
    Ok(())
}

/// # Safety
/// `stack` must be a mapping of `STACK_BYTES` that nothing else uses.
unsafe fn call_on(stack: NonNull<u8>, mut work: &mut dyn FnMut()) {
    unsafe extern "C" fn call(work: *mut ()) {
        // SAFETY: `call_on` passes a pointer to its own `work`.
        unsafe { (*work.cast::<&mut dyn FnMut()>())() }
    }
    // SAFETY: the caller's promise, and the top is aligned to a page.
    unsafe { arch::call_on_stack((&raw mut work).cast(), call, stack.as_ptr().add(STACK_BYTES)) };
}

#[cfg(test)]
mod tests {
    use core::hint::black_box;

    #[test]
    fn work_runs_elsewhere_and_hands_back_its_result() {
        let here = 0u8;
        let there = super::on_spare_stack(super::Signals::Wait, address_of_a_local).unwrap();
        assert!(there.abs_diff((&raw const here).addr()) > 4096);
        assert!(address_of_a_local().abs_diff((&raw const here).addr()) < 4096);
    }

    #[inline(never)]
    fn address_of_a_local() -> usize {
        let local = 0u8;
        black_box(&raw const local).addr()
    }
}
