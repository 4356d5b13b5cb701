//! The declarations in rustdoc's pages. Its JSON is not stable.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// Which of these the pages show depends on the compiler.
const UNSTABLE_TRAITS: [&str; 2] = ["StructuralPartialEq for", "TrivialClone for"];

/// A line for each declaration, method, trait implementation and associated type, after its item's path.
pub fn items(pages: &Path) -> Result<BTreeSet<String>> {
    let all = fs::read_to_string(pages.join("all.html"))?;
    let mut lines = BTreeSet::new();
    for link in between(&all, "<li><a href=\"", "</a>").filter(|link| !link.starts_with('#')) {
        let (file, path) = link.split_once("\">").context("a link")?;
        let page = fs::read_to_string(pages.join(file))?;
        let section = |id: &str| {
            between(&page, &format!("<h2 id=\"{id}\""), "<h2 ")
                .next()
                .unwrap_or_default()
                .to_owned()
        };
        let headers = |id: &str, level: &str| {
            Vec::from_iter(
                between(&section(id), &format!("<{level} class=\"code-header\">"), "</h")
                    .map(plain),
            )
        };

        let mut found =
            Vec::from_iter(between(&page, "<pre class=\"rust item-decl\">", "</pre>").map(plain));
        ensure!(found.len() == 1, "rustdoc's page for {path} has changed its form");
        found.extend(headers("implementations", "h4"));
        let is_stable = |header: &String| !UNSTABLE_TRAITS.iter().any(|name| header.contains(name));
        found.extend(headers("trait-implementations", "h3").into_iter().filter(is_stable));
        // A trait's own page has its implementations for the types of other crates.
        for id in ["foreign-impls", "implementors"] {
            found.extend(headers(id, "h3"));
        }
        let is_type = |header: &String| header.starts_with("type ");
        found.extend(headers("trait-implementations", "h4").into_iter().filter(is_type));
        let is_for_threads =
            |header: &String| header.contains("Send for") || header.contains("Sync for");
        found.extend(headers("synthetic-implementations", "h3").into_iter().filter(is_for_threads));
        for line in found {
            // A constant's page may name the private one that it equals, which is no part of the API.
            let line = line.split_once(" = crate::").map_or(&*line, |(declaration, _)| declaration);
            lines.insert(format!("{path}: {line}"));
        }
    }
    Ok(lines)
}

fn between<'a>(text: &'a str, start: &'a str, end: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(start)
        .skip(1)
        .map(move |rest| rest.split_once(end).map_or(rest, |(inside, _)| inside))
}

/// On one line, without tags.
fn plain(html: &str) -> String {
    let without_toggles: String = html
        .split("<summary")
        .map(|part| part.split_once("</summary>").map_or(part, |(_, rest)| rest))
        .collect();
    let spaced = without_toggles.replace("<div", " <div").replace("</div>", " ");
    let text: String =
        spaced.split('<').map(|part| part.split_once('>').map_or(part, |(_, text)| text)).collect();
    let line = text.split_whitespace().collect::<Vec<&str>>().join(" ");
    let replacements = [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&#39;", "'"),
        ("&quot;", "\""),
        ("&amp;", "&"),
        ("( ", "("),
        (", )", ")"),
        (" ⓘ", ""),
    ];
    replacements.into_iter().fold(line, |line, (from, to)| line.replace(from, to))
}
