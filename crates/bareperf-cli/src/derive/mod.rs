//! `bareperf derive`.

mod columns;
mod matching;
mod objects;
mod runs;
mod saved;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bareperf::metrics::Figure;
use matching::Counts;
use saved::Stretch;

use crate::catalog::{MachineOptions, Purpose};
use crate::text::{printable, tell};
use crate::{bad_input, metric_output};

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Metrics or groups by name, or formulas such as 'ratio = cache-misses / instructions'
    #[arg(short = 'M', long = "metrics", value_name = "METRICS", required = true)]
    metrics: Vec<String>,
    /// What lies between the file's columns
    #[arg(short = 'x', long, value_name = "SEP", default_value = ",", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    field_separator: String,
    /// Print a JSON object a line
    #[arg(short, long)]
    json: bool,
    #[command(flatten)]
    machine: MachineOptions,
    /// The output of `stat -x` or `stat -j`, or - for standard input
    file: PathBuf,
}

pub fn run(options: &Options, out: &mut impl Write) -> Result<()> {
    let path = if options.file == Path::new("-") { Path::new("/dev/stdin") } else { &options.file };
    let text = bareperf_vendor::read_text(path).map_err(bad_input)?;
    let saved =
        saved::parse(&text, &options.field_separator.replace("\\t", "\t")).map_err(|why| {
            bad_input(format!("{}: {}", options.file.display(), printable(&why.to_string())))
        })?;
    if let Some((first, lines)) = saved.skipped.first().zip(Some(saved.skipped.len())) {
        tell(format_args!(
            "bareperf: line {first} has no count, and was passed over ({lines} such in all)\n"
        ));
    }
    let metrics = options.machine.catalog()?.metrics(&options.metrics, Purpose::Deriving)?;
    let table = &options.machine.table;
    if let (None, Some(cpu), true) = (&table.cpu_id, table.cpu(), metrics.depend_on_the_cpu()) {
        tell(format_args!(
            "bareperf: the counts are taken to be from a CPU like this one, {cpu}; otherwise give --cpu-id\n"
        ));
    }
    for (position, stretch) in saved.stretches.iter().enumerate() {
        let counts = Counts::of(stretch);
        let figures = counts.figures(&metrics);
        if position == 0 {
            // A figure names only one, and each might cost another run on the other machine.
            let missing = Vec::from_iter(counts.missing(&figures));
            if missing.len() > 1 {
                tell(format_args!("bareperf: the file lacks {}\n", printable(&missing.join(","))));
            }
        }
        if options.json {
            for (core, figure) in figures.iter() {
                writeln!(out, "{}", object(stretch, *core, figure))?;
            }
            continue;
        }
        for (part, alike) in figures.chunk_by(|one, next| one.0 == next.0).enumerate() {
            let labels = stretch.labels.iter().map(|(key, value)| format!("{key} {value}"));
            let heading = Vec::from_iter(labels.chain(alike[0].0.map(String::from))).join(", ");
            let mut lines = Vec::from_iter((position + part > 0).then(String::new));
            lines.extend((!heading.is_empty()).then(|| printable(&heading) + ":"));
            lines.extend(metric_output::lines(&Vec::from_iter(
                alike.iter().map(|(_, figure)| *figure),
            )));
            for line in lines.iter() {
                writeln!(out, "{line}")?;
            }
        }
    }
    Ok(())
}

fn object(stretch: &Stretch, core: Option<&str>, figure: &Figure<'_>) -> serde_json::Value {
    let mut object = metric_output::object(figure);
    if let Some(core) = core {
        object["core"] = core.into();
    }
    for (key, value) in &stretch.labels {
        // perf's `core` is one of a package's.
        let key = if *key == "core" { "cpu-core" } else { key };
        let number =
            value.parse::<serde_json::Number>().ok().filter(|_| ["interval", "run"].contains(&key));
        object[key] = number.map_or(value.as_str().into(), Into::into);
    }
    object
}
