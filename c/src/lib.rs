//! bareperf for C and C++. `include/bareperf.h` documents each function, and what its caller must promise.
//!
//! Nearly every line here takes a pointer from C, so the whole crate may be `unsafe`. It only checks and
//! converts: the work is done by the safe API of the other crates.

#![no_std]
#![deny(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)]
#![allow(clippy::missing_safety_doc, reason = "the header has each function's contract")]

mod counters;
mod fibers;
mod owner;
mod preload;
mod reports;
mod scopes;
mod setup;
mod status;
mod text;

/// Only the assertions inside `core`'s formatting lead here. It stops the process, so nothing unwinds into C.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    // SAFETY: the instruction raises a signal, and never ends.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        core::arch::asm!("ud2", options(noreturn));
        #[cfg(target_arch = "aarch64")]
        core::arch::asm!("udf #0", options(noreturn));
    }
}

/// The compiler's prebuilt helpers name this, though nothing unwinds. It is private in each library.
#[unsafe(no_mangle)]
extern "C" fn rust_eh_personality() {}
