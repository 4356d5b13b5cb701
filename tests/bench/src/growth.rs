//! How time and memory grow with the input: the cost of an item at the largest size, over that at
//! an eighth of it. Linear growth gives about 1, and quadratic growth 8.

use std::error::Error;
use std::hint::black_box;
use std::process::Command;
use std::sync::{RwLock, mpsc};
use std::time::Duration;
use std::{env, fs, thread};

use bareperf::{
    CpuSet, Derived, Event, EventList, Names, SampleFields, Sampler, Sampling, Session, Sysfs,
    Target,
};
use bareperf_probe::{Format, Recorder, Report, Tallies};
use bareperf_rig::os;
use bareperf_rig::workload::{cpu_time, touch_pages};
use bareperf_vendor::Table;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;
type Case = fn(usize) -> Result<Cost>;

const ROUNDS: usize = 5;
const FAULTS: Event = Event::PAGE_FAULTS.user();
const ME: Target = Target::calling_thread();
const TABLE_ENTRY_BYTES: usize = 256;

/// Each with its limit, or a large size where there is none.
const CASES: [(&str, usize, Case); 8] = [
    ("list", EventList::MAX_LEN, list),
    ("session", EventList::MAX_LEN, session),
    ("cpus", 8192, cpus),
    ("table", Table::MAX_FILE_BYTES as usize / TABLE_ENTRY_BYTES - 1, table),
    ("ring", 1 << 20, ring),
    ("sources", 4096, sources),
    ("threads", 8192, threads),
    ("tallies", 1 << 16, tallies),
];

#[derive(Clone, Copy, Debug, Default)]
struct Cost {
    time: Duration,
    /// How far the process's peak rose.
    kib: u64,
}

fn peak_kib() -> Result<u64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no peak")?;
    Ok(line.trim_end_matches("kB").trim().parse()?)
}

fn cost<T>(work: impl FnOnce() -> Result<T>) -> Result<Cost> {
    let before = peak_kib()?;
    let began = cpu_time();
    let _kept = black_box(work()?);
    Ok(Cost { time: cpu_time() - began, kib: peak_kib()?.saturating_sub(before) })
}

fn joined(items: usize, item: impl Fn(usize) -> String) -> String {
    (0..items).map(item).collect::<Vec<String>>().join(",")
}

fn list(events: usize) -> Result<Cost> {
    let text = joined(events, |number| format!("faults/name=e{number}/u"));
    cost(|| Ok(Names::new().list(&text)?))
}

fn session(events: usize) -> Result<Cost> {
    let text = joined(events, |number| format!("1:{}", 100 + number));
    cost(|| {
        // None of these opens, since the kernel's own cost for each event grows with their number.
        let mut session = Session::new(ME);
        session.add(&text)?;
        black_box(text.split(',').filter_map(|name| session.by_name(name)).count());
        Ok((session.derived(Derived::InstructionsPerCycle), session))
    })
}

fn cpus(cpus: usize) -> Result<Cost> {
    let text = joined(cpus / 2, |number| (2 * number).to_string());
    cost(|| Ok((0..100).try_for_each(|_| black_box(&text).parse::<CpuSet>().map(drop))?))
}

fn table(events: usize) -> Result<Cost> {
    let entry = |number: usize| format!(r#"{{"EventName": "e{number}", "EventCode": "0x3c"}}"#);
    let text = joined(events, |number| format!("{:1$}", entry(number), TABLE_ENTRY_BYTES - 1));
    let folder =
        os::temporary_files(&[("table.json", &format!("[{text}]")), ("pmus/software/type", "1")]);
    let pmus = folder.path().join("pmus").display().to_string();
    cost(|| {
        let table = Table::load(folder.path().join("table.json"), None)?;
        let machine = Sysfs::with_pmus(&pmus);
        Ok(Names::in_tree(&table.over(&machine)?).event("e7")?)
    })
}

fn ring(samples: usize) -> Result<Cost> {
    let sampling = Sampling::period(1).fields(SampleFields::IP).ring_bytes(32 * samples);
    let mut sampler = Sampler::open(FAULTS, ME, &sampling)?;
    sampler.start()?;
    for _ in 0..samples / 1024 {
        touch_pages(1024);
    }
    sampler.stop()?;
    cost(|| {
        Ok((&mut sampler.drain()?)
            .into_iter()
            .try_for_each(|record| record.map(|record| _ = black_box(record)))?)
    })
}

fn sources(events: usize) -> Result<Cost> {
    let sampling = Sampling::period(1).fields(SampleFields::IDENTIFIER);
    os::set_limit(libc::RLIMIT_NOFILE, 2 * events as u64);
    let mut sampler = Sampler::open(FAULTS, ME, &sampling)?;
    cost(|| Ok((0..events).try_for_each(|_| sampler.add(FAULTS, &sampling).map(drop))?))
}

/// The threads attach one by one, and all stay.
fn threads(threads: usize) -> Result<Cost> {
    bareperf_probe::set_up(&[])?;
    let (stay, (tell, told)) = (RwLock::new(()), mpsc::channel());
    let attach = || {
        let began = cpu_time();
        let recorder = Recorder::attach();
        let _ = tell.send(recorder.as_ref().map(|_| cpu_time() - began).map_err(|error| *error));
        drop(stay.read());
    };
    thread::scope(|scope| {
        let _held = stay.write();
        let before = peak_kib()?;
        let mut time = Duration::ZERO;
        for _ in 0..threads {
            scope.spawn(attach);
            time += told.recv()??;
        }
        Ok(Cost { time, kib: peak_kib()? - before })
    })
}

fn tallies(rows: usize) -> Result<Cost> {
    let tallies = Tallies::<1>::new();
    tallies.create("tally")?;
    cost(|| {
        let mut report = Report::take()?;
        report.add_tallies((0..rows).flat_map(|_| tallies.snapshot()))?;
        Ok(report.display(Format::Prometheus).to_string())
    })
}

/// The least of several rounds. Each has a process of its own, since a peak never falls.
fn least(case: &str, size: usize) -> Result<[f64; 2]> {
    let mut least = [f64::INFINITY; 2];
    for _ in 0..ROUNDS {
        let output = Command::new(env::current_exe()?).args([case, &size.to_string()]).output()?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).trim().into());
        }
        for (least, figure) in
            least.iter_mut().zip(String::from_utf8(output.stdout)?.split_whitespace())
        {
            *least = least.min(figure.parse()?);
        }
    }
    Ok(least)
}

fn main() -> Result {
    if let [_, name, size] = &env::args().collect::<Vec<String>>()[..] {
        let (.., run) = CASES.iter().find(|case| case.0 == name).ok_or("no such case")?;
        let Cost { time, kib } = run(size.parse()?).map_err(|why| why.to_string())?;
        println!("{} {kib}", time.as_nanos());
        return Ok(());
    }
    for (name, size, _) in CASES {
        match least(name, size).and_then(|large| Ok((large, least(name, size / 8)?))) {
            Ok(([time, memory], [small_time, small_memory])) => {
                println!("growth-{name}\tbareperf\ttime\t{}", time / small_time / 8.0);
                // Less than a mebibyte is lost among the pages of code that are first touched.
                if memory > 1024.0 {
                    println!(
                        "growth-{name}-memory\tbareperf\tmemory\t{}",
                        memory / small_memory / 8.0
                    );
                }
            }
            Err(why) => println!("No growth for {name}: {why}"),
        }
    }
    Ok(())
}
