//! The least unsafe code that does each row's work: the seqlock and the register, with no check for
//! a fork, another width or an error.

#![allow(unsafe_code, reason = "that is what a floor is")]

use std::arch::asm;
use std::cell::Cell;
use std::mem::MaybeUninit;

use bareperf_rig::reference::RawEvent;

/// The page of a hardware event that is on a register.
#[derive(Debug)]
pub(crate) struct Page(*const u8, RawEvent);

impl Page {
    /// A generic hardware event, by its number.
    pub(crate) fn open(event: u32) -> Self {
        Self::of_config(event.into())
    }

    /// That event on each kind of core of a hybrid CPU.
    #[cfg(target_arch = "x86_64")]
    pub(crate) fn open_pair(event: u32) -> [Self; 2] {
        ["cpu_core", "cpu_atom"].map(|pmu| {
            let text = std::fs::read_to_string(format!("/sys/bus/event_source/devices/{pmu}/type"))
                .expect("a hybrid CPU");
            Self::of_config(text.trim().parse::<u64>().expect("a number") << 32 | u64::from(event))
        })
    }

    fn of_config(config: u64) -> Self {
        let user_reads = if cfg!(target_arch = "aarch64") { 0b10 } else { 0 };
        let event = RawEvent::open(0, 0, |attr| (attr.config, attr.config1) = (config, user_reads))
            .expect("a hardware event");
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
#[inline(always)]
fn scope(
    sums: &[Cell<u64>; 4],
    clock: impl Fn() -> u64,
    region: impl Fn() -> [u64; 2],
) -> MaybeUninit<()> {
    let (begin, [first, second], end) = (clock(), region(), clock());
    for (sum, amount) in sums.iter().zip([1, end.wrapping_sub(begin), first, second]) {
        sum.set(sum.get().wrapping_add(amount));
    }
    MaybeUninit::new(())
}

#[inline(never)]
pub(crate) fn empty_scope((pages, sums): &([Page; 2], [Cell<u64>; 4])) -> MaybeUninit<()> {
    scope(sums, timestamp, || region(pages))
}

/// The C library goes through the vDSO.
#[cfg(target_arch = "x86_64")]
#[inline(never)]
pub(crate) fn scope_by_the_kernels_clock(
    (pages, sums): &([Page; 2], [Cell<u64>; 4]),
) -> MaybeUninit<()> {
    let clock = || {
        let mut time = MaybeUninit::<libc::timespec>::uninit();
        // SAFETY: this clock always exists, so the call fills the place.
        let time = unsafe {
            libc::clock_gettime(libc::CLOCK_MONOTONIC, time.as_mut_ptr());
            time.assume_init()
        };
        (time.tv_sec * 1_000_000_000 + time.tv_nsec) as u64
    };
    scope(sums, clock, || region(pages))
}

/// Counts a call, and counts down to the next one to measure.
#[inline(never)]
pub(crate) fn skipped_call([calls, countdown]: &[Cell<i64>; 2]) -> MaybeUninit<()> {
    countdown.set(countdown.get() - 1);
    if countdown.get() != 0 {
        calls.set(calls.get() + 1);
    }
    MaybeUninit::new(())
}

/// An event's part for each kind of core. There is no check for a register that a core lacks, or for an eviction.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn hybrid_count([first, second]: &[Page; 2]) -> u64 {
    let count;
    // SAFETY: the pages are those of this thread's events.
    unsafe {
        asm!(
            "2: mov {locks:e}, [{a} + 8]", "add {locks:e}, [{b} + 8]", "mov ecx, [{a} + 12]", "or ecx, [{b} + 12]", "dec ecx", "js 2b",
            "rdpmc", "movsx rdx, dx", "shl rdx, 32", "add rax, rdx", "add rax, [{a} + 16]", "add rax, [{b} + 16]",
            "sub {locks:e}, [{a} + 8]", "cmp {locks:e}, [{b} + 8]", "jne 2b",
            a = in(reg) first.0, b = in(reg) second.0, locks = out(reg) _, out("rax") count, out("rcx") _, out("rdx") _, options(nostack),
        );
    }
    count
}

#[cfg(target_arch = "x86_64")]
#[inline(never)]
pub(crate) fn hybrid_read<const N: usize>(pairs: &[[Page; 2]; N]) -> MaybeUninit<[u64; N]> {
    MaybeUninit::new(pairs.each_ref().map(hybrid_count))
}

#[cfg(target_arch = "x86_64")]
#[inline(never)]
pub(crate) fn hybrid_scope(
    ([first, second], sums): &([[Page; 2]; 2], [Cell<u64>; 4]),
) -> MaybeUninit<()> {
    scope(sums, timestamp, || {
        let begin = [hybrid_count(first), hybrid_count(second)];
        [hybrid_count(first).wrapping_sub(begin[0]), hybrid_count(second).wrapping_sub(begin[1])]
    })
}

/// Reads each event twice: with its times from its register if it has one, or else by `read(2)`.
#[inline(never)]
pub(crate) fn multiplexed_scope(pages: &[Page; 8]) -> MaybeUninit<()> {
    for page in pages.iter().chain(pages) {
        // SAFETY: the page is mapped, and has its index there.
        if unsafe { page.0.add(12).cast::<u32>().read_volatile() } == 0 {
            std::hint::black_box(read_by_syscall::<3>(&page.1.fd()));
        } else {
            std::hint::black_box(read_with_times(page.start()));
        }
    }
    MaybeUninit::new(())
}

#[cfg(target_arch = "aarch64")]
#[inline(never)]
pub(crate) fn read_with_times(page: &u8) -> MaybeUninit<[u64; 3]> {
    let (count, enabled, running);
    // SAFETY: the page is that of this thread's event, and has a clock.
    unsafe {
        asm!(
            "2: ldp w9, w10, [{page}, #8]", "cbz w10, 5f",
            "adr x11, 3f - 8", "add x11, x11, x10, lsl #3", "br x11",
            "3:",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30",
            "mrs x11, pmevcntr\\n\\()_el0", "b 4f",
            ".endr",
            "mrs x11, pmccntr_el0",
            "4: mrs x13, cntvct_el0", "ldp x14, x15, [{page}, #48]", "lsr x10, x14, #32", "lsr x14, x14, #16",
            "umulh x12, x13, x10", "mul x13, x13, x10", "lsr x13, x13, x14", "neg x14, x14", "lsl x12, x12, x14", "orr x13, x13, x12",
            "add x13, x13, x15", "ldp x14, x15, [{page}, #24]", "add x14, x14, x13", "add x15, x15, x13",
            "ldp x10, x12, [{page}, #8]", "cmp w9, w10", "b.ne 2b", "5: add x12, x12, w11, sxtw",
            page = in(reg) page, out("x12") count, out("x14") enabled, out("x15") running,
            out("x9") _, out("x10") _, out("x11") _, out("x13") _, options(nostack),
        );
    }
    MaybeUninit::new([count, enabled, running])
}

#[cfg(target_arch = "x86_64")]
#[inline(never)]
pub(crate) fn read_with_times(page: &u8) -> MaybeUninit<[u64; 3]> {
    let (count, enabled, running);
    // SAFETY: the page is that of this thread's event, and has a clock.
    unsafe {
        asm!(
            "2: mov {lock:e}, [{page} + 8]", "mov ecx, [{page} + 12]", "dec ecx", "js 3f",
            "rdpmc", "movsx rdx, dx", "shl rdx, 32", "add rax, [{page} + 16]", "lea {count}, [rax + rdx]",
            "rdtsc", "shl rdx, 32", "or rax, rdx", "mov edx, [{page} + 52]", "mul rdx",
            "mov ecx, [{page} + 50]", "shrd rax, rdx, cl", "add rax, [{page} + 56]",
            "mov rcx, [{page} + 32]", "add rcx, rax", "add rax, [{page} + 24]", "mov rdx, rax",
            "cmp {lock:e}, [{page} + 8]", "jne 2b", "3:",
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

/// Opens a running counter of page faults in user space, and closes it.
pub(crate) fn open_and_close() {
    // The first version of the attr: a software event, its size, its number, and no kernel.
    let attr: [u64; 8] = [1 | 64 << 32, 2, 0, 0, 0, 1 << 5, 0, 0];
    // SAFETY: the kernel only reads the attr.
    unsafe {
        let fd = syscalls::syscall!(
            syscalls::Sysno::perf_event_open,
            attr.as_ptr(),
            0,
            -1isize,
            -1isize,
            0
        );
        let _ = syscalls::syscall!(syscalls::Sysno::close, fd.expect("an event"));
    }
}
