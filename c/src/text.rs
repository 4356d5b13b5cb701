//! Text from C, and text for it.

use core::ffi::{CStr, c_char};
use core::fmt::{self, Display, Write};
use core::mem::MaybeUninit;

use bareperf::{EventList, Names};
use bareperf_linux::{Signals, on_spare_stack};

use crate::status::{
    BAREPERF_ERROR_BAD_ARGUMENT, BAREPERF_ERROR_BAD_NAME, BAREPERF_ERROR_LIMIT, Status,
};

/// The text up to its first byte that is not UTF-8. `None` for a null pointer.
pub(crate) unsafe fn lenient<'a>(text: *const c_char) -> Option<&'a str> {
    // SAFETY: the caller passes null or a C string.
    let bytes = unsafe { text.as_ref().map(|_| CStr::from_ptr(text)) }?.to_bytes();
    Some(bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid()))
}

/// The whole text. `None` for a null pointer, or if it is not UTF-8.
pub(crate) unsafe fn strict<'a>(text: *const c_char) -> Option<&'a str> {
    // SAFETY: the caller passes null or a C string.
    unsafe { text.as_ref().map(|_| CStr::from_ptr(text)) }?.to_str().ok()
}

/// The caller's buffer for a message. It always ends in a NUL, and what does not fit is left out.
pub(crate) struct Message<'a> {
    /// What is left of it.
    room: &'a mut [MaybeUninit<u8>],
    pub(crate) is_cut: bool,
}

impl Message<'_> {
    pub(crate) unsafe fn new(start: *mut c_char, capacity: usize) -> Self {
        let room = if start.is_null() {
            &mut []
        } else {
            // SAFETY: the caller lends that many bytes.
            unsafe {
                core::slice::from_raw_parts_mut(start.cast(), capacity.min(isize::MAX as usize))
            }
        };
        let mut message = Self { is_cut: room.is_empty(), room };
        message.terminate();
        message
    }

    fn terminate(&mut self) {
        if let Some(first) = self.room.first_mut() {
            first.write(0);
        }
    }

    /// Tells why, and gives the status back.
    pub(crate) fn fail(&mut self, status: Status, why: impl Display) -> Status {
        let _ = write!(self, "{why}");
        status
    }

    /// Runs work that takes more stack than the caller's thread may have.
    pub(crate) fn with_room(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<(), Status>,
    ) -> Result<(), Status> {
        on_spare_stack(Signals::Wait, || work(self))
            .unwrap_or_else(|_| Err(self.fail(BAREPERF_ERROR_LIMIT, "out of memory")))
    }

    pub(crate) unsafe fn events(&mut self, names: *const c_char) -> Result<EventList, Status> {
        // SAFETY: the caller passes null or a C string.
        let Some(names) = (unsafe { strict(names) }) else {
            return Err(
                self.fail(BAREPERF_ERROR_BAD_ARGUMENT, "the list of events is null, or not UTF-8")
            );
        };
        Names::new().list(names).map_err(|why| self.fail(BAREPERF_ERROR_BAD_NAME, why))
    }
}

impl Write for Message<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let len = text.floor_char_boundary(self.room.len().saturating_sub(1));
        let (filled, rest) =
            core::mem::take(&mut self.room).split_at_mut_checked(len).ok_or(fmt::Error)?;
        for (place, byte) in filled.iter_mut().zip(text.bytes()) {
            place.write(byte);
        }
        self.room = rest;
        self.terminate();
        self.is_cut |= len < text.len();
        if self.is_cut { Err(fmt::Error) } else { Ok(()) }
    }
}
