//! `bareperf list`.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::{Result, ensure};
use bareperf::metrics::Machine;
use bareperf::{Counter, ErrorKind, NameKind, Names, Target};
use bareperf_vendor::Table;
use wildmatch::WildMatch;

use crate::catalog::{MachineOptions, Purpose};
use crate::text::{printable, tell};

#[derive(Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    machine: MachineOptions,
    /// Part of a name, a pattern with * and ?, or one of hw, sw, cache, pmu, tracepoint and metric
    pattern: Option<String>,
}

const SECTIONS: [(NameKind, &str, &str); 5] = [
    (NameKind::Hardware, "hw", "Hardware events"),
    (NameKind::Software, "sw", "Software events"),
    (NameKind::Cache, "cache", "Cache events"),
    (NameKind::Pmu, "pmu", "Events of PMUs"),
    (NameKind::Tracepoint, "tracepoint", "Tracepoints"),
];

pub fn run(options: &Options, out: &mut impl Write) -> Result<()> {
    let catalog = options.machine.catalog()?;
    let pattern = options.pattern.as_deref().unwrap_or_default().trim();
    let glob = WildMatch::new_case_insensitive(&format!("*{pattern}*"));
    let only = SECTIONS
        .iter()
        .find(|(_, short, _)| short.eq_ignore_ascii_case(pattern))
        .map(|(kind, ..)| *kind);
    let table = catalog.table.iter().flat_map(Table::events);
    let descriptions: BTreeMap<&str, &str> =
        table.clone().map(|event| (event.name(), event.description())).collect();
    let only_metrics =
        ["metric", "metrics", "metricgroup"].iter().any(|word| word.eq_ignore_ascii_case(pattern));
    let mut shown = 0;
    let mut section = |title: &str, rows: Vec<(String, String)>| -> Result<()> {
        if !rows.is_empty() {
            writeln!(out, "{}{title}", if shown > 0 { "\n" } else { "" })?;
            shown += rows.len();
        }
        let line =
            |(name, note): &(String, String)| printable(format!("  {name:<44} {note}").trim_end());
        for row in &rows {
            writeln!(out, "{}", line(row))?;
        }
        Ok(())
    };
    catalog.with_tree(|tree| {
        let names = Names::in_tree(tree);
        for (kind, _, title) in SECTIONS.into_iter().filter(|(kind, ..)| !only_metrics && only.is_none_or(|only| only == *kind)) {
            let mut found = Vec::new();
            if let Err(why) = names.each_name(kind, |name| found.push(name.to_owned())) {
                tell(format_args!("{title} cannot be listed from their directory: {why}. `bareperf doctor` has the cure.\n"));
            }
            found.retain(|name| only.is_some() || glob.matches(name));
            let is_generic = matches!(kind, NameKind::Hardware | NameKind::Software | NameKind::Cache);
            if !is_generic {
                found.sort();
            }
            let note = |name: &str| match name.split('/').nth(1) {
                Some(event) => descriptions.get(event).copied().unwrap_or_default(),
                None if is_generic && options.machine.pmus.is_none() => availability(&names, name),
                None => "",
            };
            section(title, found.iter().map(|name| (name.clone(), note(name).to_owned())).collect())?;
        }
        Ok(())
    })?;
    if only.is_none() {
        let wanted = |name: &str| only_metrics || glob.matches(name);
        let [metrics, groups] = catalog.with_machine(Purpose::Explaining, |machine| {
            Ok(metrics_and_groups(machine, &wanted))
        })?;
        section("Metrics, for -M", metrics)?;
        section("Groups of metrics", groups)?;
    }
    let refused = table
        .filter(|event| glob.matches(event.name()))
        .filter_map(|event| Some((event.name().to_owned(), event.terms().err()?.to_string())));
    section("In the table, but not usable", refused.collect())?;
    ensure!(shown > 0, "no event matches `{}`", printable(pattern));
    Ok(())
}

fn metrics_and_groups(
    machine: &Machine<'_>,
    is_wanted: &dyn Fn(&str) -> bool,
) -> [Vec<(String, String)>; 2] {
    let mut metrics = Vec::new();
    let mut groups = BTreeMap::<&str, Vec<&str>>::new();
    for known in machine.all_definitions() {
        if is_wanted(known.name) {
            let core =
                if known.core.is_empty() { String::new() } else { format!(" on {}", known.core) };
            let summary = known.description.split(". ").next().unwrap_or_default();
            let missing = if known.formula.is_empty() { " [not on this CPU]" } else { "" };
            metrics.push((format!("{}{core}", known.name), format!("{summary}{missing}")));
        }
        for group in known.groups.split(';').filter(|group| !group.is_empty() && is_wanted(group)) {
            let members = groups.entry(group).or_default();
            if !members.contains(&known.name) {
                members.push(known.name);
            }
        }
    }
    [
        metrics,
        groups.into_iter().map(|(group, members)| (group.into(), members.join(", "))).collect(),
    ]
}

/// Every kernel knows the generic names, so only trying tells whether this machine counts one.
fn availability(names: &Names<'_>, name: &str) -> &'static str {
    let refusal = names
        .event(name)
        .ok()
        .and_then(|event| Counter::open(event, Target::calling_thread()).err());
    match refusal.map(|error| error.kind()) {
        None => "",
        Some(ErrorKind::PermissionDenied) => "[not permitted]",
        Some(_) => "[not supported here]",
    }
}
