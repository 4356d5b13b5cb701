//! The text in which a runtime names its code: a line for each function, as `START SIZE NAME` with both numbers in hex.

use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct NamedCode {
    pub(crate) addresses: Range<u64>,
    pub(crate) name: String,
}

/// Those of its functions that contain any of these addresses, which are in rising order.
pub(super) fn read(map: impl Read, sampled: &[u64]) -> io::Result<Vec<NamedCode>> {
    let hex = |word: &str| {
        u64::from_str_radix(word.trim_start_matches("0x").trim_start_matches("0X"), 16).ok()
    };
    let mut functions = Vec::new();
    for line in BufReader::new(map).split(b'\n') {
        if let Some((start, rest)) =
            String::from_utf8_lossy(&line?).trim().split_once(char::is_whitespace)
            && let Some((size, name)) = rest.trim_start().split_once(char::is_whitespace)
            && let (Some(start), Some(size)) = (hex(start), hex(size))
        {
            let addresses = start..start.saturating_add(size);
            let next = sampled.get(sampled.partition_point(|address| *address < start));
            if next.is_some_and(|address| addresses.contains(address)) {
                functions.push(NamedCode { addresses, name: name.trim_start().into() });
            }
        }
    }
    Ok(functions)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_map_is_read_as_runtimes_write_it() {
        let text =
            b"10 8 two words\r\n\n0x0020  0X08\tpadded\nnonsense\n28 8 not sampled\n30 1 last";
        let functions = super::read(&text[..], &[0x17, 0x20, 0x30]).unwrap();
        let found =
            Vec::from_iter(functions.iter().map(|code| (code.addresses.clone(), &*code.name)));
        assert_eq!(
            found,
            [(0x10..0x18, "two words"), (0x20..0x28, "padded"), (0x30..0x31, "last")]
        );
    }
}
