//! `bareperf explain`.

mod expression;
mod metrics;

use std::io::Write;

use anyhow::Result;
use bareperf::{Event, NamedEvent, Precision};
use bareperf_core::abi::AttrFlags;
use expression::Expression;
use serde_json::{Map, Value};

use crate::catalog::{MachineOptions, Purpose};
use crate::text::printable;

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Print an array with an object for each event opened, under the kernel's field names
    #[arg(short, long)]
    json: bool,
    #[command(flatten)]
    machine: MachineOptions,
    /// Show these metrics' formulas, their events, and the groups that those are counted in
    #[arg(short = 'M', long = "metrics", value_name = "METRICS", conflicts_with = "events")]
    metrics: Vec<String>,
    /// Events as `perf stat -e` takes them
    #[arg(required_unless_present = "metrics")]
    events: Vec<String>,
}

const FLAGS: [(&str, AttrFlags); 8] = [
    ("exclude_user", AttrFlags::EXCLUDE_USER),
    ("exclude_kernel", AttrFlags::EXCLUDE_KERNEL),
    ("exclude_hv", AttrFlags::EXCLUDE_HV),
    ("exclude_idle", AttrFlags::EXCLUDE_IDLE),
    ("exclude_host", AttrFlags::EXCLUDE_HOST),
    ("exclude_guest", AttrFlags::EXCLUDE_GUEST),
    ("pinned", AttrFlags::PINNED),
    ("exclusive", AttrFlags::EXCLUSIVE),
];

fn fields(named: &NamedEvent, event: &Event) -> Vec<(&'static str, u64)> {
    let attr = event.attr();
    let mut fields = vec![
        ("type", attr.type_.into()),
        ("config", attr.config),
        ("config1", attr.config1),
        ("config2", attr.config2),
        ("config3", attr.config3),
        ("bp_type", attr.bp_type.into()),
        ("sample_period", named.period().map_or(0, u64::from)),
        ("precise_ip", attr.flags.bits() / AttrFlags::PRECISE_IP_LOW.bits() % 4),
        ("precise_max", (event.precision() == Precision::Highest).into()),
    ];
    fields.extend(FLAGS.map(|(name, flag)| (name, attr.flags.contains(flag).into())));
    fields
}

pub fn run(options: &Options, out: &mut impl Write) -> Result<()> {
    let catalog = options.machine.catalog()?;
    if !options.metrics.is_empty() {
        return metrics::explain(
            catalog.metrics(&options.metrics, Purpose::Explaining)?,
            options.json,
            out,
        );
    }
    let events = catalog.resolve(&options.events.join(","))?;
    let expressions: Vec<Expression> =
        events.iter().map(|named| expression::of(named, &catalog.sysfs)).collect();
    let explained = events.iter().zip(&expressions);
    if options.json {
        let objects = explained.flat_map(|(named, rust)| {
            named.encodings().map(move |event| object(named, event, rust))
        });
        return Ok(writeln!(out, "{:#}", Value::from_iter(objects))?);
    }
    for (named, rust) in explained {
        writeln!(out, "{}", printable(named.name()))?;
        for event in named.encodings() {
            let set = fields(named, event)
                .into_iter()
                .filter(|(name, value)| *value != 0 || ["type", "config"].contains(name));
            let show = |(name, value): (&str, u64)| {
                if name.starts_with("config") {
                    format!("{name}={value:#x}")
                } else {
                    format!("{name}={value}")
                }
            };
            writeln!(out, "  attr      {}", set.map(show).collect::<Vec<String>>().join(" "))?;
        }
        if let Some(probe) = named.probe() {
            writeln!(out, "  probe     config1 points to {probe:?}")?;
        }
        if named.event().scale() != 1.0 {
            writeln!(
                out,
                "  a count   {:e} {}",
                named.event().scale(),
                printable(named.event().unit().as_str())
            )?;
        }
        if let Some(cpus) = named.cpumask() {
            writeln!(out, "  on CPUs   {cpus}, one for each package")?;
        }
        match rust {
            Expression::Const(code) => writeln!(out, "  const     {code}")?,
            Expression::Lookup(code) => writeln!(out, "  run time  {code}")?,
        }
    }
    Ok(())
}

fn object(named: &NamedEvent, event: &Event, rust: &Expression) -> Map<String, Value> {
    let (Expression::Const(code) | Expression::Lookup(code)) = rust;
    let about: [(&str, Value); 7] = [
        ("scale", event.scale().into()),
        ("unit", event.unit().as_str().into()),
        ("cpumask", named.cpumask().map(ToString::to_string).into()),
        ("probe", named.probe().map(|probe| probe.to_string_lossy()).into()),
        ("joins_group", named.joins_group().into()),
        ("rust", code.as_str().into()),
        ("rust_is_const", matches!(rust, Expression::Const(_)).into()),
    ];
    let numbers = fields(named, event).into_iter().map(|(name, value)| (name, value.into()));
    [("name", named.name().into())]
        .into_iter()
        .chain(numbers)
        .chain(about)
        .map(|(name, value)| (name.to_owned(), value))
        .collect()
}
