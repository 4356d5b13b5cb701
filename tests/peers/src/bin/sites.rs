//! What a probe and a report cost in a program with many sites. Features set their number.

use std::hint::black_box;
use std::time::Instant;

use bareperf_bench::timing::{Contender, median, race};
use bareperf_bench::{Result, Role, report};
use bareperf_probe::{Format, Report, Site, attach_thread, scope, set_up};

macro_rules! nine_times {
    ($work:block) => { $work $work $work $work $work $work $work $work $work };
}

#[cfg(feature = "hundred")]
macro_rules! ten_times {
    ($work:block) => { $work nine_times!($work); };
}

/// Never called. A site is listed all the same.
#[allow(dead_code)]
fn other_sites() {
    nine_times!({
        scope!();
    });
    #[cfg(feature = "hundred")]
    nine_times!({
        ten_times!({
            scope!();
        });
    });
    #[cfg(feature = "thousand")]
    nine_times!({
        ten_times!({
            ten_times!({
                scope!();
            });
        });
    });
    #[cfg(feature = "ten-thousand")]
    nine_times!({
        ten_times!({
            ten_times!({
                ten_times!({
                    scope!();
                });
            });
        });
    });
}

#[inline(never)]
fn empty_scope() {
    scope!();
}

fn main() -> Result {
    set_up(&[])?;
    attach_thread()?;
    // The benchmark's library brings two sites of its own.
    let sites = 10usize.pow(Site::all().len().ilog10());
    race(&format!("scope-sites-{sites}"), &mut [Contender::calling(Role::Ours, empty_scope)]);
    let take_and_write = |_| {
        let begin = Instant::now();
        black_box(Report::take().expect("a report").display(Format::Json).to_string());
        begin.elapsed().as_nanos() as f64 / Site::all().len() as f64
    };
    report(
        &format!("report-sites-{sites}"),
        Role::Ours,
        "ns a site",
        median((0..21).map(take_and_write).collect()),
    );
    Ok(())
}
