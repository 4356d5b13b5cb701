//! Every kind of probe, in any format: `--format table|json|csv|prometheus`.

use std::error::Error;
use std::hint::black_box;
use std::sync::mpsc;
use std::time::Duration;

use bareperf::{Event, FdRef};
use bareperf_probe::{Format, History, Report, Tallies, Watchdog, WatchdogThread, branch, scope};

static TALLIES: Tallies<4> = Tallies::new();
static HISTORY: History<8, 2> = History::new();
static WATCHDOG: Watchdog = Watchdog::with_timeout(Duration::from_millis(50));

fn fibonacci(n: u32) -> u32 {
    scope!();
    if branch!(n < 2, "n < 2") { n } else { fibonacci(n - 1) + fibonacci(n - 2) }
}

fn fill_buffer() {
    scope!("=fill \"1 MiB\", größer\nthan a page");
    black_box(vec![1u8; 1 << 20]);
}

fn never_called() {
    scope!();
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let format = match arguments.join("=").as_str() {
        "" | "--format=table" => Format::Table,
        "--format=json" => Format::Json,
        "--format=csv" => Format::Csv,
        "--format=prometheus" => Format::Prometheus,
        _ => return Err("usage: probes [--format table|json|csv|prometheus]".into()),
    };
    black_box(never_called as fn());
    bareperf_probe::set_up(&[Event::CYCLES, Event::INSTRUCTIONS, Event::PAGE_FAULTS])?;
    bareperf_probe::attach_thread()?;
    let (send, stalls) = mpsc::channel();
    let _watching = WatchdogThread::spawn(&WATCHDOG, move |stall| _ = send.send(stall))?;

    let jobs = TALLIES.create("jobs in flight")?;
    for job in 1..=3 {
        jobs.increment();
        HISTORY.record(format_args!("began job {job}"))?;
        black_box(fibonacci(black_box(15)));
        fill_buffer();
    }
    jobs.subtract(2);
    std::thread::spawn(fill_buffer).join().expect("the unattached thread");

    WATCHDOG.set_status("waiting for a reply that never comes");
    let stall = stalls.recv();
    let mut report = Report::take()?;
    report.add_tallies(TALLIES.snapshot())?;
    report.add_history(&HISTORY)?;
    stall.into_iter().try_for_each(|stall| report.add_stall(stall))?;
    Ok(report.write_to(FdRef::STDOUT, format)?)
}
