//! The little that a program needs when it has no libc: an entry point, output, and the memory
//! functions that the compiler calls.

#![no_std]

// The targets that have no operating system bring their own.
#[cfg(target_os = "linux")]
mod compiler_support;

use core::fmt;

use syscalls::{Sysno, syscall};

/// Makes `$main`, a `fn() -> u8`, the program.
#[macro_export]
macro_rules! entry {
    ($main:path) => {
        extern "C" fn start() -> ! {
            $crate::exit($main())
        }

        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        extern "C" fn _start() -> ! {
            #[cfg(target_arch = "x86_64")]
            core::arch::naked_asm!("xor ebp, ebp", "call {}", sym start);
            #[cfg(target_arch = "aarch64")]
            core::arch::naked_asm!("mov x29, xzr", "bl {}", sym start);
        }
    };
}

/// Ends the process.
pub fn exit(status: u8) -> ! {
    loop {
        // SAFETY: the call touches no memory.
        let _ = unsafe { syscall!(Sysno::exit_group, status) };
    }
}

/// Standard output.
pub struct Stdout;

impl fmt::Write for Stdout {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // SAFETY: the kernel only reads the text.
        match unsafe { syscall!(Sysno::write, 1, text.as_ptr(), text.len()) } {
            Ok(written) if written == text.len() => Ok(()),
            _ => Err(fmt::Error),
        }
    }
}

/// Takes one page fault for each of `pages`. False if there is no memory.
pub fn touch_pages(pages: usize) -> bool {
    // Far enough apart for any page size.
    const STRIDE: usize = 64 << 10;
    const READ_WRITE: usize = 3;
    const PRIVATE_ANONYMOUS: usize = 0x22;
    const NO_HUGE_PAGES: usize = 15;
    // SAFETY: every write is inside the new mapping.
    unsafe {
        let Ok(start) =
            syscall!(Sysno::mmap, 0, pages * STRIDE, READ_WRITE, PRIVATE_ANONYMOUS, -1isize, 0)
        else {
            return false;
        };
        let _ = syscall!(Sysno::madvise, start, pages * STRIDE, NO_HUGE_PAGES);
        (0..pages).for_each(|page| ((start + page * STRIDE) as *mut u8).write_volatile(1));
    }
    true
}
