//! The rows that have a target, and the limits that CI holds them to.

use anyhow::{Context, Result, ensure};

use super::Figures;

#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub name: &'static str,
    pub work: &'static str,
    pub target: f64,
    /// For a deterministic row: today's figure, and some slack for other compilers.
    limit: Option<f64>,
    /// Whose time its figures are multiples of, if they are.
    pub relative_to: Option<&'static str>,
}

const fn counted(name: &'static str, work: &'static str, target: u16, limit: u16) -> Row {
    Row { name, work, target: target as f64, limit: Some(limit as f64), relative_to: None }
}

/// It depends on the machine, and has no floor.
const fn measured(name: &'static str, work: &'static str, target: u32) -> Row {
    Row { name, work, target: target as f64, limit: None, relative_to: None }
}

const fn timed(name: &'static str, work: &'static str, target: f64) -> Row {
    Row { name, work, target, limit: None, relative_to: Some("floor") }
}

const fn beside_perf(name: &'static str, work: &'static str, target: f64) -> Row {
    Row { relative_to: Some("perf"), ..timed(name, work, target) }
}

/// Reads are measured with `read_registers` and with the call that can fall back. This row has the lesser of the two.
pub fn of_either_call(name: &str) -> String {
    name.replace("-registers", "").replace("-or-fall-back", "")
}

/// The row whose floor serves this one too, since the least code for both is the same.
pub fn with_the_floor_of(name: &str) -> String {
    const ALIKE: [(&str, &str); 12] = [
        ("c-", ""),
        ("-from-env", ""),
        ("-histograms", ""),
        ("-self-cost", ""),
        ("-all-options", ""),
        ("-64-bit", ""),
        ("short-", ""),
        ("probe-region2", "scope2"),
        ("poll2", "scope2"),
        ("switch2", "read2"),
        ("switched", "read"),
        ("fenced", "read"),
    ];
    ALIKE
        .into_iter()
        .fold(of_either_call(name), |name, (part, instead)| name.replace(part, instead))
}

pub const ROWS: &[Row] = &[
    counted("read-x86_64", "One raw read", 15, 15),
    counted("read-aarch64", "One raw read", 18, 18),
    counted("read-or-fall-back-x86_64", "One raw read that can fall back", 16, 18),
    counted("read-or-fall-back-aarch64", "One raw read that can fall back", 22, 24),
    counted("read4-x86_64", "Four events", 56, 58),
    counted("read4-aarch64", "Four events", 60, 63),
    counted("scaled-x86_64", "One event with its times", 32, 34),
    counted("scaled-aarch64", "One event with its times", 40, 42),
    counted("read-hybrid-x86_64", "One raw read on a hybrid CPU", 32, 40),
    counted("read2-hybrid-x86_64", "Two events on a hybrid CPU", 70, 70),
    counted("scaled-hybrid-x86_64", "One event with its times on a hybrid CPU", 80, 80),
    counted("region2-x86_64", "An empty region, two events", 64, 66),
    counted("region2-aarch64", "An empty region, two events", 62, 66),
    counted("scope2-x86_64", "An empty scope, two events", 90, 104),
    counted("scope2-aarch64", "An empty scope, two events", 100, 132),
    counted("scope2-hybrid-x86_64", "The same on a hybrid CPU", 170, 170),
    counted("scope2-kernel-clock-x86_64", "The same by the kernel's clock", 200, 260),
    counted("scope2-histograms-x86_64", "The same, with histograms", 150, 156),
    counted("scope-skipped-x86_64", "A call that is not the one in N", 15, 16),
    counted("poll2-x86_64", "What a future's wrapper adds to a poll, two events", 100, 104),
    counted("switch2-x86_64", "A switch between fibers, two events", 60, 63),
    timed("scope-time", "A scope, time alone", 1.2),
    timed("scope-histogram-time", "A scope, time alone, with a histogram", 1.4),
    timed("poll-time", "A poll, time alone", 1.4),
    timed("span-time", "Entering and leaving a span, time alone", 1.3),
    measured("probe-memory", "10,000 sites on 64 threads", 16_000_000),
    measured("attach-stack", "Attaching a thread", 4096),
    measured("set-up-time", "Setting the probes up", 200),
    timed("syscall-read", "read(2), one event", 1.03),
    timed("syscall-group4", "read(2), four events", 1.03),
    timed("drain", "One sample", 1.3),
    timed("drain-callchain", "One sample with 18 frames", 1.15),
    timed("drain-for-loop", "One sample, in a for loop", f64::INFINITY),
    timed("drain-callchain-for-loop", "One with 18 frames, in a for loop", f64::INFINITY),
    timed("scope-syscall", "A scope that is read by read(2)", 1.05),
    timed("open-time", "Opening and closing thread counters", f64::INFINITY),
    timed("attach-time", "Attaching and detaching a thread", f64::INFINITY),
    timed("report-time", "Taking a report, for each of 10,000 sites", f64::INFINITY),
    beside_perf("stat-start", "stat -- true, from start to exit", 0.5),
    timed("record-slow-down", "A busy program under record -g", f64::INFINITY),
    beside_perf("record-to-graph", "From its end to a flame graph", 0.5),
    counted("c-read-x86_64", "One raw read, called from C", 22, 23),
    counted("c-scope2-x86_64", "An empty scope from C, two events", 120, 124),
    timed("malloc-time", "A preloaded malloc and free, one call in 100 timed", 1.3),
    counted("size", "A program that opens in the lean way, and reads", 4096, 4300),
    counted("size-general", "A program that opens in the general way, and reads", 32768, 32768),
    counted("allocations", "All of the above", 0, 0),
];

impl Row {
    pub fn named(name: &str) -> Option<Self> {
        ROWS.iter().find(|row| row.name == name).copied()
    }

    pub fn is_ratio(&self) -> bool {
        self.relative_to.is_some()
    }
}

/// Fails if a deterministic row that `is_expected` is missing, or past its limit.
pub fn check_limits(figures: &Figures, is_expected: impl Fn(&str) -> bool) -> Result<()> {
    for &Row { name, limit, .. } in ROWS.iter().filter(|row| is_expected(row.name)) {
        let Some(limit) = limit else { continue };
        let value =
            figures.get(name).with_context(|| format!("there is no figure for {name}"))?.value;
        ensure!(value <= limit, "{name} is {value}, past its limit of {limit}");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slower_or_missing_figure_fails() {
        let check =
            |lines: &str| check_limits(&Figures::parse(lines), |name| name == "read-x86_64");
        assert!(check("read-x86_64\tbareperf\tinstructions\t15").is_ok());
        assert!(check("read-x86_64\tbareperf\tinstructions\t16").is_err());
        assert!(check("read-x86_64\tfloor\tinstructions\t12").is_err());
    }
}
