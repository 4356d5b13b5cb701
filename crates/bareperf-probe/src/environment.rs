//! Set-up by `BAREPERF_EVENTS` and `BAREPERF_REPORT`.

use core::ffi::CStr;
use core::fmt::{self, Display, Write};

use bareperf::{EventList, FdRef, MAX_EVENTS, Names};
use bareperf_linux::signals::without_fatal_writes;
use bareperf_linux::{Signals, on_spare_stack};

use crate::report::{Buffered, on_one_line};
use crate::report_file::ReportFile;
use crate::{Format, Options, ProbeError, host, setup};

const EVENTS: &CStr = c"BAREPERF_EVENTS";
pub(crate) const REPORT: &CStr = c"BAREPERF_REPORT";
const DEFAULT_TIMELINE: usize = 1 << 16;

pub(crate) fn set_up(options: Options<'_>) -> Result<(), ProbeError> {
    // Resolving names takes much stack, and this may be the first `malloc` of a small thread.
    setup::start_once(|| {
        on_spare_stack(Signals::Arrive, || build(options)).map_err(ProbeError::no_memory)?
    })
}

fn build(mut options: Options<'_>) -> Result<&'static setup::Shared, ProbeError> {
    let events = events_named(host::variable(EVENTS)?.trim_ascii());
    let file = ReportFile::named(host::variable(REPORT)?.trim_ascii());
    if file.as_ref().is_some_and(|file| file.format == Format::Trace) && options.shape.timeline == 0
    {
        options = options.timeline(DEFAULT_TIMELINE);
    }
    let shared = match &events {
        Some(events) => setup::build(&options.named_events(events))?,
        None => setup::build(&options)?,
    };
    if let Some(file) = file {
        file.write_at_exit();
    }
    Ok(shared)
}

fn events_named(text: &[u8]) -> Option<EventList> {
    if text.is_empty() {
        return None;
    }
    let ignore = |why: &dyn Display| complain(EVENTS, format_args!("is ignored: {why}"));
    let Ok(text) = str::from_utf8(text) else {
        ignore(&"it is not UTF-8");
        return None;
    };
    match Names::new().list(text) {
        Ok(events) if events.len() <= MAX_EVENTS => return Some(events),
        Ok(events) => {
            ignore(&format_args!("it names {} events, and the limit is {MAX_EVENTS}", events.len()))
        }
        Err(why) => ignore(&why),
    }
    None
}

/// Writes one line about a variable to standard error. If that fails, there is no one to tell.
pub(crate) fn complain(variable: &CStr, what: fmt::Arguments<'_>) {
    let variable = variable.to_str().unwrap_or_default();
    let _ = without_fatal_writes(|| {
        Buffered::write_all(FdRef::STDERR.as_raw_fd(), |out| {
            writeln!(out, "bareperf: {variable} {}", on_one_line(what))
        })
    });
}
