//! Threads' stacks and exits.

#![allow(unsafe_code, reason = "the stack below the stack pointer, and the C library's threads")]

use std::ffi::c_void;
use std::hint::black_box;
use std::ptr;

const PAINTED: usize = 256 << 10;
const PAINT: u64 = 0x5aa5_c33c_0ff0_9669;
/// Room for the measuring code's own frames. Anything up to this is reported as this.
const MARGIN: usize = 256;

/// The most bytes of stack that `work` takes, on a new thread.
pub fn stack_taken_by(work: impl FnOnce() + Send) -> usize {
    #[inline(never)]
    fn call(work: impl FnOnce()) {
        work();
    }
    let measure = || {
        let here = 0u64;
        let top = black_box(&raw const here).expose_provenance();
        // Unoptimised code needs more room for itself.
        let margin = if cfg!(debug_assertions) { 8 * MARGIN } else { MARGIN };
        let word = |depth: usize| ptr::with_exposed_provenance_mut::<u64>(top - depth);
        let depths = || (margin..PAINTED).step_by(8);
        for depth in depths() {
            // SAFETY: the thread's stack reaches that far, and nothing lives there yet.
            unsafe { word(depth).write_volatile(PAINT) };
        }
        call(work);
        // SAFETY: as above.
        depths().rfind(|depth| unsafe { word(*depth).read_volatile() } != PAINT).unwrap_or(margin)
    };
    let thread = std::thread::Builder::new().stack_size(2 * PAINTED);
    std::thread::scope(|scope| {
        thread.spawn_scoped(scope, measure).expect("a thread").join().expect("no panic")
    })
}

/// Runs `work` on a thread with the smallest stack that the C library allows: 16 KiB on x86_64.
pub fn on_the_smallest_stack(work: fn()) {
    extern "C" fn start(work: *mut c_void) -> *mut c_void {
        // SAFETY: it points to the caller's `work`, which outlives this thread.
        unsafe { (*work.cast::<fn()>())() };
        ptr::null_mut()
    }
    // SAFETY: the attributes are initialised before use, and the thread is joined.
    unsafe {
        let (mut attributes, mut thread) = std::mem::zeroed();
        libc::pthread_attr_init(&raw mut attributes);
        assert_eq!(
            libc::pthread_attr_setstacksize(&raw mut attributes, libc::PTHREAD_STACK_MIN),
            0
        );
        assert_eq!(
            libc::pthread_create(
                &raw mut thread,
                &attributes,
                start,
                (&raw const work).cast_mut().cast()
            ),
            0
        );
        libc::pthread_join(thread, ptr::null_mut());
    }
}

/// Runs `work` in this round of the calling thread's key destructors, from 1. The fourth is the last.
pub fn at_thread_exit(round: u32, work: fn()) {
    struct Pending(libc::pthread_key_t, u32, fn());
    unsafe extern "C" fn destructor(pending: *mut c_void) {
        // SAFETY: it is the leaked value from below, and the key is alive.
        unsafe {
            let Pending(key, rounds_left, work) = &mut *pending.cast();
            *rounds_left -= 1;
            if *rounds_left > 0 {
                libc::pthread_setspecific(*key, pending);
            } else {
                work();
                libc::pthread_key_delete(*key);
            }
        }
    }
    let pending = Box::leak(Box::new(Pending(0, round, work)));
    // SAFETY: the value is never freed.
    unsafe {
        assert_eq!(libc::pthread_key_create(&raw mut pending.0, Some(destructor)), 0);
        libc::pthread_setspecific(pending.0, ptr::from_mut(pending).cast());
    }
}
