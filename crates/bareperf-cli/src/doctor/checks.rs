//! Trying each thing that a user may want.

use std::hint::black_box;
use std::time::Instant;

use bareperf::{
    Access, Counter, Cpu, Error, ErrorKind, Event, Fallback, MAX_EVENTS, NameKind, Names, ReadPath,
    Root, SelfTest, Sysfs, Target, ThreadCounters, Tree, TreeError, WatchLen,
};
use bareperf_core::sysfs::CorePmus;

use super::Finding;

type Check = fn() -> Finding;

pub const ALL: [(&str, Check); 11] = [
    ("software events", software),
    ("hardware events", hardware),
    ("  self-test", self_test),
    ("user-space reads", user_reads),
    ("  with times", timed_reads),
    ("counting in the kernel", || finding(open(Event::CONTEXT_SWITCHES), 1)),
    ("counting whole CPUs", whole_cpus),
    ("breakpoints", || {
        finding(open(Event::watch(0x1000, WatchLen::Eight, Access::Write).user()), 2)
    }),
    ("tracepoints", tracepoints),
    ("kprobes", || probe("kprobe:vfs_read", "CONFIG_KPROBE_EVENTS")),
    ("uprobes", || probe("uprobe:/proc/self/exe:0", "CONFIG_UPROBE_EVENTS")),
];

const CYCLES: Event = Event::CYCLES.user();

fn open(event: Event) -> Result<Counter, Error> {
    Counter::open(event, Target::calling_thread())
}

fn fails(why: impl ToString, fix: Option<&str>) -> Finding {
    Finding::Fails { why: why.to_string(), fix: fix.map(String::from) }
}

/// `level` is the highest `perf_event_paranoid` that allows it.
fn refused(error: &Error, level: i8) -> Finding {
    const EPERM: i32 = 1;
    let fix = match error.kind() {
        ErrorKind::PermissionDenied if error.errno() == Some(EPERM) => {
            Some("docker run --cap-add PERFMON ...".into())
        }
        ErrorKind::PermissionDenied => {
            Some(format!("sudo sysctl kernel.perf_event_paranoid={level}"))
        }
        ErrorKind::NoCounter => Some("sudo sysctl kernel.nmi_watchdog=0".into()),
        _ => None,
    };
    Finding::Fails { why: error.reason().to_string(), fix }
}

fn finding<T>(tried: Result<T, Error>, level: i8) -> Finding {
    tried.map_or_else(|error| refused(&error, level), |_| Finding::Works(String::new()))
}

/// The fastest of several batches, since noise only adds.
fn nanoseconds_each<T>(read: impl Fn() -> T) -> f64 {
    const CALLS: u32 = 200;
    let batch = |_| {
        let start = Instant::now();
        for _ in 0..CALLS {
            _ = black_box(read());
        }
        start.elapsed().as_secs_f64() * 1e9 / f64::from(CALLS)
    };
    (0..15).map(batch).fold(f64::INFINITY, f64::min)
}

fn syscall_cost(event: Event) -> Result<f64, Error> {
    let counter = open(event)?;
    counter.start()?;
    Ok(nanoseconds_each(|| counter.read()))
}

fn software() -> Finding {
    syscall_cost(Event::TASK_CLOCK).map_or_else(
        |error| refused(&error, 2),
        |cost| Finding::Works(format!("read(2) takes {cost:.0} ns")),
    )
}

fn hardware() -> Finding {
    let counted = ThreadCounters::open([CYCLES])
        .and_then(|counters| counters.measure(|| (0..1000).map(black_box).sum::<u32>()));
    match counted {
        Ok((_, [0])) => {
            fails("cycles open but count 0, so the hypervisor only pretends to have a PMU", None)
        }
        Ok(_) => {
            let fit = (1..=MAX_EVENTS)
                .take_while(|events| ThreadCounters::open(&[CYCLES; MAX_EVENTS][..*events]).is_ok())
                .count();
            Finding::Works(format!("{fit} cycle counters fit at once"))
        }
        Err(error) if CorePmus::find(&Sysfs::new()).is_ok_and(|pmus| pmus.types().is_empty()) => {
            fails(
                error.reason(),
                Some("give the virtual machine a PMU (qemu -cpu host,pmu=on), or use bare metal"),
            )
        }
        Err(error) => refused(&error, 2),
    }
}

fn self_test() -> Finding {
    match SelfTest::run() {
        Ok(test) if test.counts_are_right() => Finding::Works(test.to_string()),
        Ok(test) => fails(test, Some("use another machine; benchmarks will single-step here")),
        Err(_) => {
            fails("it needs the event `instructions`; benchmarks will single-step here", None)
        }
    }
}

fn user_reads() -> Finding {
    let Ok(counters) = ThreadCounters::open([CYCLES]) else {
        return fails("they need hardware events", None);
    };
    match counters.read_path() {
        ReadPath::Syscall(why) => fallback(why),
        path => {
            let by_syscall = syscall_cost(CYCLES)
                .map(|cost| format!(", against {cost:.0} ns by read(2)"))
                .unwrap_or_default();
            Finding::Works(format!(
                "{:.0} ns from {path}{by_syscall}",
                nanoseconds_each(|| counters.read_raw())
            ))
        }
    }
}

fn timed_reads() -> Finding {
    let Ok(counters) = ThreadCounters::open([CYCLES]).and_then(ThreadCounters::require_user_space)
    else {
        return fails("they need user-space reads", None);
    };
    match counters.timed_read_path() {
        ReadPath::Syscall(why) => fallback(why),
        _ => Finding::Works(format!("{:.0} ns", nanoseconds_each(|| counters.read()))),
    }
}

fn fallback(why: Fallback) -> Finding {
    let fix = match why {
        Fallback::AccessDisabled if cfg!(target_arch = "aarch64") => {
            Some("sudo sysctl kernel.perf_user_access=1")
        }
        Fallback::AccessDisabled => {
            Some("echo 1 | sudo tee /sys/bus/event_source/devices/cpu*/rdpmc")
        }
        Fallback::NotMapped => Some("sudo sysctl kernel.perf_event_mlock_kb=2048"),
        Fallback::UnknownCores => Some("sudo mount -t sysfs sysfs /sys"),
        _ => None,
    };
    fails(why, fix)
}

/// The event is never started, so nothing of other processes is seen.
fn whole_cpus() -> Finding {
    finding(Counter::open(Event::DUMMY.user(), Target::cpu(Cpu::new(0))), 0)
}

fn tracepoints() -> Finding {
    let mut count = 0;
    match Sysfs::new()
        .list(Root::Tracepoints, &[], &mut |_| ())
        .and_then(|()| Names::new().each_name(NameKind::Tracepoint, |_| count += 1))
    {
        Err(TreeError::NotFound) => fails(
            "tracefs is not mounted",
            Some("sudo mount -t tracefs tracefs /sys/kernel/tracing"),
        ),
        Ok(()) if count > 0 => match Names::new()
            .event("sched:sched_switch")
            .map(|event| Counter::open(event, Target::calling_thread()))
        {
            Ok(Err(error)) => refused(&error, 1),
            _ => Finding::Works(format!("{count} are known")),
        },
        _ => fails(
            "this user may not read tracefs",
            Some("sudo mount -o remount,mode=750,gid=$(id -g) /sys/kernel/tracing"),
        ),
    }
}

fn probe(name: &str, kernel_option: &str) -> Finding {
    match Names::new().event(name).map(|event| Counter::open(event, Target::calling_thread())) {
        Err(_) => fails(format!("this kernel was built without {kernel_option}"), None),
        Ok(Err(error)) if error.kind() == ErrorKind::PermissionDenied => {
            fails(error.reason(), Some("run with sudo"))
        }
        Ok(tried) => finding(tried, 2),
    }
}
