//! The rows of `stat -j`.

use anyhow::{Result, anyhow};
use serde_json::Value;

use super::saved::{Labels, Row, number, status_named};

/// perf's keys for what a row is about.
const PLACES: [&str; 10] =
    ["interval", "cpu", "core", "die", "cluster", "cache", "socket", "node", "thread", "cgroup"];

pub fn rows<'a>(
    lines: impl Iterator<Item = (usize, &'a str)>,
    skipped: &mut Vec<usize>,
) -> Result<Vec<(Labels, Row)>> {
    // Each line stays where it was, so that an error tells the right one.
    let mut json = String::new();
    let mut next_line = 1;
    for (line_number, line) in lines {
        if line.trim_start().starts_with(['{', '}', '[', ']', '"']) {
            json += &("\n".repeat(line_number - next_line) + line);
            next_line = line_number;
        } else {
            skipped.push(line_number);
        }
    }
    let mut rows = Vec::new();
    for value in serde_json::Deserializer::from_str(&json).into_iter::<Value>() {
        match value.map_err(|why| anyhow!("it is not valid JSON: {why}"))? {
            Value::Array(objects) => rows.extend(objects.iter().filter_map(row_of)),
            object => rows.extend(row_of(&object)),
        }
    }
    Ok(rows)
}

/// `None` for a metric's object.
fn row_of(object: &Value) -> Option<(Labels, Row)> {
    let text = |key: &str| match &object[key] {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    };
    let numeric = |key: &str| number(&text(key)?);
    let mut row = Row::new(
        &text("event")?,
        &text("counter-value")?,
        &text("unit").unwrap_or_default(),
        numeric("pcnt-running"),
    )?;
    row.running = numeric("event-runtime");
    row.elapsed = numeric("elapsed");
    row.status = text("status").and_then(|name| status_named(&name)).unwrap_or(row.status);
    Some((
        PLACES
            .into_iter()
            .filter_map(|key| Some((key, text(key).filter(|text| !text.is_empty())?)))
            .collect(),
        row,
    ))
}
