//! Prometheus's text format. It gets the totals, from which a server works out means and rates.

use core::fmt::{self, Display, Formatter};

use super::Report;
use super::escape::prometheus as quoted;
use super::schema::{Datum, Dimension, Each, Family};
use super::sections::{Kept, Labels, Section};
use crate::Histogram;

/// Each bucket is a series, so there are few, and the same ones in every process and at every scrape.
const BUCKETS: u32 = 20;

/// 10 ns, 30 ns, 100 ns and so on to 30 s. Or 0, 3, 15 and so on, each of which ends one of our buckets.
fn upper_bound(dimension: Dimension, bucket: u32) -> u64 {
    match dimension {
        Dimension::Nanoseconds => 10u64.pow(1 + bucket / 2) * if bucket % 2 == 1 { 3 } else { 1 },
        Dimension::Plain => 4u64.pow(bucket) - 1,
    }
}

pub(super) fn write(report: &Report, out: &mut Formatter<'_>) -> fmt::Result {
    for section in Section::all(report) {
        for figure in &section.figures() {
            let families = [(figure.about.family, false), (figure.about.estimate_family, true)];
            for (about, is_for_estimates) in families {
                if let Some(about) = about {
                    family(&section, figure, about, is_for_estimates, out)?;
                }
            }
        }
    }
    Ok(())
}

/// All of one metric's samples. It has a heading only if there are any.
fn family(
    section: &Section<'_>,
    figure: &Kept,
    Family { name, help }: Family,
    is_for_estimates: bool,
    out: &mut Formatter<'_>,
) -> fmt::Result {
    let mut needs_heading = true;
    section.each_row(&mut |row| {
        for event in section.entries_of(figure) {
            let entry = row.entry(figure, event);
            let kind = match entry.datum {
                _ if entry.is_estimate != is_for_estimates => continue,
                Datum::LeftOut | Datum::Absent | Datum::Unavailable => continue,
                Datum::Histogram(_) => "histogram",
                _ if name.ends_with("_total") => "counter",
                _ => "gauge",
            };
            if core::mem::take(&mut needs_heading) {
                writeln!(out, "# HELP bareperf_{name} {help}\n# TYPE bareperf_{name} {kind}")?;
            }
            let labels = &labels(section.report, row.labels, figure.about.each, event);
            Series { name, labels, dimension: figure.about.dimension }.write(entry.datum, out)?;
        }
        Ok(())
    })
}

fn labels(report: &Report, row: Labels<'_>, each: Each, position: usize) -> impl Display {
    fmt::from_fn(move |out| {
        write!(out, "name={},index=\"{}\"", quoted(row.name), row.index)?;
        if let Some(site) = row.site {
            write!(out, ",function={},file={}", quoted(site.function()), quoted(site.file()))?;
            write!(out, ",line=\"{}\"", site.line())?;
            if let Some(key) = site.key {
                write!(out, ",key={}", quoted(key))?;
            }
        }
        if let Some(thread) = row.thread {
            write!(out, ",thread=\"{thread}\"")?;
        }
        match (each, report.metrics().nth(position)) {
            (Each::Event, _) => write!(
                out,
                ",position=\"{position}\",event={}",
                quoted(report.event_name(position))
            ),
            (Each::Metric, Some(metric)) => {
                write!(out, ",metric={},unit={}", quoted(metric.name()), quoted(metric.unit()))
            }
            _ => Ok(()),
        }
    })
}

struct Series<'a> {
    name: &'static str,
    labels: &'a dyn Display,
    dimension: Dimension,
}

impl Series<'_> {
    fn write(&self, datum: Datum<'_>, out: &mut Formatter<'_>) -> fmt::Result {
        let Self { name, labels, .. } = self;
        match datum {
            Datum::LeftOut | Datum::Absent | Datum::Unavailable => Ok(()),
            Datum::Whole(number) => {
                writeln!(out, "bareperf_{name}{{{labels}}} {}", self.in_unit(number))
            }
            Datum::Real(number) => writeln!(out, "bareperf_{name}{{{labels}}} {number}"),
            Datum::Flag(flag) => writeln!(out, "bareperf_{name}{{{labels}}} {}", u8::from(flag)),
            Datum::Status(status) => {
                writeln!(out, "bareperf_{name}{{{labels},status=\"{status}\"}} 1")
            }
            Datum::Reason(reason) => {
                writeln!(out, "bareperf_{name}{{{labels},reason={}}} 1", quoted(reason))
            }
            Datum::Histogram(histogram) => self.histogram(&histogram, out),
        }
    }

    fn histogram(&self, histogram: &Histogram<'_>, out: &mut Formatter<'_>) -> fmt::Result {
        let Self { name, labels, dimension } = *self;
        for bound in (0..BUCKETS).map(|bucket| upper_bound(dimension, bucket)) {
            let calls = histogram.calls_up_to(bound);
            writeln!(
                out,
                "bareperf_{name}_bucket{{{labels},le=\"{}\"}} {calls}",
                self.in_unit(bound.into())
            )?;
        }
        writeln!(out, "bareperf_{name}_bucket{{{labels},le=\"+Inf\"}} {}", histogram.count())?;
        writeln!(out, "bareperf_{name}_sum{{{labels}}} {}", self.in_unit(histogram.sum().into()))?;
        writeln!(out, "bareperf_{name}_count{{{labels}}} {}", histogram.count())
    }

    fn in_unit(&self, number: i128) -> impl Display {
        fmt::from_fn(move |out| match self.dimension {
            Dimension::Nanoseconds => write!(out, "{}", number as f64 / 1e9),
            Dimension::Plain => write!(out, "{number}"),
        })
    }
}
