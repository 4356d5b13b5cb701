//! What a probe and a report cost in a program with many sites. Features set their number.

use std::hint::black_box;
use std::process::Command;
use std::sync::Barrier;
use std::time::Instant;

use bareperf::Event;
use bareperf_figures::timing::{Contender, Stopwatch, median, race};
use bareperf_figures::{Result, Role, report};
use bareperf_probe::{Format, Probes, Report, ScopeTotals, Site, attach_thread, scope, set_up};
use bareperf_rig::workload::page_size;

const EVENTS: [Event; 2] = [Event::TASK_CLOCK, Event::PAGE_FAULTS.user()];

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

/// The first thing that a fresh process does, with every option on.
fn time_set_up() -> Result {
    let options =
        Probes::options().events(&EVENTS).histograms().self_cost().slowest(8).timeline(1 << 16);
    let begin = Instant::now();
    options.attach_on_first_hit().set_up()?;
    println!("{}", begin.elapsed().as_nanos());
    Ok(())
}

fn resident_bytes() -> usize {
    let rollup = std::fs::read_to_string("/proc/self/smaps_rollup").expect("the process's memory");
    let line =
        rollup.lines().find_map(|line| line.strip_prefix("Rss:")).expect("its resident size");
    1024 * line.trim_end_matches("kB").trim().parse::<usize>().expect("a number")
}

/// What set-up, attaching and the hits add, once the threads are there.
fn weigh_probes() -> Result {
    const THREADS: usize = 64;
    const HITS: usize = 50;
    let step = Barrier::new(THREADS + 1);
    let hit = |thread: usize| {
        step.wait();
        step.wait();
        attach_thread().expect("a recorder");
        for site in Site::all().iter().skip(3 * thread).step_by(Site::all().len() / HITS).take(HITS)
        {
            scope!(site = site);
        }
        step.wait();
        step.wait();
    };
    std::thread::scope(|threads| {
        for thread in 0..THREADS {
            threads.spawn(move || hit(thread));
        }
        step.wait();
        let before = resident_bytes();
        set_up(&EVENTS).expect("set-up");
        step.wait();
        step.wait();
        println!("{}", resident_bytes() - before);
        step.wait();
    });
    let calls: u64 = Report::take()?.scopes().iter().map(|scope| scope.calls).sum();
    assert_eq!(calls, (THREADS * HITS) as u64);
    Ok(())
}

fn median_of_processes(part: &str) -> Result<f64> {
    let once = |_| -> Result<f64> {
        let output = Command::new(std::env::current_exe()?).arg(part).output()?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
        Ok(String::from_utf8(output.stdout)?.trim().parse()?)
    };
    Ok(median((0..21).map(once).collect::<Result<Vec<f64>>>()?))
}

fn main() -> Result {
    match std::env::args().nth(1).as_deref() {
        Some("set-up") => return time_set_up(),
        Some("memory") => return weigh_probes(),
        _ => {}
    }
    // The benchmark's library brings a few sites of its own.
    let sites = 10usize.pow(Site::all().len().ilog10());
    if sites == 10_000 {
        report("set-up-time", Role::Ours, "microseconds", median_of_processes("set-up")? / 1000.0);
        report("probe-memory", Role::Ours, "bytes", median_of_processes("memory")?);
    }
    set_up(&[])?;
    attach_thread()?;
    race(&format!("scope-sites-{sites}"), &mut [Contender::calling(Role::Ours, empty_scope)]);
    if sites == 10_000 {
        let round =
            |work: fn() -> usize| move |stopwatch: Stopwatch<'_>| stopwatch(&mut || work() as u64);
        let take = || black_box(Report::take().expect("a report")).scopes().len();
        // It only fills as much fresh memory as the rows take.
        let fill = || {
            let rows = Site::all().len();
            bareperf_rig::workload::touch_pages(
                (rows * size_of::<ScopeTotals>() / page_size()) as u64,
            );
            rows
        };
        race(
            "report-time",
            &mut [
                Contender::new(Role::Ours, round(take)),
                Contender::new(Role::Floor, round(fill)),
            ],
        );
    }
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
