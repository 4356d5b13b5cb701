//! The functions that compiled code expects of libc. Volatile accesses keep the compiler from
//! turning these loops back into calls of themselves.

#[unsafe(no_mangle)]
unsafe extern "C" fn memcpy(to: *mut u8, from: *const u8, len: usize) -> *mut u8 {
    // SAFETY: C's contract: both ranges are valid.
    (0..len).for_each(|at| unsafe { to.add(at).write_volatile(from.add(at).read_volatile()) });
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memmove(to: *mut u8, from: *const u8, len: usize) -> *mut u8 {
    let backwards = to.cast_const() > from;
    let positions = (0..len).map(|at| if backwards { len - 1 - at } else { at });
    // SAFETY: C's contract: both ranges are valid.
    positions.for_each(|at| unsafe { to.add(at).write_volatile(from.add(at).read_volatile()) });
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memset(to: *mut u8, byte: i32, len: usize) -> *mut u8 {
    // SAFETY: C's contract: the range is valid.
    (0..len).for_each(|at| unsafe { to.add(at).write_volatile(byte as u8) });
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memcmp(left: *const u8, right: *const u8, len: usize) -> i32 {
    // SAFETY: C's contract: both ranges are valid.
    let byte = |side: *const u8, at: usize| i32::from(unsafe { side.add(at).read_volatile() });
    (0..len)
        .map(|at| byte(left, at) - byte(right, at))
        .find(|difference| *difference != 0)
        .unwrap_or(0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bcmp(left: *const u8, right: *const u8, len: usize) -> i32 {
    // SAFETY: the same contract.
    unsafe { memcmp(left, right, len) }
}

/// The prebuilt `core` names this, though nothing unwinds.
#[unsafe(no_mangle)]
extern "C" fn rust_eh_personality() {}

/// On aarch64 the compiler's atomics bring a constructor that calls this. Nothing runs it, so they
/// use the instructions that every CPU has.
#[cfg(target_arch = "aarch64")]
#[unsafe(no_mangle)]
extern "C" fn getauxval(_: u64) -> u64 {
    0
}
