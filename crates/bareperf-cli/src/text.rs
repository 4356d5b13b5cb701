//! Making users' text harmless.

pub use bareperf_bench::results::text::{grouped, printable, tell};

/// One field of text for a CSV line, which a spreadsheet will not take for a formula.
pub fn csv_field(text: &str, separator: &str) -> String {
    let guard = if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" };
    if text.contains(separator) || text.contains(['"', '\n', '\r']) {
        format!("\"{guard}{}\"", text.replace('"', "\"\""))
    } else {
        format!("{guard}{text}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        let fields = ["plain", "a,b", "say \"x\"", "=1+1", "-2,3"].map(|text| csv_field(text, ","));
        assert_eq!(fields, ["plain", "\"a,b\"", "\"say \"\"x\"\"\"", "'=1+1", "\"'-2,3\""]);
    }
}
