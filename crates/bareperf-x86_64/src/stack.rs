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
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov rsp, rdx",
        "call rsi",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}
