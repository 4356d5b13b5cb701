//! From one JSON entry to the terms of a PMU.

use serde_json::{Map, Value};

pub(crate) type Entry = Map<String, Value>;

/// The fields of Intel's and the kernel's tables that are plain terms.
const TERMS: [(&str, &str); 6] = [
    ("CounterMask", "cmask"),
    ("Invert", "inv"),
    ("EdgeDetect", "edge"),
    ("AnyThread", "any"),
    ("Equal", "eq"),
    ("ConfigCode", "config"),
];

/// Intel's fixed counters have no event code. These are the codes that the kernel gives them.
const FIXED: [(&str, &str); 9] = [
    ("inst_retired.any", "event=0xc0"),
    ("cpu_clk_unhalted.thread", "event=0x3c"),
    ("cpu_clk_unhalted.core", "event=0x3c"),
    ("cpu_clk_unhalted.thread_any", "event=0x3c,any=1"),
    ("cpu_clk_unhalted.ref", "event=0x0,umask=0x3"),
    ("cpu_clk_unhalted.ref_tsc", "event=0x0,umask=0x3"),
    // Linux 6.12 does not know these three's pseudo-codes, and would count nothing for them. Older
    // cores have the same names on general counters, with other codes.
    ("topdown_bad_speculation.all", "event=0x73"),
    ("topdown_fe_bound.all", "event=0x9c,umask=0x1"),
    ("topdown_retiring.all", "event=0xc2,umask=0x2"),
];

pub(crate) fn parse_number(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    text.strip_prefix("0x")
        .map_or_else(|| text.parse().ok(), |hex| u64::from_str_radix(hex, 16).ok())
}

pub(crate) fn text<'a>(entry: &'a Entry, field: &str) -> Option<&'a str> {
    entry.get(field)?.as_str().map(str::trim).filter(|text| !text.is_empty())
}

/// A field may list alternatives, as in `0x2A,0x2B`. The kernel moves from the first if it must.
fn number(entry: &Entry, field: &str) -> Result<Option<u64>, String> {
    let parsed = match entry.get(field) {
        None | Some(Value::Null) => return Ok(None),
        Some(Value::String(text)) if ["", "null"].contains(&text.trim()) => return Ok(None),
        Some(Value::String(text)) => text.split(',').next().and_then(parse_number),
        Some(other) => other.as_u64(),
    };
    parsed
        .map(Some)
        .ok_or_else(|| format!("its {field} is {}, which is not a number", entry[field]))
}

/// The terms of an entry in Arm's format, or why it has none.
pub(crate) fn arm_terms(entry: &Entry) -> Result<(String, u64), String> {
    let code = number(entry, "code")?.ok_or("it has no code")?;
    Ok((format!("event={code:#x}"), code))
}

/// The terms of an entry in Intel's or the kernel's format, or why it has none.
pub(crate) fn terms(name: &str, entry: &Entry) -> Result<(String, u64), String> {
    let or_zero = |field: &str| number(entry, field).map(Option::unwrap_or_default);
    let code = number(entry, "EventCode")?;
    let umask = or_zero("UMask")? | or_zero("UMaskExt")? << 8;
    let is_fixed = text(entry, "Counter").is_some_and(|counter| counter.starts_with("Fixed"));
    if let Some((_, terms)) =
        FIXED.iter().find(|(fixed, _)| *fixed == name && (is_fixed || code.unwrap_or(0) == 0))
    {
        return Ok(((*terms).to_owned(), 0));
    } else if (code.is_none() || is_fixed && code == Some(0))
        && umask == 0
        && !entry.contains_key("ConfigCode")
    {
        return Err("it has no EventCode".into());
    }
    let code = code.unwrap_or(0);
    let mut values = vec![("umask", umask)];
    for (field, term) in TERMS {
        values.push((term, or_zero(field)?));
    }
    match (or_zero("MSRIndex")?, or_zero("MSRValue")?) {
        (0, 0) => {}
        (0x1a6 | 0x1a7, value) => values.push(("offcore_rsp", value)),
        (0x3f6, value) => values.push(("ldlat", value)),
        (0x3f7, value) => values.push(("frontend", value)),
        (msr, _) => return Err(format!("it needs MSR {msr:#x}, for which no term is known")),
    }
    let set = values
        .into_iter()
        .filter(|(_, value)| *value != 0)
        .map(|(term, value)| format!(",{term}={value:#x}"));
    Ok((format!("event={code:#x}{}", set.collect::<String>()), code))
}
