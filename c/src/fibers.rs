//! Fibers, which live in the caller's memory.

use core::mem::MaybeUninit;

use bareperf_probe::__private::current;
use bareperf_probe::Fiber;

use crate::scopes::bareperf_site;
use crate::status::{self, *};

#[repr(C)]
#[allow(non_camel_case_types, reason = "its name in C")]
pub struct bareperf_fiber {
    /// Its own address while it holds a fiber, so that neither a copy nor an ended one passes for that.
    pub address_: usize,
    pub state_: MaybeUninit<[u64; 15]>,
}

const _: () = assert!(size_of::<Fiber>() <= size_of::<[u64; 15]>() && align_of::<Fiber>() <= 8);

/// The fiber inside, if there is one.
#[inline(always)]
unsafe fn inside(fiber: *const bareperf_fiber) -> Result<*const Fiber, Status> {
    // SAFETY: the pointer is null, or to memory that the caller lends.
    unsafe {
        let is_begun = !fiber.is_null() && (*fiber).address_ == fiber.addr();
        if is_begun {
            Ok((&raw const (*fiber).state_).cast())
        } else {
            Err(BAREPERF_ERROR_BAD_ARGUMENT)
        }
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bareperf_fiber_begin(
    fiber: *mut bareperf_fiber,
    site: *mut bareperf_site,
    key: usize,
    tag: u64,
) -> Status {
    if fiber.is_null() {
        return BAREPERF_ERROR_BAD_ARGUMENT;
    }
    // SAFETY: each pointer is as the header says, and the state has room for a fiber.
    let begin = || unsafe {
        (*fiber).address_ = 0;
        let row =
            site.as_ref().and_then(|site| site.row(key)).ok_or(BAREPERF_ERROR_BAD_ARGUMENT)?;
        let mut begun = Fiber::new(row).map_err(of_probes)?;
        if tag != 0 {
            begun.tag(tag);
        }
        (&raw mut (*fiber).state_).cast::<Fiber>().write(begun);
        (*fiber).address_ = fiber.addr();
        Ok(())
    };
    status::of(begin())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bareperf_fiber_switch(to: *const bareperf_fiber) -> Status {
    // SAFETY: it is null, or as the header says.
    match (unsafe { inside(to) }, current()) {
        (Err(status), _) if !to.is_null() => return status,
        // SAFETY: it holds a fiber.
        (Ok(fiber), Some(thread)) => thread.switch_to(unsafe { &*fiber }),
        (Err(_), Some(thread)) => thread.leave_fiber(),
        (_, None) => return BAREPERF_ERROR_NO_FIBERS,
    }
    BAREPERF_OK
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bareperf_fiber_end(fiber: *mut bareperf_fiber) -> Status {
    // SAFETY: it is null, or as the header says. The fiber is moved out once, since the address is cleared.
    let end = || unsafe {
        let ending = inside(fiber)?.read();
        (*fiber).address_ = 0;
        if let Some(thread) = current() {
            ending.end(thread);
        }
        Ok(())
    };
    status::of(end())
}
