//! The kernel's own `clock_gettime`, which runs in user space wherever its clock source allows.

#![allow(unsafe_code, reason = "reads and calls the code that the kernel maps into each process")]

use core::mem::MaybeUninit;
use core::{ptr, slice};

use crate::file;
use crate::process::CLOCK_MONOTONIC;

type ClockGettime = unsafe extern "C" fn(i32, *mut [u64; 2]) -> i32;

const NAME: &[u8] = if cfg!(target_arch = "x86_64") {
    b"__vdso_clock_gettime\0"
} else {
    b"__kernel_clock_gettime\0"
};

/// Reads `CLOCK_MONOTONIC`.
#[derive(Clone, Copy, Debug)]
pub struct MonotonicClock(ClockGettime);

impl MonotonicClock {
    /// One that uses the vDSO, or a system call if that cannot be found.
    #[must_use]
    pub fn find() -> Self {
        in_vdso().map_or(Self::BY_SYSTEM_CALL, Self)
    }

    /// One that makes a system call each time.
    pub const BY_SYSTEM_CALL: Self = {
        unsafe extern "C" fn ask(clock: i32, time: *mut [u64; 2]) -> i32 {
            let now = crate::process::clock_time(clock);
            // SAFETY: the caller passes a place for it.
            unsafe { time.write([now.as_secs(), now.subsec_nanos().into()]) };
            0
        }
        Self(ask)
    };

    /// The time now.
    #[inline(always)]
    #[must_use]
    pub fn nanoseconds(self) -> u64 {
        let mut time = MaybeUninit::new([0; 2]);
        // SAFETY: the function writes at most one `timespec`, and the place starts as zeros.
        let [seconds, nanoseconds] = unsafe {
            (self.0)(CLOCK_MONOTONIC, time.as_mut_ptr());
            time.assume_init()
        };
        seconds.wrapping_mul(1_000_000_000).wrapping_add(nanoseconds)
    }
}

/// The value of one entry of the auxiliary vector, which the kernel gave the program at its start.
#[must_use]
pub fn auxiliary_value(kind: u64) -> Option<u64> {
    let vector = file::read_all("/proc/self/auxv").ok()?;
    let (pairs, _) = vector.as_chunks::<8>().0.as_chunks::<2>();
    let mut entries = pairs.iter().map(|pair| pair.map(u64::from_ne_bytes));
    entries.find(|[found, _]| *found == kind).map(|[_, value]| value)
}

fn in_vdso() -> Option<ClockGettime> {
    const AT_SYSINFO_EHDR: u64 = 33;
    let start: *const u8 = ptr::with_exposed_provenance(
        auxiliary_value(AT_SYSINFO_EHDR).filter(|start| *start != 0)? as usize,
    );
    // A tool such as Valgrind unmaps it, and gives its program another vector than the one in `/proc`.
    if !crate::mapping::is_mapped(start) {
        return None;
    }
    // SAFETY: the kernel maps a whole ELF file there for good, which ends with its section headers.
    let image = unsafe {
        let header = slice::from_raw_parts(start, 64);
        slice::from_raw_parts(
            start,
            number::<8>(header, 40)? + SECTION_BYTES * number::<2>(header, 60)?,
        )
    };
    let function = image.get(offset_of_symbol(image, NAME)?..)?.as_ptr();
    // SAFETY: the symbol of that name is a function of this type.
    Some(unsafe { core::mem::transmute::<*const u8, ClockGettime>(function) })
}

const SECTION_BYTES: usize = 64;

/// A little-endian number of `BYTES`.
fn number<const BYTES: usize>(bytes: &[u8], at: usize) -> Option<usize> {
    let digits = bytes.get(at..)?.first_chunk::<BYTES>()?;
    Some(digits.iter().rev().fold(0, |number, digit| number << 8 | usize::from(*digit)))
}

/// Where a dynamic symbol is in a 64-bit ELF file.
fn offset_of_symbol(image: &[u8], name: &[u8]) -> Option<usize> {
    const SHT_DYNSYM: usize = 11;
    let (sections, _) = image.get(number::<8>(image, 40)?..)?.as_chunks::<SECTION_BYTES>();
    let contents =
        |section: &[u8]| image.get(number::<8>(section, 24)?..)?.get(..number::<8>(section, 32)?);
    let table = sections.iter().find(|section| number::<4>(*section, 4) == Some(SHT_DYNSYM))?;
    let names = contents(sections.get(number::<4>(table, 40)?)?)?;
    let has_the_name = |symbol: &&[u8; 24]| {
        number::<4>(*symbol, 0)
            .and_then(|start| names.get(start..))
            .is_some_and(|text| text.starts_with(name))
    };
    let symbol = contents(table)?.as_chunks().0.iter().find(has_the_name)?;
    let section = sections.get(number::<2>(symbol, 6)?)?;
    number::<8>(symbol, 8)?
        .checked_sub(number::<8>(section, 16)?)?
        .checked_add(number::<8>(section, 24)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_vdso_is_found_and_agrees_with_the_system_call() {
        let vdso = MonotonicClock(in_vdso().unwrap());
        let times = [MonotonicClock::BY_SYSTEM_CALL, vdso, MonotonicClock::BY_SYSTEM_CALL]
            .map(MonotonicClock::nanoseconds);
        assert!(times.is_sorted() && times[0] > 0, "{times:?}");
    }
}
