//! Thread-local storage with no std.

/// Defines `fn $name() -> *const $type`, which gives memory of the calling thread's own that starts as zeros.
///
/// It is in the block that the C library sets up with each thread, so reaching it calls nothing.
#[macro_export]
macro_rules! thread_local_zeros {
    ($name:ident, $symbol:literal, $type:ty) => {
        core::arch::global_asm!(
            concat!(".pushsection .tbss.", $symbol, ", \"awT\", @nobits"),
            concat!(".globl ", $symbol, "\n.hidden ", $symbol, "\n.type ", $symbol, ", @object"),
            ".balign {align}",
            concat!($symbol, ": .zero {size}"),
            ".popsection",
            align = const align_of::<$type>(),
            size = const size_of::<$type>(),
        );

        #[inline(always)]
        fn $name() -> *const $type {
            let address;
            // SAFETY: the ABI's sequence for the initial-exec model, which changes only its outputs.
            unsafe {
                core::arch::asm!(
                    concat!("mov {address}, qword ptr [rip + ", $symbol, "@gottpoff]"),
                    "add {address}, qword ptr fs:[0]",
                    address = out(reg) address,
                    options(nostack, readonly),
                );
            }
            address
        }
    };
}
