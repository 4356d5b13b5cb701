//! Telling one thread from another in an instruction or two, by the register that points to its storage.

use core::arch::asm;

/// Whether [`plus_thread_pointer`] may be called. With no C library, nothing may be where it looks.
#[cfg(target_arch = "x86_64")]
pub(crate) fn has_thread_pointer() -> bool {
    const ARCH_GET_FS: usize = 0x1003;
    let mut base = 0usize;
    // SAFETY: the kernel writes one word.
    let _ = unsafe { syscalls::syscall!(syscalls::Sysno::arch_prctl, ARCH_GET_FS, &raw mut base) };
    // SAFETY: where there is such storage, the ABI puts its own address first.
    base != 0 && unsafe { plus_thread_pointer(0) } == base
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(crate) unsafe fn plus_thread_pointer(mut addend: usize) -> usize {
    // SAFETY: the caller has asked `has_thread_pointer`.
    unsafe { asm!("add {}, qword ptr fs:[0]", inout(reg) addend, options(nostack, readonly)) };
    addend
}

#[cfg(target_arch = "aarch64")]
pub(crate) fn has_thread_pointer() -> bool {
    // SAFETY: any thread may read the register.
    unsafe { plus_thread_pointer(0) != 0 }
}

#[cfg(target_arch = "aarch64")]
#[inline(always)]
pub(crate) unsafe fn plus_thread_pointer(addend: usize) -> usize {
    let pointer: usize;
    // SAFETY: any thread may read the register.
    unsafe { asm!("mrs {}, tpidr_el0", out(reg) pointer, options(nostack, nomem)) };
    pointer.wrapping_add(addend)
}
