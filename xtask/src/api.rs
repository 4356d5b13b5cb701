//! A snapshot of the public API, from rustdoc's pages. Its JSON is not stable.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::arch::Arch;
use crate::provision::cargo_for;
use crate::shell::{Run, workspace};

const CRATES: [&str; 6] = [
    "bareperf",
    "bareperf-core",
    "bareperf-criterion",
    "bareperf-probe",
    "bareperf-profile",
    "bareperf-vendor",
];

/// Which of these the pages show depends on the compiler.
const UNSTABLE_TRAITS: [&str; 2] = ["StructuralPartialEq for", "TrivialClone for"];

/// `cargo xtask api`.
pub fn write() -> Result<()> {
    snapshots()?.into_iter().try_for_each(|(name, text)| {
        Ok(fs::write(workspace().join(format!("api/{name}.txt")), text)?)
    })
}

/// Also fails on any warning of rustdoc.
pub fn check() -> Result<()> {
    let mut changes = Vec::new();
    for (name, now) in snapshots()? {
        let kept = fs::read_to_string(workspace().join(format!("api/{name}.txt")))?;
        let [kept, now] = [&kept, &now].map(|text| text.lines().collect::<BTreeSet<&str>>());
        changes.extend(kept.difference(&now).map(|line| format!("- {name}: {line}")));
        changes.extend(now.difference(&kept).map(|line| format!("+ {name}: {line}")));
    }
    ensure!(
        changes.is_empty(),
        "the public API has changed. If no program can break, record it with `cargo xtask api`:\n{}",
        changes.join("\n")
    );
    Ok(())
}

fn snapshots() -> Result<Vec<(&'static str, String)>> {
    let (target, directory) = (Arch::HOST.rust_target(), workspace().join("target"));
    let mut cargo = cargo_for(Arch::HOST)?;
    cargo
        .args([
            "doc",
            "--workspace",
            "--no-deps",
            "--all-features",
            "--target",
            &target,
            "--target-dir",
        ])
        .arg(&directory);
    cargo.env("RUSTDOCFLAGS", "--deny warnings").read()?;
    let snapshot = |name: &'static str| {
        let mut lines = features(name)?;
        lines.extend(items(&directory.join(&target).join("doc").join(name.replace('-', "_")))?);
        Ok((name, lines.into_iter().map(|line| line + "\n").collect()))
    };
    CRATES.into_iter().map(snapshot).collect()
}

fn features(name: &str) -> Result<BTreeSet<String>> {
    let manifest = fs::read_to_string(workspace().join(format!("crates/{name}/Cargo.toml")))?;
    let table = manifest
        .lines()
        .skip_while(|line| *line != "[features]")
        .take_while(|line| !line.is_empty());
    Ok(table
        .filter(|line| line.contains(" = ") && !line.starts_with('#'))
        .map(|line| format!("[features] {line}"))
        .collect())
}

/// A line for each declaration, method, trait implementation and associated type, after its item's path.
fn items(pages: &Path) -> Result<BTreeSet<String>> {
    let (all, mut lines) = (fs::read_to_string(pages.join("all.html"))?, BTreeSet::new());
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
        let is_type = |header: &String| header.starts_with("type ");
        found.extend(headers("trait-implementations", "h4").into_iter().filter(is_type));
        let is_for_threads =
            |header: &String| header.contains("Send for") || header.contains("Sync for");
        found.extend(headers("synthetic-implementations", "h3").into_iter().filter(is_for_threads));
        lines.extend(found.into_iter().map(|line| format!("{path}: {line}")));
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
