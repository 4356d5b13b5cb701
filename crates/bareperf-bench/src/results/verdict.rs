//! Holding figures to their limits.

use bareperf::__private::Percent;

use super::Kind;
use super::limit::{Bound, Limit};
use super::sheet::{Cell, Reference, Sheet};

#[derive(Debug, Default)]
pub(super) struct Verdict {
    /// A sentence for each limit that was exceeded, or could not be checked.
    pub(super) breaches: Vec<String>,
    pub(super) checked: usize,
}

enum Check {
    Exempt,
    Within,
    /// The value is within the limit, but its interval is not.
    TooClose,
    /// The rest of a sentence about the event.
    Breach(String),
}

impl Verdict {
    pub(super) fn of(
        sheet: &mut Sheet,
        limits: &[Limit],
        allows_new: bool,
        kind: Kind<'_>,
    ) -> Self {
        let mut verdict = Self::default();
        for row in &sheet.rows {
            for limit in limits {
                for cell in row.cells.iter().filter(|cell| cell.event == limit.event) {
                    match check(limit, cell, allows_new) {
                        Check::Exempt => continue,
                        Check::Within => {}
                        Check::TooClose => sheet.notes.push(format!(
                            "{} of {} varies so much that another run may exceed its limit",
                            cell.event, row.name
                        )),
                        Check::Breach(why) => {
                            verdict.breaches.push(format!("{}: {} {why}", row.name, cell.event))
                        }
                    }
                    verdict.checked += 1;
                }
            }
        }
        if sheet.rows.is_empty() && !limits.is_empty() {
            let what = kind.target().unwrap_or("the commands");
            verdict.breaches.push(format!(
                "nothing of {what} was measured, so no limit was checked; with a filter, name its target with --bench"
            ));
        }
        verdict
    }
}

fn check(limit: &Limit, cell: &Cell, allows_new: bool) -> Check {
    let unchecked = |why: &str| Check::Breach(format!("has a limit, but {why}"));
    let figure = match &cell.figure {
        Ok(figure) => figure,
        Err(why) => return unchecked(&format!("could not be counted: {why}")),
    };
    // The lower end of the interval, the value and the upper end, in the limit's own terms.
    let (range, highest, what) = match (limit.bound, &cell.reference) {
        (Bound::Ceiling(ceiling), _) => {
            ([figure.low, figure.value, figure.high], ceiling, format!("is {}", figure.shown()))
        }
        (_, Reference::None) => return Check::Exempt,
        (_, Reference::New) if allows_new => return Check::Exempt,
        (_, Reference::New) => {
            return unchecked(
                "is not in the baseline; save that again, or use --allow-new, which needs a baseline with another benchmark of this target",
            );
        }
        (_, Reference::Unfit(why)) => return unchecked(why),
        (Bound::FallInPercent(most), Reference::Some(old, change)) => {
            let what = format!(
                "fell from {} to {} ({})",
                old.shown(),
                figure.shown(),
                Percent(change.ratio)
            );
            ([-change.high, -change.ratio, -change.low], (most - 100.0) / 100.0, what)
        }
        (
            bound @ (Bound::RiseInPercent(most) | Bound::Rise(most)),
            Reference::Some(old, change),
        ) => {
            let what = format!(
                "rose from {} to {} ({})",
                old.shown(),
                figure.shown(),
                Percent(change.ratio)
            );
            if matches!(bound, Bound::Rise(_)) {
                (
                    [figure.low - old.high, figure.value - old.value, figure.high - old.low],
                    most,
                    what,
                )
            } else {
                ([change.low, change.ratio, change.high], (100.0 + most) / 100.0, what)
            }
        }
    };
    let breach = format!("{what}, past the limit of {}", limit.as_written);
    match range.map(|value| value <= highest) {
        [_, _, true] => Check::Within,
        [_, true, _] => Check::TooClose,
        [true, _, _] => Check::Breach(
            breach + "; it varies so much that this may be noise, which more --runs would narrow",
        ),
        _ => Check::Breach(breach),
    }
}
