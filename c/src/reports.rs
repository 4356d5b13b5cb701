//! Reports, to a descriptor or a callback.

use core::ffi::{c_char, c_int, c_void};
use core::fmt::{self, Write};

use bareperf::FdRef;
use bareperf_linux::signals::without_fatal_writes;
use bareperf_linux::{MappedVec, Signals, on_spare_stack};
use bareperf_probe::{Format, Report};

use crate::status::{self, *};

pub const BAREPERF_TABLE: c_int = 0;
pub const BAREPERF_JSON: c_int = 1;
pub const BAREPERF_CSV: c_int = 2;
pub const BAREPERF_PROMETHEUS: c_int = 3;
pub const BAREPERF_TRACE: c_int = 4;
pub const BAREPERF_RESET: c_int = 256;

/// Takes the report and hands it to `write`, on a stack that is large enough.
fn with_report<R>(
    format: c_int,
    write: impl FnOnce(&Report, Format) -> Result<R, Status>,
) -> Result<R, Status> {
    let take = if format & BAREPERF_RESET == 0 { Report::take } else { Report::take_and_reset };
    let format = match format & !BAREPERF_RESET {
        BAREPERF_TABLE => Format::Table,
        BAREPERF_JSON => Format::Json,
        BAREPERF_CSV => Format::Csv,
        BAREPERF_PROMETHEUS => Format::Prometheus,
        BAREPERF_TRACE => Format::Trace,
        _ => return Err(BAREPERF_ERROR_BAD_ARGUMENT),
    };
    on_spare_stack(Signals::Arrive, || write(&take().map_err(of_probes)?, format))
        .map_err(|_| BAREPERF_ERROR_LIMIT)?
}

#[unsafe(no_mangle)]
pub extern "C" fn bareperf_report_write(fd: c_int, format: c_int) -> Status {
    if fd < 0 {
        return BAREPERF_ERROR_BAD_ARGUMENT;
    }
    // SAFETY: the caller lends it, and a number that is not open only makes the write fail.
    let fd = unsafe { FdRef::borrow_raw(fd) };
    status::of(with_report(format, |report, format| {
        without_fatal_writes(|| report.write_to(fd, format)).map_err(of_probes)
    }))
}

struct Text(MappedVec<u8>);

impl Write for Text {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.extend(text.bytes()).map_err(|_| fmt::Error)
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bareperf_report_pass(
    callback: Option<unsafe extern "C" fn(*mut c_void, *const c_char, usize)>,
    context: *mut c_void,
    format: c_int,
) -> Status {
    let Some(callback) = callback else { return BAREPERF_ERROR_BAD_ARGUMENT };
    let text = with_report(format, |report, format| {
        let mut text = Text(MappedVec::new());
        write!(text, "{}\0", report.display(format)).map_err(|_| BAREPERF_ERROR_LIMIT)?;
        Ok(text.0)
    });
    // The callback runs on its own thread's stack, as a garbage collector or a debugger expects.
    // SAFETY: the text ends in a NUL, and outlives the call.
    status::of(text.map(|text| unsafe {
        callback(context, text.as_ptr().cast(), text.len().saturating_sub(1))
    }))
}
