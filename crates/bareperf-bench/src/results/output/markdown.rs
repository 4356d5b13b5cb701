//! A table for a pull request.

use super::DOUBTFUL;
use crate::results::Kind;
use crate::results::sheet::{Cell, Sheet};
use crate::results::text::printable;
use crate::results::verdict::Verdict;

pub(super) fn report(kind: Kind<'_>, sheet: &Sheet, verdict: &Verdict) -> String {
    let mut text = String::new();
    for breach in &verdict.breaches {
        text += &format!("**Failed:** {}\n\n", escaped(breach.lines().next().unwrap_or_default()));
    }
    let Some(first) = sheet.rows.first() else { return text };
    let columns = sheet.columns();
    let has_rates = sheet.rows.iter().any(|row| row.throughput.is_some());
    let line = |name: String, cells: Vec<String>, rate: Option<String>| {
        let rate = has_rates.then(|| rate.unwrap_or_default());
        format!("| {} |\n", Vec::from_iter([name].into_iter().chain(cells).chain(rate)).join(" | "))
    };
    let events = columns.iter().map(|column| escaped(&first.cells[*column].event)).collect();
    text += &line(escaped(kind.target().unwrap_or("command")), events, Some("throughput".into()));
    text += &line("---".into(), vec!["--:".into(); columns.len()], Some("--:".into()));
    for row in &sheet.rows {
        let cells = columns.iter().map(|column| with_change(&row.cells[*column])).collect();
        text += &line(escaped(&row.name), cells, row.rate());
    }
    text += &format!(
        "\n{}{}\n\n",
        sheet.legend(kind),
        if sheet.has_doubtful_change() { DOUBTFUL } else { "" }
    );
    for note in &sheet.notes {
        text += &format!("- Note: {}\n", escaped(note));
    }
    text + "\n"
}

fn with_change(cell: &Cell) -> String {
    let figure = escaped(&cell.with_spread());
    match cell.short_change().zip(cell.change()) {
        Some((text, change)) if change.is_different() => {
            format!("{figure}<br>**{} {text}**", if change.ratio > 1.0 { '▲' } else { '▼' })
        }
        Some((text, _)) => format!("{figure}<br>{text}"),
        None => figure,
    }
}

/// With nothing left that Markdown or GitHub would take for markup, a link or a mention.
fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    let text = printable(text);
    for (position, letter) in text.char_indices() {
        let starts_a_link = text[position..].starts_with("://")
            || letter == '.' && text[..position].ends_with("www");
        match letter {
            // GitHub looks for these after it has undone any escapes, so a joiner of no width has to follow.
            '@' | '#' => escaped += &format!("\\{letter}&#8288;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '$' => {
                escaped.extend(['\\', letter])
            }
            _ if starts_a_link => escaped += &format!("{letter}&#8288;"),
            _ => escaped.push(letter),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        assert_eq!(escaped("a|b <i>*c*\n[d](e)"), r"a\|b \<i\>\*c\*\\n\[d\](e)");
        assert_eq!(escaped("@all ftp://x sort/1.5"), r"\@&#8288;all ftp:&#8288;//x sort/1.5");
    }
}
