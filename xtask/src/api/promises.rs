//! What a snapshot promises to programs that were written against it.

use std::collections::BTreeSet;

/// The promises of `released` that `now` does not keep.
pub fn broken(released: &str, now: &str) -> Vec<String> {
    let [released, now] =
        [released, now].map(|text| text.lines().flat_map(promises).collect::<BTreeSet<String>>());
    released.difference(&now).cloned().collect()
}

/// A declaration that can safely grow promises each member apart. Any other is one promise.
fn promises(line: &str) -> Vec<String> {
    let line = &returning_self(line);
    if let Some((feature, _)) = line.split_once(" = ")
        && line.starts_with("[features]")
    {
        return vec![feature.to_owned()];
    }
    let Some((head, body)) = line.strip_suffix(" }").and_then(|line| line.split_once(" { ")) else {
        return vec![line.to_owned()];
    };
    let members: Vec<String> = if head.contains("pub trait ") {
        methods(head, body)
    } else if head.contains("macro_rules!") {
        split_outside_brackets(body, ';')
    } else if head.contains("#[non_exhaustive]") || body.contains("/* private fields */") {
        split_outside_brackets(&body.replace("/* private fields */", ""), ',')
    } else {
        return vec![line.to_owned()];
    };
    members.iter().map(|member| format!("{head}: {member}")).chain([head.to_owned()]).collect()
}

/// Where a type comes from another crate, rustdoc writes its name for `Self`.
fn returning_self(line: &str) -> String {
    let owner = line.split_once(": ").map_or("", |(owner, _)| owner);
    let mut endings = [format!("-> {owner}"), format!("-> {owner}<'a>")].into_iter();
    endings
        .find_map(|ending| Some(format!("{}-> Self", line.strip_suffix(&ending)?)))
        .unwrap_or(line.into())
}

/// What an implementation must supply is one promise, unless only we can write one.
fn methods(head: &str, body: &str) -> Vec<String> {
    let body = body.replace(" methods ", " method ").replace("// Required method ", "");
    let (required, provided) = body.split_once("// Provided method ").unwrap_or((&body, ""));
    let mut methods = split_outside_brackets(&provided.replace("{ ... }", ";"), ';');
    if head.contains("Sealed") {
        methods.extend(split_outside_brackets(required, ';'));
    } else {
        methods.push(format!("requires {}", required.trim()));
    }
    methods
}

fn split_outside_brackets(text: &str, separator: char) -> Vec<String> {
    let mut depth = 0;
    let mut previous = ' ';
    let is_boundary = |character: char| {
        match character {
            '(' | '[' | '{' | '<' => depth += 1,
            '>' if matches!(previous, '-' | '=') => {}
            ')' | ']' | '}' | '>' => depth -= 1,
            _ => {}
        }
        previous = character;
        depth == 0 && character == separator
    };
    text.split(is_boundary)
        .map(str::trim)
        .filter(|part| !part.is_empty())
        .map(String::from)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::broken;

    const OPEN_ENUM: &str = "E: #[non_exhaustive] pub enum E { A(u8, u8), B, }";
    const CLOSED_ENUM: &str = "E: pub enum E { A(u8, u8), B, }";
    const STRUCT: &str = "S: pub struct S { pub a: Map<u8, u8>, /* private fields */ }";
    const TRAIT: &str = "T: pub trait T { // Required method fn a(&self); // Provided method fn b() -> u8 { ... } }";
    const MACRO: &str = "m: macro_rules! m { () => { ... }; ($a:expr) => { ... }; }";

    #[test]
    fn additions_break_nothing() {
        for (released, from, to) in [
            (OPEN_ENUM, "B,", "C, B,"),
            ("S: pub fn new() -> Self", "Self", "S<'a>"),
            (STRUCT, "/* p", "pub b: u8, /* p"),
            (TRAIT, "method fn b", "methods fn c() { ... } fn b"),
            (MACRO, "() =>", "(in $r:expr) => { ... }; () =>"),
            ("[features] std = []", "[]", "[\"core/std\"]\nS: impl Eq for S"),
        ] {
            assert!(released.contains(from));
            assert_eq!(broken(released, &released.replace(from, to)), [""; 0]);
        }
    }

    #[test]
    fn removals_and_changes_are_found() {
        for (released, from, to) in [
            (OPEN_ENUM, " B,", ""),
            (OPEN_ENUM, "u8)", "u16)"),
            (CLOSED_ENUM, "B,", "B, C,"),
            (STRUCT, "u8>", "u16>"),
            ("S: pub fn new() -> Self", "Self", "T"),
            (TRAIT, "fn a(&self);", "fn a(&self); fn c();"),
            (TRAIT, "-> u8", "-> u16"),
            (MACRO, "() => { ... }; ", ""),
            ("[features] std = []", "std", "alloc"),
            ("Events: impl Events for [E; N]", "[E; N]", "[E; 1]"),
        ] {
            assert_eq!(broken(released, &released.replace(from, to)).len(), 1, "{released}");
        }
    }
}
