//! Set-up by `BAREPERF_EVENTS`, `BAREPERF_METRICS` and `BAREPERF_REPORT`.

use core::ffi::CStr;
use core::fmt::{self, Display, Write};

use bareperf::metrics::Metrics;
use bareperf::{EventList, FdRef, MAX_EVENTS, Names};
use bareperf_linux::signals::without_fatal_writes;
use bareperf_linux::{Signals, on_spare_stack};

use crate::options::check_metrics;
use crate::report::{Buffered, on_one_line};
use crate::report_file::ReportFile;
use crate::{Format, Options, ProbeError, host, setup};

const EVENTS: &CStr = c"BAREPERF_EVENTS";
const METRICS: &CStr = c"BAREPERF_METRICS";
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
    let options = events.as_ref().map_or(options, |events| options.named_events(events));
    let with_metrics = metrics_named(host::variable(METRICS)?.trim_ascii()).map(|metrics| {
        check_metrics(&metrics)?;
        setup::build_with_metrics(&options, metrics)
    });
    let shared = match with_metrics {
        Some(Ok(shared)) => shared,
        Some(Err(why)) => {
            complain(METRICS, format_args!("is ignored: {why}"));
            setup::build(&options)?
        }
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

fn metrics_named(text: &[u8]) -> Option<Metrics> {
    if text.is_empty() {
        return None;
    }
    let ignore = |why: &dyn Display| complain(METRICS, format_args!("is ignored: {why}"));
    let text = str::from_utf8(text).map_err(|_| ignore(&"it is not UTF-8")).ok()?;
    let metrics = text.parse::<Metrics>().map_err(|why| ignore(&why)).ok()?;
    metrics.check_events().map_err(|why| ignore(&why)).ok()?;
    Some(metrics)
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
