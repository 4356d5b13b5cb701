//! Files that the harness and the command read back.

use std::sync::LazyLock;

use bareperf::metrics::Metrics;
use bareperf_bench::results::resaved;

/// The command is no library, so its source is taken in.
#[path = "../../../crates/bareperf-cli/src/derive"]
#[allow(dead_code, reason = "the command uses the rest")]
mod derive {
    mod columns;
    pub mod matching;
    mod objects;
    mod runs;
    pub mod saved;
}

/// Any text is refused, or is saved again as a text that stays the same from then on, whatever its line ends.
pub fn baselines(input: &[u8]) -> bool {
    let Some(saved) = str::from_utf8(input).ok().and_then(|text| resaved(text).ok()) else {
        return false;
    };
    for text in [saved.clone(), format!("\u{feff}{}", saved.replace('\n', "\r\n"))] {
        assert_eq!(resaved(&text).ok().as_ref(), Some(&saved));
    }
    true
}

/// Any text is refused, or gives the same counts with any line ends, and figures that are finite or have a reason.
pub fn saved_counts(input: &[u8]) -> bool {
    static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
        "ipc, rate = page-faults / task-clock + cycles:k / duration_time"
            .parse()
            .expect("valid formulas")
    });
    let Ok(text) = str::from_utf8(input) else { return false };
    let parse = |text: &str| derive::saved::parse(text, ",").ok();
    let Some(saved) = parse(text) else { return false };
    if !text.contains('\r') {
        assert_eq!(parse(&text.replace('\n', "\r\n")).as_ref(), Some(&saved));
    }
    for stretch in &saved.stretches {
        for (_, figure) in derive::matching::Counts::of(stretch).figures(&METRICS) {
            assert!(
                figure.value().is_some_and(f64::is_finite) != figure.reason().is_some(),
                "{figure:?}"
            );
        }
    }
    true
}
