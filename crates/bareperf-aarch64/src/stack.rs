//! Calling a function on another stack.

#![allow(unsafe_code, reason = "moves the stack pointer")]

/// Calls `function(argument)` with the stack pointer at `top`.
///
/// # Safety
/// `top` must be aligned to 16 bytes, with enough memory below it that nothing else uses.
#[unsafe(naked)]
pub unsafe extern "C" fn call_on_stack(
    argument: *mut (),
    function: unsafe extern "C" fn(*mut ()),
    top: *mut u8,
) {
    // The frame pointer leads an unwinder back to the first stack.
    core::arch::naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, -16]!",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "mov x29, sp",
        ".cfi_def_cfa_register x29",
        "mov sp, x2",
        "blr x1",
        "mov sp, x29",
        ".cfi_def_cfa_register sp",
        "ldp x29, x30, [sp], 16",
        ".cfi_def_cfa_offset 0",
        "ret",
        ".cfi_endproc",
    )
}
