//! Every kind of probe, in any format: `--format table|json|csv|prometheus|trace`.

#[path = "common/format.rs"]
mod format;

use std::error::Error;
use std::hint::black_box;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use bareperf::{Event, FdRef};
use bareperf_probe::{
    History, ProbeError, Probes, Report, Tallies, Watchdog, WatchdogThread, branch, region, scope,
};

static TALLIES: Tallies<4> = Tallies::new();
static HISTORY: History<8, 2> = History::new();
static WATCHDOG: Watchdog = Watchdog::with_timeout(Duration::from_millis(50));

fn fibonacci(n: u32) -> u32 {
    scope!();
    if branch!(n < 2, "n < 2") { n } else { fibonacci(n - 1) + fibonacci(n - 2) }
}

fn fill(bytes: usize) -> Vec<u8> {
    scope!("fill", keys = ["small", "large"], key = usize::from(bytes > 1 << 16));
    vec![1; bytes]
}

fn checksum(page: &[u8]) -> u8 {
    scope!("checksum", one_in = 16);
    page.iter().fold(0, |sum, byte| sum ^ byte)
}

/// One request in fifty is a large one, which the 99th percentile and the slowest calls then show.
fn serve(request: u64) -> Result<(), ProbeError> {
    let mut serving = region!("request");
    serving.tag(request);
    let in_flight = TALLIES.get_or_create("requests in flight")?;
    in_flight.increment();
    HISTORY.record(format_args!("began request {request}"))?;
    let buffer = black_box(fill(if request % 50 == 17 { 40 << 20 } else { 8 << 10 }));
    for page in buffer.chunks(4096).take(16) {
        black_box(checksum(page));
    }
    black_box(fibonacci(black_box(5)));
    in_flight.decrement();
    serving.end();
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let format = format::from_arguments()?;
    Probes::options()
        .events(&[Event::CYCLES, Event::INSTRUCTIONS, Event::PAGE_FAULTS])
        .histograms()
        .self_cost()
        .slowest(2)
        .timeline(4096)
        .attach_on_first_hit()
        .set_up_from_env()?;
    let (send, stalls) = mpsc::channel();
    let _watching = WatchdogThread::spawn(&WATCHDOG, move |stall| _ = send.send(stall))?;

    let worker = thread::spawn(|| (100..200).try_for_each(serve));
    (0..100).try_for_each(serve)?;
    worker.join().expect("the worker does not panic")?;
    {
        scope!("=a \"label\", größer\nand still text");
        WATCHDOG.set_status("waiting for a reply that never comes");
    }

    let stall = stalls.recv();
    let mut report = Report::take()?;
    report.add_tallies(TALLIES.snapshot())?;
    report.add_history(&HISTORY)?;
    if let Ok(stall) = stall {
        report.add_stall(stall)?;
    }
    Ok(report.write_to(FdRef::STDOUT, format)?)
}
