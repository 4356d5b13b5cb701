//! From a command's text to a program and its arguments.

use anyhow::Result;

use crate::bad_input;
use crate::text::printable;

/// Whether a shell would do more with it than split it into words.
pub fn needs_a_shell(command: &str) -> bool {
    let mut quote = None;
    let mut letters = command.trim().chars();
    while let Some(letter) = letters.next() {
        match (quote, letter) {
            (Some(open), _) if letter == open => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => _ = letters.next(),
            (_, '$' | '`') => return true,
            (None, '\'' | '"') => quote = Some(letter),
            (None, _) if "|&;<>()*?[~\n".contains(letter) => return true,
            _ => {}
        }
    }
    // As in `LANG=C sort`.
    let first = command.split_whitespace().next().unwrap_or_default();
    first.split_once('=').is_some_and(|(name, _)| !name.contains('/'))
}

/// Never none.
pub fn of(command: &str, use_shell: bool) -> Result<Vec<String>> {
    match shlex::split(command) {
        Some(words) if words.is_empty() => Err(bad_input("a command is empty")),
        _ if use_shell => Ok(["sh", "-c", command].map(String::from).into()),
        Some(words) => Ok(words),
        None => Err(bad_input(format!("`{}` has a quote that is not closed", printable(command)))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_runs_only_what_needs_one() {
        for command in
            ["a | b", "a > b", "a && b", "a *.c", "a \"$X\"", "X=1 a", "a ~/b", "a 'b'; c"]
        {
            assert!(needs_a_shell(command), "{command}");
        }
        for command in
            ["a --b=1", "a 'b | $c'", "a \"b; (c)\"", r"a b\;", "./a=b", "a \"it's\"", "a\n"]
        {
            assert!(!needs_a_shell(command), "{command}");
        }
        assert_eq!(of("a 'b c' \"d\"", false).unwrap(), ["a", "b c", "d"]);
        assert!(of("a 'b", false).is_err() && of(" ", true).is_err());
    }
}
