//! From one JSON entry to a metric whose formula names its events.

use std::collections::HashMap;

use bareperf_metrics::Metrics;
use serde_json::Value;

use crate::definition::{Entry, text};
use crate::table::HYBRID_PMUS;

#[derive(Clone, Debug)]
pub(crate) struct TableMetric {
    pub(crate) name: String,
    pub(crate) formula: String,
    pub(crate) scale: f64,
    pub(crate) unit: String,
    pub(crate) description: String,
    pub(crate) groups: String,
    pub(crate) parent: Option<String>,
    pub(crate) core: Option<&'static str>,
}

impl TableMetric {
    fn new(name: &str, formula: String, description: Option<&str>) -> Self {
        Self {
            name: one_line(Some(name)),
            formula,
            scale: 1.0,
            unit: String::new(),
            description: one_line(description),
            groups: String::new(),
            parent: None,
            core: None,
        }
    }

    fn is_in(&self, group: &str) -> bool {
        self.groups.split(';').any(|own| own == group)
    }
}

fn one_line(text: Option<&str>) -> String {
    let words = text
        .unwrap_or_default()
        .split(|letter: char| letter.is_whitespace() || letter.is_control());
    Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ")
}

/// Its formulas are in our language already.
pub(crate) fn of_the_kernel(entry: &Entry) -> Option<TableMetric> {
    let mut metric = TableMetric::new(
        text(entry, "MetricName")?,
        text(entry, "MetricExpr")?.into(),
        text(entry, "BriefDescription"),
    );
    // As in `100%` or `1e-6MB/s`.
    let scale_and_unit = text(entry, "ScaleUnit").unwrap_or_default();
    let splits = (1..=scale_and_unit.len().min(40))
        .rev()
        .filter_map(|end| scale_and_unit.split_at_checked(end));
    let (scale, unit) = splits
        .into_iter()
        .find_map(|(number, unit)| Some((number.parse().ok()?, unit)))
        .unwrap_or((1.0, scale_and_unit));
    metric.scale = scale;
    metric.unit = one_line(Some(unit));
    metric.groups = one_line(text(entry, "MetricGroup"));
    metric.core = HYBRID_PMUS.into_iter().find(|pmu| text(entry, "Unit") == Some(pmu));
    metric.parent = if metric.is_in("PipelineL1") || metric.is_in("TopdownL1") {
        // The first level also has figures such as instructions per cycle.
        metric.unit.starts_with(['%', 'p']).then(String::new)
    } else {
        let parents = metric.groups.split(';').filter_map(|group| group.strip_suffix("_group"));
        parents
            .into_iter()
            .find(|parent| !parent.starts_with("tma_L"))
            .filter(|_| metric.unit.starts_with('%'))
            .map(String::from)
    };
    Some(metric)
}

pub(crate) fn of_intel(entry: &Entry) -> Option<TableMetric> {
    let is_top_down = text(entry, "Category") == Some("TMA");
    let aliases = |list: &str| {
        let items = entry
            .get(list)
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .filter_map(Value::as_object);
        items.filter_map(|item| Some((text(item, "Alias")?, text(item, "Name")?)))
    };
    let events = aliases("Events").map(|(alias, name)| (alias, quoted(name)));
    let constants =
        aliases("Constants").map(|(alias, name)| (alias, intel_constant(name, is_top_down)));
    let undeclared = ("DURATIONTIMEINSECONDS", "duration_time".to_owned());
    let meanings = HashMap::from_iter([undeclared].into_iter().chain(events).chain(constants));
    let formula = with_words_replaced(text(entry, "Formula")?, &meanings);

    let mut metric =
        TableMetric::new(text(entry, "MetricName")?, formula, text(entry, "BriefDescription"));
    metric.unit = one_line(text(entry, "UnitOfMeasure"));
    metric.groups = one_line(text(entry, "MetricGroup"));
    let is_at_the_top =
        metric.is_in("TmaL1") && metric.unit == "percent" && !metric.name.starts_with("Info");
    metric.parent =
        text(entry, "ParentCategory").map(String::from).or(is_at_the_top.then(String::new));
    // Intel has groups for just the first two levels. These are perf's names for the others.
    if let Some(level @ 3..) = entry.get("Level").and_then(Value::as_u64)
        && metric.parent.is_some()
    {
        metric.groups += &format!(";TopdownL{level}");
    }
    Some(metric)
}

fn intel_constant(name: &str, is_top_down: bool) -> String {
    match name {
        "HYPERTHREADING_ON" => "#smt_on".into(),
        "DURATIONTIMEINSECONDS" => "duration_time".into(),
        "DURATIONTIMEINMILLISECONDS" => "(duration_time * 1000)".into(),
        // There it stands for the counter's ticks, which those formulas then divide by the time.
        "SYSTEM_TSC_FREQ" if is_top_down => "(#system_tsc_freq * duration_time)".into(),
        "SOCKET_COUNT" => "#num_packages".into(),
        "CORES_PER_SOCKET" => "(#num_cores / #num_packages)".into(),
        "system.sockets[0].cpus.count * system.socket_count" => "#num_cpus_online".into(),
        number if number.parse::<f64>().is_ok_and(f64::is_finite) => format!("({number})"),
        other => format!(
            "#{}",
            other.to_lowercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "_")
        ),
    }
}

/// `groups` is that part of the file.
pub(crate) fn of_arm(name: String, entry: &Entry, groups: &Entry) -> Option<TableMetric> {
    let events = entry
        .get("events")
        .and_then(Value::as_array)
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    let formula = with_words_replaced(
        text(entry, "formula")?,
        &events.map(|event| (event, quoted(event))).collect(),
    );
    let mut metric = TableMetric::new(&name, formula, text(entry, "title"));
    metric.unit = one_line(text(entry, "units"));
    let has_it = |group: &Value| {
        group["metrics"]
            .as_array()
            .is_some_and(|members| members.iter().any(|member| *member == name))
    };
    let all = groups.get("metrics").and_then(Value::as_object).into_iter().flatten();
    metric.groups = one_line(Some(
        &Vec::from_iter(all.filter(|(_, group)| has_it(group)).map(|(name, _)| name.as_str()))
            .join(";"),
    ));
    metric.parent = metric.is_in("Topdown_L1").then(String::new);
    Some(metric)
}

/// So it is never taken for a metric.
fn quoted(event: &str) -> String {
    format!("\"{}\"", event.replace('"', ""))
}

/// It stops a little past the length that the parser refuses.
fn with_words_replaced(formula: &str, meanings: &HashMap<&str, String>) -> String {
    let is_in_a_word = |letter: char| letter.is_ascii_alphanumeric() || "_.".contains(letter);
    let mut replaced = String::new();
    for piece in formula.split_inclusive(|letter: char| !is_in_a_word(letter)) {
        let word = piece.trim_end_matches(|letter: char| !is_in_a_word(letter));
        replaced += meanings.get(word).map_or(word, String::as_str);
        replaced += &piece[word.len()..];
        if replaced.len() > Metrics::MAX_FORMULA_BYTES {
            break;
        }
    }
    replaced
}
