//! Set-up by `BAREPERF_EVENTS`, `BAREPERF_METRICS` and `BAREPERF_REPORT`.

use core::ffi::CStr;
use core::fmt::{self, Display, Write};

use bareperf::metrics::Metrics;
use bareperf::{EventList, FdRef, MAX_EVENTS, Names, Pid};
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
    let events = events_named(&host::variable(EVENTS)?, &ignoring(EVENTS));
    let file = ReportFile::named(host::variable(REPORT)?.trim_ascii());
    if file.as_ref().is_some_and(|file| file.format == Format::Trace) && options.shape.timeline == 0
    {
        options = options.timeline(DEFAULT_TIMELINE);
    }
    let options = events.as_ref().map_or(options, |events| options.named_events(events));
    let with_metrics =
        metrics_named(&host::variable(METRICS)?, &ignoring(METRICS)).map(|metrics| {
            check_metrics(&metrics)?;
            setup::build_with_metrics(&options, metrics)
        });
    let shared = match with_metrics {
        Some(Ok(shared)) => shared,
        Some(Err(why)) => {
            ignoring(METRICS)(&why);
            setup::build(&options)?
        }
        None => setup::build(&options)?,
    };
    if let Some(file) = file {
        file.write_at_exit();
    }
    Ok(shared)
}

/// What a variable's value means. An empty one means nothing, and a bad one is told to `refuse`.
fn parsed<T, E: Display>(
    text: &[u8],
    refuse: &dyn Fn(&dyn Display),
    parse: impl FnOnce(&str) -> Result<T, E>,
) -> Option<T> {
    match str::from_utf8(text.trim_ascii()).map(|text| (!text.is_empty()).then(|| parse(text))) {
        Ok(None) => {}
        Ok(Some(Ok(value))) => return Some(value),
        Ok(Some(Err(why))) => refuse(&why),
        Err(_) => refuse(&"it is not UTF-8"),
    }
    None
}

/// The events that this value of `BAREPERF_EVENTS` names.
pub fn events_named(text: &[u8], refuse: &dyn Fn(&dyn Display)) -> Option<EventList> {
    #[allow(clippy::result_large_err, reason = "with no heap, the error holds its own text")]
    let events = parsed(text, refuse, |text| Names::new().list(text))?;
    if events.len() > MAX_EVENTS {
        refuse(&format_args!("it names {} events, and the limit is {MAX_EVENTS}", events.len()));
        return None;
    }
    Some(events)
}

/// The metrics that this value of `BAREPERF_METRICS` names.
pub fn metrics_named(text: &[u8], refuse: &dyn Fn(&dyn Display)) -> Option<Metrics> {
    let metrics = parsed(text, refuse, str::parse::<Metrics>)?;
    if let Err(why) = metrics.check_events() {
        refuse(&why);
        return None;
    }
    Some(metrics)
}

/// The path and the format that this value of `BAREPERF_REPORT` stands for in a process.
pub fn report_named(text: &[u8], pid: Pid) -> Result<(impl AsRef<[u8]>, Format), impl Display> {
    ReportFile::resolve(text, pid)
}

fn ignoring(variable: &CStr) -> impl Fn(&dyn Display) {
    move |why| complain(variable, format_args!("is ignored: {why}"))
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
