//! Figures for people: top-down as a tree with bars, and the others as a list.

use core::fmt::{self, Display, Formatter, Write};

use crate::definition::{is_same_name, without_tma};
use crate::{Figure, Metric};

const BAR: usize = 25;
/// Intel's trees have six levels.
const DEEPEST: usize = 8;
/// In percent of the slots. Groups that take turns disagree by less.
const TOLERANCE: f64 = 10.0;

/// With less of the slots, a stall is not worth chasing. These are Intel's thresholds.
const WORTH_CHASING: [(&str, f64); 4] = [
    ("frontend_bound", 15.0),
    ("bad_speculation", 15.0),
    ("backend_bound", 20.0),
    ("smt_contention", 15.0),
];

#[rustfmt::skip]
const ADVICE: [(&str, &str); 13] = [
    ("frontend_bound", "The core waits for instructions, so look at the size and layout of the hot code, with the metrics l1i_mpki and itlb_mpki."),
    ("fetch_latency", "The core waits for instructions to be fetched, so shrink or reorder the hot code, and check the metrics l1i_mpki and itlb_mpki."),
    ("fetch_bandwidth", "Instructions are decoded too slowly, so look for hot loops that are very large, misaligned or full of taken branches."),
    ("bad_speculation", "Work is thrown away, so find the branches that are hard to predict, with `bareperf record -e branch-misses`."),
    ("branch_mispredicts", "Branches are mispredicted, so find them with `bareperf record -e branch-misses`, and sort the data or do without them."),
    ("machine_clears", "The pipeline is flushed, so look for threads that write to one cache line, page faults, and code that modifies itself."),
    ("backend_bound", "The core waits for data or for earlier results, and the metrics cache_mpki and dtlb_mpki tell whether memory is the cause."),
    ("memory_bound", "The core waits for memory, so find the loads that miss with `bareperf record -e cache-misses`, and make their data smaller or closer together."),
    ("core_bound", "The core waits for its own results, so look for divisions, and for long chains in which each step needs the last."),
    ("retiring", "The core does useful work, so only fewer instructions will help: a better algorithm, or vector instructions."),
    ("light_operations", "The core does useful work, so only fewer instructions will help: a better algorithm, or vector instructions."),
    ("heavy_operations", "Much of the work is microcode, so look for string instructions, gathers and denormal numbers."),
    ("smt_contention", "The core's other thread takes many slots, so measure again while that is idle."),
];

/// All of them, with the reason for each that has no value.
#[doc(hidden)]
pub fn report<'a>(figures: impl Iterator<Item = Figure<'a>> + Clone) -> impl Display {
    fmt::from_fn(move |f| {
        let in_trees = figures.clone().filter(|figure| figure.metric.parent().is_some());
        let listed = figures.clone().filter(|figure| figure.metric.parent().is_none());
        let mut separator = "";
        for (position, first) in in_trees.clone().enumerate() {
            let is_of_its_core = |figure: &Figure<'_>| figure.metric.core() == first.metric.core();
            let tree = Tree(in_trees.clone().filter(is_of_its_core));
            if !in_trees.clone().take(position).any(|earlier| is_of_its_core(&earlier))
                && tree.0.clone().any(|figure| figure.value.is_ok())
            {
                f.write_str(core::mem::replace(&mut separator, "\n"))?;
                tree.write(first.metric.core(), f)?;
            }
        }
        let with_values = listed.filter(|figure| figure.value.is_ok());
        let width = with_values.clone().map(|figure| len_of(figure.metric.full_name())).max();
        if let Some(width) = width {
            f.write_str(core::mem::replace(&mut separator, "\n"))?;
            for figure in with_values {
                let name = figure.metric.full_name();
                write!(
                    f,
                    "{name}{:pad$}  {:>12}",
                    "",
                    figure.marked(if figure.value() < Some(1e5) { 3 } else { 0 }),
                    pad = width - len_of(name)
                )?;
                writeln!(
                    f,
                    "{}{}",
                    if figure.unit().is_empty() { "" } else { " " },
                    figure.unit()
                )?;
            }
        }
        each_reason(figures.clone(), &mut |line| {
            writeln!(f, "{}{line}", core::mem::take(&mut separator))
        })
    })
}

/// The bottleneck among the figures of one kind of core, and a sentence on what to look at next.
#[doc(hidden)]
pub fn advice<'a>(
    figures: impl Iterator<Item = Figure<'a>> + Clone,
) -> Option<(Figure<'a>, &'static str)> {
    let tree = Tree(figures);
    let mut found = None;
    let mut next = tree.bottleneck();
    for _ in 0..DEEPEST {
        let Some(figure) = next else { break };
        let sentence =
            ADVICE.iter().find(|(name, _)| is_called(&figure, name)).map(|(_, sentence)| *sentence);
        found = Some((figure, sentence.or(found.map(|(_, sentence)| sentence))?));
        next = largest(tree.parts_of(figure.metric.name()));
    }
    found
}

fn is_called(figure: &Figure<'_>, name: &str) -> bool {
    is_same_name(without_tma(figure.metric.name()), without_tma(name))
}

fn largest<'a>(figures: impl Iterator<Item = Figure<'a>>) -> Option<Figure<'a>> {
    figures
        .filter(|figure| figure.value.is_ok())
        .reduce(|best, other| if other.value() > best.value() { other } else { best })
}

/// The top-down figures of one kind of core.
struct Tree<I>(I);

impl<'a, I: Iterator<Item = Figure<'a>> + Clone> Tree<I> {
    fn parts_of(&self, parent: &'a str) -> impl Iterator<Item = Figure<'a>> + use<'a, I> {
        self.0.clone().filter(move |figure| {
            figure
                .metric
                .parent()
                .is_some_and(|own| is_same_name(without_tma(own), without_tma(parent)))
        })
    }

    fn on_the_first_level(&self, name: &str) -> Option<Figure<'a>> {
        self.parts_of("").find(|figure| is_called(figure, name) && figure.value.is_ok())
    }

    /// Whether the first level's shares make up the slots. `None` if some are missing.
    fn adds_up(&self) -> Option<bool> {
        let share = |name: &str| self.on_the_first_level(name)?.value();
        let shares = [
            share("frontend_bound")?,
            share("bad_speculation")?,
            share("backend_bound")?,
            share("retiring")?,
            share("smt_contention").unwrap_or(0.0),
        ];
        let are_shares = shares.iter().all(|share| (-TOLERANCE..100.0 + TOLERANCE).contains(share));
        Some(are_shares && (shares.iter().sum::<f64>() - 100.0).abs() <= TOLERANCE)
    }

    /// Only a whole and sound first level can tell.
    fn bottleneck(&self) -> Option<Figure<'a>> {
        self.adds_up()?.then_some(())?;
        let stalls = WORTH_CHASING.iter().filter_map(|(name, least)| {
            self.on_the_first_level(name).filter(|figure| figure.value() >= Some(*least))
        });
        largest(stalls).or(self.on_the_first_level("retiring"))
    }

    fn write(&self, core: Option<&str>, f: &mut Formatter<'_>) -> fmt::Result {
        match core {
            Some(core) => writeln!(f, "Top-down on {core}, in percent of its slots:")?,
            None => writeln!(f, "Top-down, in percent of the core's slots:")?,
        }
        let advice = advice(self.0.clone());
        let width = self.0.clone().map(|figure| figure.metric.name().len()).max().unwrap_or(0)
            + 2 * self.depth();
        let has_no_parent_here = |figure: &Figure<'a>| {
            !self
                .0
                .clone()
                .any(|other| figure.metric.parent().is_some_and(|parent| is_called(&other, parent)))
        };
        for root in self.0.clone().filter(has_no_parent_here) {
            self.write_part(root, 0, width, advice.map(|(figure, _)| figure.metric.position), f)?;
        }
        if self.adds_up() == Some(false) {
            writeln!(
                f,
                "\nThese shares do not make up the slots, so the formulas are for another CPU, or the work changed while the events took turns."
            )?;
        }
        advice.map_or(Ok(()), |(_, sentence)| writeln!(f, "\n{sentence}"))
    }

    fn depth(&self) -> usize {
        let parent_of = |figure: &Figure<'a>| {
            self.0
                .clone()
                .find(|other| figure.metric.parent().is_some_and(|parent| is_called(other, parent)))
        };
        self.0
            .clone()
            .map(|figure| {
                core::iter::successors(parent_of(&figure), parent_of).take(DEEPEST).count()
            })
            .max()
            .unwrap_or(0)
    }

    fn write_part(
        &self,
        figure: Figure<'a>,
        depth: usize,
        width: usize,
        bottleneck: Option<usize>,
        f: &mut Formatter<'_>,
    ) -> fmt::Result {
        let indent = 2 * depth;
        let rest = width.saturating_sub(indent);
        write!(f, "  {:indent$}{:<rest$} {:>7}", "", figure.metric.name(), figure.marked(1))?;
        if let Some(percent) = figure.value() {
            let filled = (percent.clamp(0.0, 100.0) / 100.0 * BAR as f64 + 0.5) as usize;
            f.write_str("  ")?;
            for cell in 0..BAR {
                f.write_char(if cell < filled { '█' } else { '·' })?;
            }
        }
        writeln!(
            f,
            "{}",
            if bottleneck == Some(figure.metric.position) { "  <- bottleneck" } else { "" }
        )?;
        for part in self.parts_of(figure.metric.name()).filter(|_| depth < DEEPEST) {
            self.write_part(part, depth + 1, width, bottleneck, f)?;
        }
        Ok(())
    }
}

/// Calls `visit` with a sentence on each run of figures that have no value for the same reason.
#[doc(hidden)]
pub fn each_reason<'a>(
    figures: impl Iterator<Item = Figure<'a>> + Clone,
    visit: &mut dyn FnMut(&dyn Display) -> fmt::Result,
) -> fmt::Result {
    let mut rest = figures.filter_map(|figure| Some((figure.metric, figure.reason()?)));
    while let Some((first, reason)) = rest.next() {
        let mark = fingerprint(&reason);
        let alike = rest.clone().take_while(|(_, other)| fingerprint(other) == mark);
        visit(&fmt::from_fn(|f| {
            // Whoever asked for top-down did not type the names of its parts.
            let is_a_part =
                |metric: Metric<'_>| metric.parent().is_some() && metric.core().is_none();
            if first.name() == "frontend_bound"
                && is_a_part(first)
                && alike.clone().count() >= 3
                && alike.clone().all(|(metric, _)| is_a_part(metric))
            {
                return write!(f, "No top-down analysis: {reason}.");
            }
            write!(f, "No {}", first.full_name())?;
            for (metric, _) in alike.clone() {
                write!(f, ", {}", metric.full_name())?;
            }
            write!(f, ": {reason}.")
        }))?;
        for _ in alike {
            rest.next();
        }
    }
    Ok(())
}

/// The length and a hash of some text, which there is no room to keep.
fn fingerprint(text: &dyn Display) -> (usize, u64) {
    struct Sink(usize, u64);
    impl Write for Sink {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0 += text.len();
            self.1 = text
                .bytes()
                .fold(self.1, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
            Ok(())
        }
    }
    let mut sink = Sink(0, 1);
    let _ = write!(sink, "{text}");
    (sink.0, sink.1)
}

fn len_of(text: impl Display) -> usize {
    fingerprint(&text).0
}
