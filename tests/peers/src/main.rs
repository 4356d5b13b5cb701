//! The benchmark, with the other crates beside it. Each is used in its fastest documented way.

mod drains;
mod reads;

use bareperf_bench::timing::{Contender, repeat};
use bareperf_bench::{Peers, Result, Role};

const FIRST: Role = Role::Peer("perf-event");
const SECOND: Role = Role::Peer("perf-event2");
const OPEN: Role = Role::Peer("perf-event-open");

struct Crates;

impl Peers for Crates {
    fn contenders(&self, row: &str) -> Result<Vec<Contender>> {
        match row {
            "syscall-read" => reads::one_by_syscall(),
            "syscall-group4" => reads::four_by_syscall(),
            "read-latency" => reads::in_user_space(),
            "drain" => drains::contenders(false),
            "drain-callchain" => drains::contenders(true),
            "scope-time" => Ok(scopes()),
            "scope-histogram-time" => histograms(),
            _ => Err(format!("no peers for {row}").into()),
        }
    }

    #[cfg(target_arch = "x86_64")]
    fn step(&self, row: &str) -> Result {
        reads::step(row)
    }
}

/// With one significant digit, which is the nearest to our precision.
fn histograms() -> Result<Vec<Contender>> {
    #[inline(never)]
    fn record(histogram: &mut hdrhistogram::Histogram<u64>) {
        let begin = std::time::Instant::now();
        histogram.saturating_record(begin.elapsed().as_nanos() as u64);
    }
    let mut histogram = hdrhistogram::Histogram::new_with_max(u64::MAX, 1)?;
    Ok(vec![Contender::calling(Role::Peer("hdrhistogram"), move || record(&mut histogram))])
}

fn scopes() -> Vec<Contender> {
    #[inline(never)]
    fn coarse_scope() {
        coarse_prof::profile!("empty");
    }
    #[inline(never)]
    fn puffin_scope() {
        puffin::profile_scope!("empty");
    }
    puffin::set_scopes_on(true);
    let puffin = Contender::new(Role::Peer("puffin"), |stopwatch| {
        puffin::GlobalProfiler::lock().new_frame();
        // An outermost scope would hand its data over each time.
        puffin::profile_scope!("frame");
        stopwatch(&mut || repeat(puffin_scope));
    });
    vec![Contender::calling(Role::Peer("coarse-prof"), coarse_scope), puffin]
}

fn main() -> Result {
    bareperf_bench::run(&Crates)
}
