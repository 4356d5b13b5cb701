//! The benchmark, with the other crates beside it. Each is used in its fastest documented way.

mod drains;
mod reads;

use bareperf_figures::timing::{Contender, repeat};
use bareperf_figures::{Peers, Result, Role};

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
            "poll-time" => Ok(polls()),
            "span-time" => Ok(spans()),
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

fn polls() -> Vec<Contender> {
    let mut task =
        Box::pin(tokio_metrics::TaskMonitor::new().instrument(std::future::pending::<()>()));
    let poll =
        move || task.as_mut().poll(&mut std::task::Context::from_waker(std::task::Waker::noop()));
    vec![Contender::calling(Role::Peer("tokio-metrics"), poll)]
}

/// It times the stretches between events, so a span gets a figure only from an event within it.
fn spans() -> Vec<Contender> {
    use tracing_subscriber::layer::SubscriberExt;
    let histogram = || tracing_timing::Histogram::new(1).expect("a histogram");
    let layer = tracing_timing::Builder::default().layer(histogram);
    let dispatch = tracing::Dispatch::new(tracing_subscriber::registry().with(layer));
    let round = move |stopwatch: bareperf_figures::timing::Stopwatch<'_>| {
        tracing::dispatcher::with_default(&dispatch, || {
            let span = tracing::info_span!("empty");
            stopwatch(&mut || repeat(|| span.in_scope(|| tracing::info!("done"))));
        });
    };
    vec![Contender::new(Role::Peer("tracing-timing"), round)]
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
    bareperf_figures::run(&Crates)
}
