//! The codes that calls return.

use core::ffi::{c_char, c_int};

use bareperf::{Error, ErrorKind};
use bareperf_probe::ProbeError;

pub type Status = c_int;

pub const BAREPERF_OK: Status = 0;
pub const BAREPERF_ERROR_BAD_ARGUMENT: Status = 1;
pub const BAREPERF_ERROR_SHORT_BUFFER: Status = 2;
pub const BAREPERF_ERROR_WRONG_THREAD: Status = 3;
pub const BAREPERF_ERROR_FORKED: Status = 4;
pub const BAREPERF_ERROR_BAD_NAME: Status = 5;
pub const BAREPERF_ERROR_NOT_SUPPORTED: Status = 6;
pub const BAREPERF_ERROR_NOT_PERMITTED: Status = 7;
pub const BAREPERF_ERROR_LIMIT: Status = 8;
pub const BAREPERF_ERROR_NO_COUNTER: Status = 9;
pub const BAREPERF_ERROR_PARTIAL: Status = 10;
pub const BAREPERF_ERROR_DESCRIPTOR_LOST: Status = 11;
pub const BAREPERF_ERROR_ALREADY_SET_UP: Status = 12;
pub const BAREPERF_ERROR_NO_FIBERS: Status = 13;
pub const BAREPERF_ERROR_WRITE_FAILED: Status = 14;
pub const BAREPERF_ERROR_FAILED: Status = 15;

#[unsafe(no_mangle)]
pub extern "C" fn bareperf_strerror(status: Status) -> *const c_char {
    let text = match status {
        BAREPERF_OK => c"it worked",
        BAREPERF_ERROR_BAD_ARGUMENT => c"a pointer is null, or an argument is out of range or has not been initialised",
        BAREPERF_ERROR_SHORT_BUFFER => c"the buffer is too short; counters need room for bareperf_counters_length values",
        BAREPERF_ERROR_WRONG_THREAD => c"these counters belong to another thread; open a set on each thread",
        BAREPERF_ERROR_FORKED => c"these counters belong to the parent process; open new ones after a fork",
        BAREPERF_ERROR_BAD_NAME => c"a name is unknown, malformed or too long; `bareperf list` shows the events",
        BAREPERF_ERROR_NOT_SUPPORTED => c"this machine cannot count the event; `bareperf doctor` tells what works",
        BAREPERF_ERROR_NOT_PERMITTED => c"permission denied; lower kernel.perf_event_paranoid, or grant CAP_PERFMON",
        BAREPERF_ERROR_LIMIT => c"descriptors, memory or sites ran out; raise the limit with `ulimit`, or use fewer",
        BAREPERF_ERROR_NO_COUNTER => c"the PMU has too few free counters; use fewer events, and open them again",
        BAREPERF_ERROR_PARTIAL => c"an event was not counted on some kind of core; name a generic one, or pin the thread",
        BAREPERF_ERROR_DESCRIPTOR_LOST => c"other code closed a descriptor of these counters; call bareperf_protect_descriptors, and open them again",
        BAREPERF_ERROR_ALREADY_SET_UP => c"the probes are set up once, and their first use does that; call bareperf_probes_set_up earlier",
        BAREPERF_ERROR_NO_FIBERS => c"the probes are not running with the option BAREPERF_FIBERS; call bareperf_probes_set_up with it first",
        BAREPERF_ERROR_WRITE_FAILED => c"the report could not be written; check that the descriptor is open for writing, and the disk has room",
        BAREPERF_ERROR_FAILED => c"a system call failed in an unexpected way",
        _ => c"this is no status of bareperf",
    };
    text.as_ptr()
}

pub(crate) fn of_counters(error: Error) -> Status {
    match error.kind() {
        ErrorKind::NotSupported => BAREPERF_ERROR_NOT_SUPPORTED,
        ErrorKind::PermissionDenied => BAREPERF_ERROR_NOT_PERMITTED,
        ErrorKind::InvalidInput => BAREPERF_ERROR_BAD_ARGUMENT,
        ErrorKind::LimitReached => BAREPERF_ERROR_LIMIT,
        ErrorKind::NoCounter => BAREPERF_ERROR_NO_COUNTER,
        ErrorKind::Partial => BAREPERF_ERROR_PARTIAL,
        ErrorKind::Forked => BAREPERF_ERROR_FORKED,
        ErrorKind::DescriptorLost => BAREPERF_ERROR_DESCRIPTOR_LOST,
        _ => BAREPERF_ERROR_FAILED,
    }
}

pub(crate) fn of_probes(error: ProbeError) -> Status {
    match error {
        ProbeError::AlreadySetUp => BAREPERF_ERROR_ALREADY_SET_UP,
        ProbeError::NotRunning | ProbeError::NoFibers => BAREPERF_ERROR_NO_FIBERS,
        ProbeError::NoMemory | ProbeError::Full { .. } => BAREPERF_ERROR_LIMIT,
        ProbeError::BadSiteName => BAREPERF_ERROR_BAD_NAME,
        ProbeError::PastLimit { .. } => BAREPERF_ERROR_BAD_ARGUMENT,
        ProbeError::Write { .. } => BAREPERF_ERROR_WRITE_FAILED,
        _ => BAREPERF_ERROR_FAILED,
    }
}

pub(crate) fn of(result: Result<(), Status>) -> Status {
    result.err().unwrap_or(BAREPERF_OK)
}
