//! Thread counters. Nothing here needs a C library.

use core::ffi::{c_char, c_int, c_uint};
use core::fmt::Write;
use core::mem::MaybeUninit;
use core::slice;

use bareperf::__private::ShownName;
use bareperf::{
    EventList, MAX_EVENTS, Pid, ReadPath, ThreadCounters, Tid, current_pid, current_tid,
};
use bareperf_linux::{PagesView, map_zeros};

use crate::owner::{has_thread_pointer, plus_thread_pointer};
use crate::status::{self, *};
use crate::text::Message;

pub const BAREPERF_MAX_EVENTS: usize = 16;
const _: () = assert!(BAREPERF_MAX_EVENTS == MAX_EVENTS);

type Read = unsafe extern "C" fn(&bareperf_counters, *mut u64, usize) -> Status;

/// It lives in a mapping of its own.
#[repr(C)]
#[allow(non_camel_case_types, reason = "its name in C")]
pub struct bareperf_counters {
    /// Made for the number of events, if registers serve them all. It must be the first field.
    read: Read,
    /// The owner's thread pointer plus the number of events, so that one comparison checks both.
    owner_plus_length: usize,
    pages: PagesView,
    /// `None` in a program that has no thread pointers.
    owner: Option<usize>,
    /// A new thread may have the pointer of one that has exited, but not its id.
    opener: (Pid, Tid),
    counters: ThreadCounters,
    events: EventList,
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bareperf_counters_open(
    counters: *mut *mut bareperf_counters,
    events: *const c_char,
    message: *mut c_char,
    capacity: usize,
) -> Status {
    // SAFETY: each pointer is null, or as the header says.
    unsafe {
        let mut message = Message::new(message, capacity);
        if counters.is_null() {
            return message.fail(BAREPERF_ERROR_BAD_ARGUMENT, "the place for the counters is null");
        }
        counters.write(core::ptr::null_mut());
        status::of(message.with_room(|message| {
            let events = message.events(events)?;
            let opened = open(events).map_err(|why| message.fail(of_counters(why), why))?;
            let place = map_zeros(size_of::<bareperf_counters>(), usize::MAX)
                .map_err(|_| message.fail(BAREPERF_ERROR_LIMIT, "out of memory"))?;
            place.cast().write(opened);
            counters.write(place.cast().as_ptr());
            Ok(())
        }))
    }
}

fn open(events: EventList) -> Result<bareperf_counters, bareperf::Error> {
    const fn quick_reads<const HAS_OWNER: bool>() -> [Read; 4] {
        [
            read_quickly::<1, HAS_OWNER>,
            read_quickly::<2, HAS_OWNER>,
            read_quickly::<3, HAS_OWNER>,
            read_quickly::<4, HAS_OWNER>,
        ]
    }
    let counters = ThreadCounters::open(&events)?;
    // SAFETY: there is one.
    let owner = has_thread_pointer().then(|| unsafe { plus_thread_pointer(0) });
    let quick = if owner.is_some() { quick_reads::<true>() } else { quick_reads::<false>() };
    let pages = counters.fast_pages();
    let read = pages.and(quick.get(events.len().wrapping_sub(1)).copied());
    Ok(bareperf_counters {
        read: read.unwrap_or(read_in_any_way),
        owner_plus_length: owner.unwrap_or(0).wrapping_add(events.len()),
        pages: pages.unwrap_or_else(PagesView::empty),
        owner,
        opener: (current_pid(), current_tid()),
        counters,
        events,
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bareperf_counters_close(counters: *mut bareperf_counters) {
    if !counters.is_null() {
        // SAFETY: it came from an open, and is not used again. Closing reads no register, and so is right on any thread.
        unsafe {
            counters.drop_in_place();
            let _ = syscalls::syscall!(
                syscalls::Sysno::munmap,
                counters,
                size_of::<bareperf_counters>()
            );
        }
    }
}

/// Two pointers that share a bit are not null, and real ones nearly always do, so one test serves for both. It is
/// assembly because the compiler would load the function's address apart from the jump.
#[unsafe(no_mangle)]
#[unsafe(naked)]
pub unsafe extern "C" fn bareperf_counters_read(
    counters: *const bareperf_counters,
    values: *mut u64,
    capacity: usize,
) -> Status {
    #[cfg(target_arch = "x86_64")]
    core::arch::naked_asm!("test rdi, rsi", "jz {}", "jmp [rdi]", sym read_unless_null);
    #[cfg(target_arch = "aarch64")]
    core::arch::naked_asm!("tst x0, x1", "b.eq 2f", "ldr x16, [x0]", "br x16", "2: b {}", sym read_unless_null);
}

#[cold]
#[inline(never)]
unsafe extern "C" fn read_unless_null(
    counters: *const bareperf_counters,
    values: *mut u64,
    capacity: usize,
) -> Status {
    // SAFETY: as for the caller.
    match unsafe { counters.as_ref() } {
        // SAFETY: the same.
        Some(counters) if !values.is_null() => unsafe {
            (counters.read)(counters, values, capacity)
        },
        _ => BAREPERF_ERROR_BAD_ARGUMENT,
    }
}

unsafe extern "C" fn read_quickly<const N: usize, const HAS_OWNER: bool>(
    counters: &bareperf_counters,
    values: *mut u64,
    capacity: usize,
) -> Status {
    // SAFETY: with an owner there are thread pointers. The pages live as long as the counters, and `values` has
    // room for `capacity`.
    unsafe {
        let sum = if HAS_OWNER { plus_thread_pointer(capacity) } else { capacity };
        if sum != counters.owner_plus_length {
            return read_with_spare_room::<N, HAS_OWNER>(counters, values, sum);
        }
        store::<N>(counters, values)
    }
}

/// `sum` is the caller's thread pointer plus the capacity.
#[cold]
#[inline(never)]
unsafe extern "C" fn read_with_spare_room<const N: usize, const HAS_OWNER: bool>(
    counters: &bareperf_counters,
    values: *mut u64,
    sum: usize,
) -> Status {
    // SAFETY: as for the caller.
    unsafe {
        let capacity = if HAS_OWNER { sum.wrapping_sub(plus_thread_pointer(0)) } else { sum };
        counters.check(capacity).err().unwrap_or_else(|| store::<N>(counters, values))
    }
}

#[inline(always)]
unsafe fn store<const N: usize>(counters: &bareperf_counters, values: *mut u64) -> Status {
    // SAFETY: the pages live as long as the counters, and the caller has checked the thread and the room.
    unsafe {
        let Some(counts) = counters.pages.read_counts::<N>() else {
            return read_in_any_way(counters, values, N);
        };
        values.cast::<[u64; N]>().write_unaligned(counts);
    }
    BAREPERF_OK
}

#[inline(never)]
unsafe extern "C" fn read_in_any_way(
    counters: &bareperf_counters,
    values: *mut u64,
    capacity: usize,
) -> Status {
    // SAFETY: `values` has room for `capacity`.
    let places = unsafe { counters.places(values, capacity) };
    status::of(places.and_then(|places| {
        let mut counts = [0; MAX_EVENTS];
        let counts = counts.get_mut(..places.len()).unwrap_or_default();
        if !counters.counters.read_registers_into(counts) {
            counters.check_by_id()?;
            counters.counters.read_into(counts).map_err(of_counters)?;
        }
        fill(places, counts.iter().copied());
        Ok(())
    }))
}

fn fill(places: &mut [MaybeUninit<u64>], counts: impl Iterator<Item = u64>) {
    for (place, count) in places.iter_mut().zip(counts) {
        place.write(count);
    }
}

impl bareperf_counters {
    #[inline(always)]
    fn check(&self, capacity: usize) -> Result<(), Status> {
        // SAFETY: with an owner there are thread pointers.
        if self.owner.is_some_and(|owner| owner != unsafe { plus_thread_pointer(0) }) {
            return Err(BAREPERF_ERROR_WRONG_THREAD);
        }
        if capacity < self.events.len() { Err(BAREPERF_ERROR_SHORT_BUFFER) } else { Ok(()) }
    }

    /// The events of a thread that has exited are on no register, so only a read by system call needs this.
    fn check_by_id(&self) -> Result<(), Status> {
        match self.opener {
            (_, thread) if thread == current_tid() => Ok(()),
            (process, _) if process == current_pid() => Err(BAREPERF_ERROR_WRONG_THREAD),
            _ => Err(BAREPERF_ERROR_FORKED),
        }
    }

    /// A place for each event's value, if this thread may read them.
    #[inline(always)]
    unsafe fn places<'a>(
        &self,
        values: *mut u64,
        capacity: usize,
    ) -> Result<&'a mut [MaybeUninit<u64>], Status> {
        self.check(capacity)?;
        if values.is_null() {
            return Err(BAREPERF_ERROR_BAD_ARGUMENT);
        }
        // SAFETY: the caller lends at least that many.
        Ok(unsafe { slice::from_raw_parts_mut(values.cast(), self.events.len()) })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bareperf_counters_read_timed(
    counters: *const bareperf_counters,
    values: *mut u64,
    capacity: usize,
    nanoseconds: *mut u64,
) -> Status {
    // SAFETY: each pointer is null, or as the header says.
    let read = || unsafe {
        let counters = counters
            .as_ref()
            .filter(|_| !nanoseconds.is_null())
            .ok_or(BAREPERF_ERROR_BAD_ARGUMENT)?;
        let places = counters.places(values, capacity)?;
        let running = if let Some((counts, times)) = counters.counters.read_registers_timed() {
            fill(places, counts.iter().copied());
            times.running
        } else {
            counters.check_by_id()?;
            let counts = counters.counters.read().map_err(of_counters)?;
            fill(places, counts.iter().map(|count| count.raw()));
            counts.first().map_or(0, |count| count.times().running)
        };
        nanoseconds.write(running);
        Ok(())
    };
    status::of(read())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bareperf_counters_since(
    counters: *const bareperf_counters,
    begin: *const u64,
    values: *mut u64,
    capacity: usize,
) -> Status {
    let mut ends = MaybeUninit::<[u64; MAX_EVENTS]>::uninit();
    let ends = ends.as_mut_ptr().cast::<u64>();
    // SAFETY: each pointer is null, or as the header says. A read that works fills a value for each event.
    unsafe {
        let Some(counters) = counters.as_ref().filter(|_| !begin.is_null() && !values.is_null())
        else {
            return BAREPERF_ERROR_BAD_ARGUMENT;
        };
        let length = counters.events.len();
        let status = (counters.read)(counters, ends, length.min(capacity));
        for event in 0..if status == BAREPERF_OK { length } else { 0 } {
            *values.add(event) = ends.add(event).read().wrapping_sub(*begin.add(event));
        }
        status
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bareperf_counters_length(counters: *const bareperf_counters) -> usize {
    // SAFETY: it is null, or came from an open.
    unsafe { counters.as_ref() }.map_or(0, |counters| counters.events.len())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bareperf_counters_name(
    counters: *const bareperf_counters,
    index: usize,
    name: *mut c_char,
    capacity: usize,
) -> Status {
    // SAFETY: each pointer is null, or as the header says.
    let (counters, mut text) = unsafe { (counters.as_ref(), Message::new(name, capacity)) };
    let both = counters
        .and_then(|counters| counters.events.get(index).zip(counters.counters.events().get(index)));
    let Some((named, opened)) = both.filter(|_| !name.is_null()) else {
        return BAREPERF_ERROR_BAD_ARGUMENT;
    };
    let _ = write!(text, "{}", ShownName { name: named.name(), is_narrowed: opened.is_narrowed() });
    if text.is_cut { BAREPERF_ERROR_SHORT_BUFFER } else { BAREPERF_OK }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bareperf_counters_in_user_space(
    counters: *const bareperf_counters,
    message: *mut c_char,
    capacity: usize,
) -> c_int {
    // SAFETY: each pointer is null, or as the header says.
    let (counters, mut message) = unsafe { (counters.as_ref(), Message::new(message, capacity)) };
    let Some(counters) = counters.filter(|counters| counters.check(MAX_EVENTS).is_ok()) else {
        return message.fail(0, "the counters are null, or belong to another thread");
    };
    let path = counters.counters.read_path();
    let _ = write!(message, "{path}");
    (path == ReadPath::UserSpace).into()
}

#[unsafe(no_mangle)]
pub extern "C" fn bareperf_protect_descriptors(lowest: c_uint) {
    bareperf::set_descriptor_floor(lowest);
    bareperf::guard_descriptors();
}
