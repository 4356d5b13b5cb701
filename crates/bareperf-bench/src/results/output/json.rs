//! JSON for the services that track figures over time. An event that was not counted is left out, since they would take it for 0.

use serde_json::{Map, Value, json};

use crate::results::Kind;
use crate::results::figure::{Figure, TIME};
use crate::results::sheet::{Row, Sheet};

fn full_name(kind: Kind<'_>, row: &Row) -> String {
    kind.target().map_or(row.name.clone(), |target| format!("{target}::{}", row.name))
}

fn figures(row: &Row) -> impl Iterator<Item = &Figure> {
    row.cells.iter().filter_map(|cell| cell.figure.as_ref().ok())
}

pub(super) fn for_bencher(kind: Kind<'_>, sheet: &Sheet) -> String {
    let measure = |figure: &Figure| {
        // Bencher knows that one, and that it is in nanoseconds.
        let name = if figure.event == TIME { "latency" } else { &figure.event };
        (
            name.to_owned(),
            json!({"value": figure.value, "lower_value": figure.low, "upper_value": figure.high}),
        )
    };
    let benchmark =
        |row: &Row| (full_name(kind, row), Value::Object(figures(row).map(measure).collect()));
    format!("{:#}\n", Value::Object(Map::from_iter(sheet.rows.iter().map(benchmark))))
}

pub(super) fn for_the_github_action(kind: Kind<'_>, sheet: &Sheet) -> String {
    let mut entries = Vec::new();
    for row in &sheet.rows {
        // For that tool, smaller is always better.
        entries.extend(figures(row).filter(|figure| !figure.method.is_formula()).map(|figure| {
            json!({
                "name": format!("{} {}", full_name(kind, row), figure.event),
                "unit": if figure.unit.is_empty() { &figure.event } else { &figure.unit },
                "value": figure.value,
                "range": format!("± {}", (figure.margin() * 1e6).round() / 1e6),
                "extra": format!("median of {} runs, by {}", figure.runs, figure.method),
            })
        }));
    }
    format!("{:#}\n", Value::Array(entries))
}
