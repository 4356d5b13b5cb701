//! Trace-event JSON, which Perfetto and Chrome open. Each call of the timeline is a slice.

use core::fmt::{self, Display, Formatter, Write};
use core::time::Duration;

use bareperf::{Pid, Tid, Value};
use bareperf_linux::file;

use super::Report;
use super::escape::json;
use super::sections::{Kind, Section};
use crate::{Call, CallKind};

pub(super) fn write(report: &Report, out: &mut Formatter<'_>) -> fmt::Result {
    let pid = bareperf::current_pid();
    out.write_str("{\"displayTimeUnit\": \"ns\", \"traceEvents\": [")?;
    let mut latest = None;
    for (position, call) in report.timeline().enumerate() {
        // A thread's calls come together.
        if latest.is_none_or(|(thread, _)| thread != call.thread) {
            thread_name(pid, call.thread, out)?;
        }
        slice(report, pid, position, &call, out)?;
        let ended = call.ended;
        latest = Some((call.thread, latest.map_or(ended, |(_, latest)| ended.max(latest))));
    }
    // A viewer shows no more than the events, so this one stands after the last slice.
    let end = microseconds(latest.map_or_else(crate::now, |(_, latest)| latest));
    write!(
        out,
        "\n{{\"ph\": \"i\", \"s\": \"p\", \"name\": \"bareperf\", \"pid\": {pid}, \"tid\": {pid}"
    )?;
    write!(out, ", \"ts\": {end}, \"args\": {{\"lost_slices\": {}", report.lost_calls)?;
    if report.shape.is_none_or(|shape| shape.timeline == 0) {
        out.write_str(", \"reason\": \"there are no slices, since the option timeline is off\"")?;
    }
    for kind in [Kind::Overhead, Kind::Unavailable] {
        out.write_str(",\n  ")?;
        super::json::array(&Section { report, kind }, out)?;
    }
    out.write_str("}}\n]}\n")
}

/// Only a thread that is still there has one.
fn thread_name(pid: Pid, thread: Tid, out: &mut Formatter<'_>) -> fmt::Result {
    let mut number = heapless::String::<10>::new();
    write!(number, "{thread}")?;
    let mut buffer = [0; 32];
    let name = file::read("/proc/self/task", &[&number, "comm"], &mut buffer).unwrap_or_default();
    // The kernel may have cut it within a character.
    let Some(name) = name.trim_ascii_end().utf8_chunks().next() else { return Ok(()) };
    write!(out, "\n{{\"ph\": \"M\", \"name\": \"thread_name\", \"pid\": {pid}, \"tid\": {thread}")?;
    write!(out, ", \"args\": {{\"name\": {}}}}},", json(name.valid()))
}

fn slice(
    report: &Report,
    pid: Pid,
    position: usize,
    call: &Call,
    out: &mut Formatter<'_>,
) -> fmt::Result {
    let category = match call.kind {
        CallKind::Scope => "scope",
        CallKind::Poll => "poll",
        CallKind::Task => "task",
    };
    let start = |phase: char, time: Duration| {
        fmt::from_fn(move |out| {
            write!(
                out,
                "\n{{\"ph\": \"{phase}\", \"name\": {}, \"cat\": \"{category}\"",
                json(call.site)
            )?;
            write!(
                out,
                ", \"pid\": {pid}, \"tid\": {}, \"ts\": {}",
                call.thread,
                microseconds(time)
            )
        })
    };
    let arguments = arguments(report, call);
    if call.is_out_of_order || call.is_split || call.kind == CallKind::Task {
        // A thread's slices must nest, so this one gets a track of its own.
        let id = format_args!("\"id2\": {{\"local\": \"{position}\"}}");
        write!(out, "{}, {id}, \"args\": {arguments}}},", start('b', call.began))?;
        write!(out, "{}, {id}}},", start('e', call.ended))
    } else {
        let duration = microseconds(call.ended.saturating_sub(call.began));
        write!(out, "{}, \"dur\": {duration}, \"args\": {arguments}}},", start('X', call.began))
    }
}

/// An exact count stands under its event's name. Any other has its status in the name.
fn arguments(report: &Report, call: &Call) -> impl Display {
    fmt::from_fn(move |out| {
        let mut opening = "{";
        for (event, value) in call.cost.events().iter().enumerate() {
            let Some(number) = value.number() else { continue };
            let name = report.event_name(event);
            out.write_str(core::mem::replace(&mut opening, ", "))?;
            match value {
                Value::Exact(_) => write!(out, "{}: {number}", json(name))?,
                _ => {
                    write!(out, "{}: {number}", json(format_args!("{name} ({})", value.status())))?
                }
            }
        }
        let whole = |number: u128| (call.kind == CallKind::Task).then_some(number as u64);
        let numbers = [
            ("tag", call.tag),
            ("task", call.task),
            ("polls", whole(call.cost.polls.into())),
            ("time_ns", whole(call.cost.time.as_nanos())),
            ("longest_poll_ns", whole(call.cost.longest_poll.as_nanos())),
        ];
        for (name, number) in numbers {
            if let Some(number) = number {
                write!(out, "{}\"{name}\": {number}", core::mem::replace(&mut opening, ", "))?;
            }
        }
        out.write_str(if opening == "{" { "{}" } else { "}" })
    })
}

/// With every nanosecond, which a float would lose.
fn microseconds(time: Duration) -> impl Display {
    fmt::from_fn(move |out| write!(out, "{}.{:03}", time.as_micros(), time.subsec_nanos() % 1000))
}
