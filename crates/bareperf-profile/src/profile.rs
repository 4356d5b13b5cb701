//! The result of a recording.

use std::io::{self, BufWriter, Write};

use bareperf::Event;

use crate::Warning;
use crate::named_stacks::NamedStacks;
use crate::stacks::Weight;

/// Where the samples fell. Each weighs as many events as it stands for, as in `perf report`.
///
/// ```no_run
/// # let profile = bareperf_profile::Profiler::options().start()?.finish()?;
/// for function in profile.functions().iter().take(5) {
///     println!("{:5.1}% {}", 100.0 * function.share, function.name);
/// }
/// profile.write_folded(std::fs::File::create_new("stacks.folded")?)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Profile {
    pub(crate) event: Event,
    pub(crate) event_name: String,
    pub(crate) total: Weight,
    pub(crate) lost: u64,
    pub(crate) throttled: u64,
    pub(crate) functions: Vec<Function>,
    pub(crate) stacks: NamedStacks,
    pub(crate) warnings: Vec<Warning>,
}

/// The samples in one function, with what was inlined into it but not what it called.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Function {
    /// Its demangled name. Code with no symbol is named after its module, in brackets.
    pub name: String,
    /// The file name of its program or library, or `kernel`.
    pub module: String,
    /// Its samples.
    pub samples: u64,
    /// The events that they stand for.
    pub count: u64,
    /// Its share of all the events, from 0 to 1.
    pub share: f64,
}

impl Profile {
    /// The event, as it was opened.
    pub fn event(&self) -> Event {
        self.event
    }

    /// Its name, with `:u` if it was narrowed.
    #[must_use]
    pub fn event_name(&self) -> &str {
        &self.event_name
    }

    /// The number of samples.
    #[must_use]
    pub fn samples(&self) -> u64 {
        self.total.samples
    }

    /// The events that they stand for. For a clock, nanoseconds.
    #[must_use]
    pub fn count(&self) -> u64 {
        self.total.events
    }

    /// The samples and other records that were dropped. Before Linux 6.0, this lacks any at the
    /// very end.
    #[must_use]
    pub fn lost(&self) -> u64 {
        self.lost
    }

    /// How often the kernel suspended sampling because it took too much of the CPU.
    #[must_use]
    pub fn throttled(&self) -> u64 {
        self.throttled
    }

    /// Every function that has samples, the hottest first.
    #[must_use]
    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    /// All that makes this profile less than whole. Show these to whoever reads it.
    #[must_use]
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Writes a line for each stack: `thread;outermost;innermost EVENTS`. A stack that lacks its
    /// outermost frames has `[truncated]` in their place.
    ///
    /// # Errors
    /// If a write fails.
    pub fn write_folded(&self, out: impl Write) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        self.stacks.each_line(0, |stack, events| writeln!(out, "{stack} {events}"))?;
        out.flush()
    }

    /// Writes an SVG that a browser can zoom and search.
    ///
    /// # Errors
    /// If a write fails, or there are no samples to draw.
    #[cfg(feature = "flamegraph")]
    pub fn write_flame_graph(&self, out: impl Write) -> io::Result<()> {
        if self.total.events == 0 {
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "there are no samples to draw",
            ));
        }
        let name = self.event_name.replace(char::is_control, "\u{fffd}");
        let mut options = inferno::flamegraph::Options::default();
        options.title = format!("{name}, {} samples", self.samples());
        options.count_name = if self.event.unit().as_str().is_empty() {
            name
        } else {
            self.event.unit().to_string()
        };
        // Black text is hard to read on the default palette's reds.
        options.colors =
            inferno::flamegraph::Palette::Basic(inferno::flamegraph::color::BasicPalette::Aqua);
        options.deterministic = true;
        // inferno holds all its lines in memory, so it gets none that are too narrow to be drawn.
        let narrowest = (self.total.events as f64 * options.min_width / 100.0) as u64;
        let mut lines = Vec::new();
        self.stacks.each_line(narrowest, |stack, events| {
            lines.push(format!("{stack} {events}"));
            Ok(())
        })?;
        let mut out = BufWriter::new(out);
        inferno::flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), &mut out)?;
        out.flush()
    }
}
