//! Turns the output of `perf script` into a flame graph, as inferno's own two commands would.

use std::io;

use inferno::collapse::{Collapse, perf};
use inferno::flamegraph;

fn main() -> io::Result<()> {
    let mut folded = Vec::new();
    perf::Folder::default().collapse(io::stdin().lock(), &mut folded)?;
    flamegraph::from_reader(
        &mut flamegraph::Options::default(),
        &folded[..],
        io::BufWriter::new(io::stdout().lock()),
    )
}
