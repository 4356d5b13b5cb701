//! The rows of `stat -x`: `[time] [where [CPUs]] value unit event [cgroup] [spread] running percent metric metric-unit`.

use anyhow::{Result, bail};

use super::saved::{Labels, Row, number, status_named, status_of_placeholder};

/// Stands for the separator, which may have several characters.
const UNIT_SEPARATOR: u8 = 0x1f;

pub fn rows<'a>(
    lines: impl Iterator<Item = (usize, &'a str)>,
    separator: &str,
    skipped: &mut Vec<usize>,
) -> Result<Vec<(Labels, Row)>> {
    let mut rows = Vec::new();
    for (line_number, line) in lines {
        let fields = fields_of(line, separator);
        let is_a_value =
            |field: &String| number(field).is_some() || status_of_placeholder(field).is_some();
        let begins_the_count = |three: &[String]| {
            is_a_value(&three[0])
                && !is_a_time(&three[0])
                && !is_a_value(&three[1])
                && !is_a_value(&three[2])
                && !three[2].is_empty()
        };
        let Some(start) = fields.windows(3).take(4).position(begins_the_count) else {
            // A metric on a line of its own has nothing in the columns of a count.
            if !fields.windows(3).any(|three| three.iter().all(String::is_empty)) {
                skipped.push(line_number);
            }
            continue;
        };
        let (before, count) = fields.split_at(start);
        let Some(labels) = place_of(before) else {
            bail!(
                "line {line_number} has a number where none belongs, as when a comma is both the decimal point and the separator; save it with LC_ALL=C"
            );
        };
        match row_of(labels, count, separator) {
            Some(row) => rows.push(row),
            None => skipped.push(line_number),
        }
    }
    Ok(rows)
}

/// No count has nine decimals.
fn is_a_time(field: &str) -> bool {
    field.split_once(['.', ',']).is_some_and(|(_, decimals)| decimals.len() == 9)
}

fn fields_of(line: &str, separator: &str) -> Vec<String> {
    // perf pads the time with spaces.
    let line =
        line.trim_start_matches(' ').replace(separator, &char::from(UNIT_SEPARATOR).to_string());
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(UNIT_SEPARATOR).has_headers(false).buffer_capacity(line.len() + 1);
    let record = reader
        .from_reader(line.as_bytes())
        .into_records()
        .next()
        .and_then(Result::ok)
        .unwrap_or_default();
    record.iter().map(|field| field.trim().replace(char::from(UNIT_SEPARATOR), separator)).collect()
}

fn place_of(mut fields: &[String]) -> Option<Labels> {
    let mut labels = Labels::new();
    if let [time, rest @ ..] = fields
        && (time == "summary" || number(time).is_some() && time.contains(['.', ',']))
    {
        labels.push(("interval", time.replace(',', ".")));
        fields = rest;
    }
    match fields {
        [] => {}
        [nothing] if nothing.is_empty() => {}
        [name] if number(name).is_none() => labels.push(
            name.strip_prefix("CPU").map_or(("thread", name.clone()), |cpu| ("cpu", cpu.into())),
        ),
        // A socket, die, core or node, and its number of CPUs.
        [name, _] if number(name).is_none() && !name.starts_with("CPU") => {
            labels.push((kind_of_part(name), name.clone()))
        }
        _ => return None,
    }
    Some(labels)
}

/// The key that perf's JSON has for a name such as `S0-D1`.
fn kind_of_part(name: &str) -> &'static str {
    let last = name.rsplit('-').next().unwrap_or_default();
    let kinds = [("S", "socket"), ("D", "die"), ("CLS", "cluster"), ("ID", "cache"), ("N", "node")];
    kinds.into_iter().find(|(start, _)| last.starts_with(start)).map_or("core", |(_, kind)| kind)
}

fn row_of(mut labels: Labels, fields: &[String], separator: &str) -> Option<(Labels, Row)> {
    let [value, unit, event, rest @ ..] = fields else { return None };
    let mut event = event.clone();
    let mut rest = rest;
    // perf does not quote the commas between a PMU's terms.
    let is_unfinished = |event: &str| {
        event.matches('/').count() == 1
            && !event.split('/').next().unwrap_or_default().contains(':')
    };
    while let ([more, later @ ..], true) = (rest, is_unfinished(&event)) {
        event += &format!("{separator}{more}");
        rest = later;
    }
    let is_a_spread = |field: &str| field.strip_suffix('%').and_then(number).is_some();
    if let [cgroup, later @ ..] = rest
        && number(cgroup).is_none()
        && !is_a_spread(cgroup)
        && !cgroup.is_empty()
    {
        labels.push(("cgroup", cgroup.clone()));
        rest = later;
    }
    let mut numbers = rest
        .iter()
        .skip_while(|field| field.is_empty() || is_a_spread(field))
        .map(|field| number(field));
    let running = numbers.next().flatten();
    let mut row = Row { running, ..Row::new(&event, value, unit, numbers.next().flatten())? };
    // bareperf puts some statuses into the last column.
    row.status = rest.last().and_then(|last| status_named(last)).unwrap_or(row.status);
    Some((labels, row))
}
