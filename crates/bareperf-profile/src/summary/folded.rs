//! The format of folded stacks, which has no way to escape anything.

/// The first frame of a line.
pub(super) fn thread(name: &str) -> String {
    // With no space in it, the thread cannot start a comment.
    if name.is_empty() { "[unnamed]".into() } else { frame(name).replace(char::is_whitespace, "_") }
}

pub(super) fn frame(name: &str) -> String {
    // XML cannot hold these at all.
    let is_forbidden =
        |letter: char| letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}');
    let name = name.trim().replace(';', ":").replace(is_forbidden, "\u{fffd}");
    match name.rsplit_once(' ') {
        // A number at the end would be read as a count.
        Some((start, end))
            if end.chars().all(|letter| letter.is_ascii_digit() || letter == '.') =>
        {
            format!("{start}_{end}")
        }
        _ => name,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_name_can_forge_a_frame_a_line_or_a_count() {
        let frames = ["<[u8; 4] as Sum>::sum", "two\nlines", "worker 12"].map(super::frame);
        assert_eq!(frames, ["<[u8: 4] as Sum>::sum", "two\u{fffd}lines", "worker_12"]);
        assert_eq!(super::thread("# a;b"), "#_a:b");
    }
}
