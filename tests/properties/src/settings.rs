//! The variables that set probes up.

use std::cell::Cell;
use std::fmt::Display;

use bareperf::{MAX_EVENTS, Pid};
use bareperf_probe::__private::{events_named, metrics_named, report_named};

/// Any value of each variable is blank, or is taken, or is refused with one short message. White space around
/// it changes nothing, and a report's name differs between processes just if it has `%p`.
pub fn environment(input: &[u8]) -> bool {
    let refusals = Cell::new(0);
    let refuse = |why: &dyn Display| {
        assert!(why.to_string().len() < 2000, "{why}");
        refusals.set(refusals.get() + 1);
    };
    let was_taken = |is_some: bool| {
        assert_eq!(u32::from(is_some) + refusals.take(), u32::from(!input.trim_ascii().is_empty()));
        is_some
    };
    let events = |text: &[u8]| events_named(text, &refuse).map(|events| events.len());
    let count = events(input);
    let names_events = was_taken(count.is_some());
    let names_metrics = was_taken(metrics_named(input, &refuse).is_some());
    assert!(count <= Some(MAX_EVENTS) && count == events(&[b" ", input, b"\r\n"].concat()));

    let path =
        |pid: u32| report_named(input, Pid::new(pid)).ok().map(|(path, _)| path.as_ref().to_vec());
    if let (Some(one), Some(other)) = (path(1), path(u32::MAX)) {
        let escapes = String::from_utf8_lossy(input).replace("%%", "");
        assert_eq!(one != other, escapes.contains("%p"));
        assert!(one.starts_with(b"/") && one.ends_with(b"\0") && other.len() <= 4096);
    } else {
        assert!(path(1).is_none() && path(u32::MAX).is_none());
    }
    names_events || names_metrics
}
