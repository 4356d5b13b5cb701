//! Telling apart the runs in one file, where nothing marks their starts.

use std::collections::HashMap;

use anyhow::{Result, bail};
use bareperf::Status;

use super::saved::{Labels, Row, interval_of};

/// A run ends where the time goes back, or where the same events come round again.
pub fn split(rows: &[(Labels, Row)]) -> Result<Vec<&[(Labels, Row)]>> {
    let goes_on = |(one, _): &(Labels, Row), (next, _): &(Labels, Row)| {
        match (interval_of(one), interval_of(next)) {
            (Some(one), Some(next)) => one <= next,
            // A summary ends its run.
            (one, next) => one.is_some() || next.is_none(),
        }
    };
    let runs = Vec::from_iter(rows.chunk_by(goes_on).flat_map(|rows| rows.chunks(period(rows))));
    for run in runs.iter() {
        refuse_contradictions(run)?;
    }
    Ok(runs)
}

fn period(rows: &[(Labels, Row)]) -> usize {
    let repeats_after = |period: &usize| {
        let mut pairs = rows.iter().zip(&rows[*period..]);
        pairs.all(|(one, other)| one.0 == other.0 && one.1.event == other.1.event)
    };
    let mut divisors = (1..rows.len()).filter(|period| rows.len().is_multiple_of(*period));
    divisors.find(repeats_after).unwrap_or(rows.len())
}

/// One run may count an event twice, but gets nearly the same if both were counted all the time.
fn refuse_contradictions(run: &[(Labels, Row)]) -> Result<()> {
    let mut earlier = HashMap::new();
    for (labels, row) in run.iter().filter(|(_, row)| row.status == Status::Exact) {
        if let Some(number) = row.number
            && let Some(other) = earlier.insert((labels, &row.event), number)
            && (number - other).abs() > 0.02 * number.max(other)
        {
            bail!(
                "it has two different counts of {}, as when unlike runs share a file; save each apart, or with --append -o FILE",
                row.event
            );
        }
    }
    Ok(())
}
