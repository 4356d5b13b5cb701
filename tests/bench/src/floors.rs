//! The least unsafe code that does each row's work: the seqlock and the register, with no check for
//! a fork, another width or an error.

#![allow(unsafe_code, reason = "that is what a floor is")]

use std::arch::asm;
use std::cell::Cell;
use std::mem::MaybeUninit;

use bareperf_rig::reference::RawEvent;

/// The page of a hardware event that is on a register.
#[derive(Debug)]
pub(crate) struct Page(*const u8, #[allow(dead_code, reason = "keeps the event open")] RawEvent);

impl Page {
    /// A generic hardware event, by its number.
    pub(crate) fn open(event: u32) -> Self {
        let user_reads = if cfg!(target_arch = "aarch64") { 0b10 } else { 0 };
        let event =
            RawEvent::open(0, event, |attr| attr.config1 = user_reads).expect("a hardware event");
        Self(event.page_address(), event)
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn count(page: *const u8) -> u64 {
    let count;
    // SAFETY: the page is that of this thread's event.
    unsafe {
        asm!(
            "2: mov {lock:e}, [{page} + 8]", "mov ecx, [{page} + 12]", "dec ecx", "js 2b",
            "rdpmc", "movsx rdx, dx", "shl rdx, 32", "add rax, rdx", "add rax, [{page} + 16]",
            "cmp {lock:e}, [{page} + 8]", "jne 2b",
            page = in(reg) page, lock = out(reg) _, out("rax") count, out("rcx") _, out("rdx") _, options(nostack),
        );
    }
    count
}

#[cfg(target_arch = "aarch64")]
#[inline(always)]
fn count(page: *const u8) -> u64 {
    let count;
    // SAFETY: the page is that of this thread's event.
    unsafe {
        asm!(
            "2: ldp w9, w10, [{page}, #8]", "cbz w10, 2b",
            "adr x11, 3f - 8", "add x11, x11, x10, lsl #3", "br x11",
            "3:",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30",
            "mrs x11, pmevcntr\\n\\()_el0", "b 4f",
            ".endr",
            "mrs x11, pmccntr_el0",
            "4: ldp x10, x12, [{page}, #8]", "cmp w9, w10", "b.ne 2b", "add {count}, x12, w11, sxtw",
            page = in(reg) page, count = lateout(reg) count,
            out("x9") _, out("x10") _, out("x11") _, out("x12") _, options(nostack),
        );
    }
    count
}

#[inline(always)]
pub(crate) fn timestamp() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: Linux lets user space run `rdtsc`.
    return unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(target_arch = "aarch64")]
    {
        let ticks;
        // SAFETY: Linux lets user space read this register.
        unsafe { asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nostack)) };
        ticks
    }
}

#[inline(never)]
pub(crate) fn read(page: &u8) -> MaybeUninit<u64> {
    MaybeUninit::new(count(page))
}

/// One test of the locks' sum serves the whole group.
#[cfg(target_arch = "x86_64")]
#[inline(never)]
pub(crate) fn read_group<const N: usize>(pages: &[Page; N]) -> MaybeUninit<[u64; N]> {
    loop {
        let mut locks = 0u32;
        let counts = pages.each_ref().map(|page| {
            let count;
            // SAFETY: the page is that of this thread's event.
            unsafe {
                asm!(
                    "add {locks:e}, [{page} + 8]", "2: mov ecx, [{page} + 12]", "dec ecx", "js 2b",
                    "rdpmc", "movsx rdx, dx", "shl rdx, 32", "add rax, [{page} + 16]",
                    "sub {locks:e}, [{page} + 8]", "lea {page}, [rax + rdx]",
                    page = inout(reg) (&raw const page.0).read_volatile() as u64 => count, locks = inout(reg) locks,
                    out("rax") _, out("rcx") _, out("rdx") _, options(nostack),
                );
            }
            count
        });
        if locks == 0 {
            return MaybeUninit::new(counts);
        }
    }
}

#[cfg(target_arch = "aarch64")]
#[inline(never)]
pub(crate) fn read_group<const N: usize>(pages: &[Page; N]) -> MaybeUninit<[u64; N]> {
    MaybeUninit::new(pages.each_ref().map(|page| count(page.0)))
}

#[inline(always)]
fn region([first, second]: &[Page; 2]) -> [u64; 2] {
    let begin = [count(first.0), count(second.0)];
    [count(first.0).wrapping_sub(begin[0]), count(second.0).wrapping_sub(begin[1])]
}

#[inline(never)]
pub(crate) fn empty_region(pages: &[Page; 2]) -> MaybeUninit<[u64; 2]> {
    MaybeUninit::new(region(pages))
}

/// Totals the calls, the ticks and both events.
#[inline(never)]
pub(crate) fn empty_scope((pages, sums): &([Page; 2], [Cell<u64>; 4])) -> MaybeUninit<()> {
    let (begin, [first, second], end) = (timestamp(), region(pages), timestamp());
    for (sum, amount) in sums.iter().zip([1, end.wrapping_sub(begin), first, second]) {
        sum.set(sum.get().wrapping_add(amount));
    }
    MaybeUninit::new(())
}

#[cfg(target_arch = "x86_64")]
#[inline(never)]
pub(crate) fn read_with_times(page: &u8) -> MaybeUninit<[u64; 3]> {
    let (count, enabled, running);
    // SAFETY: the page is that of this thread's event, and has a clock.
    unsafe {
        asm!(
            "2: mov {lock:e}, [{page} + 8]", "mov ecx, [{page} + 12]", "dec ecx", "js 2b",
            "rdpmc", "movsx rdx, dx", "shl rdx, 32", "add rax, [{page} + 16]", "lea {count}, [rax + rdx]",
            "rdtsc", "shl rdx, 32", "or rax, rdx", "mov edx, [{page} + 52]", "mul rdx",
            "mov ecx, [{page} + 50]", "shrd rax, rdx, cl", "add rax, [{page} + 56]",
            "mov rcx, [{page} + 32]", "add rcx, rax", "add rax, [{page} + 24]", "mov rdx, rax",
            "cmp {lock:e}, [{page} + 8]", "jne 2b",
            page = in(reg) page, lock = out(reg) _, count = out(reg) count,
            out("rax") _, out("rcx") running, out("rdx") enabled, options(nostack),
        );
    }
    MaybeUninit::new([count, enabled, running])
}

impl Page {
    /// The argument of the floors that take one page.
    pub(crate) fn start(&self) -> &u8 {
        // SAFETY: the page is mapped, and the kernel never changes its first byte.
        unsafe { &*self.0 }
    }
}

/// One `read(2)`, straight to the kernel. Returns the last word.
#[inline(never)]
pub(crate) fn read_by_syscall<const WORDS: usize>(fd: &i32) -> MaybeUninit<u64> {
    let mut words = [MaybeUninit::<u64>::uninit(); WORDS];
    // SAFETY: the kernel writes at most that many bytes.
    let _ =
        unsafe { syscalls::syscall!(syscalls::Sysno::read, *fd, words.as_mut_ptr(), 8 * WORDS) };
    words[WORDS - 1]
}
