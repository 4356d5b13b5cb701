//! The rows that are real times on this machine.

use std::sync::Barrier;
use std::thread;

use bareperf::{Event, Group, Target, ThreadCounters};
use bareperf_probe::{Options, Probes, Recorder};
use bareperf_rig::workload::cpu_time;
use bareperf_rig::{os, reference};

use crate::allocations::{self, charged};
use crate::floors::{self, Page};
use crate::subjects::{self, in_user_space, running};
use crate::timing::{Contender, median, race, race_by, repeat};
use crate::{Peers, Result, Role, drain, report};

const SOFTWARE: Event = Event::PAGE_FAULTS.user();

pub(crate) fn run(peers: &dyn Peers) -> Result {
    let row = |name: &str, ours: Contender, floor: Contender| -> Result {
        race(
            name,
            &mut [ours, floor]
                .into_iter()
                .chain(peers.contenders(name)?)
                .collect::<Vec<Contender>>(),
        );
        Ok(())
    };

    // The floors read the same descriptors, so the kernel does the same work.
    let counter = running(SOFTWARE)?;
    let fd = counter.descriptors().next().ok_or("no descriptor")?.as_raw_fd();
    assert_eq!(reference::read_words(fd).len(), 4, "the floor's read would fail");
    let ours = Contender::calling(Role::Ours, move || subjects::read_by_syscall(&counter));
    row(
        "syscall-read",
        ours,
        Contender::calling(Role::Floor, move || floors::read_by_syscall::<4>(&fd)),
    )?;

    let group = charged(|| Group::open([SOFTWARE; 4], Target::calling_thread()))?;
    group.start()?;
    let fd = group.descriptors().next().ok_or("no descriptor")?.as_raw_fd();
    assert_eq!(reference::read_words(fd).len(), 11, "the floor's read would fail");
    let ours = Contender::calling(Role::Ours, move || subjects::read_group_by_syscall(&group));
    row(
        "syscall-group4",
        ours,
        Contender::calling(Role::Floor, move || floors::read_by_syscall::<11>(&fd)),
    )?;

    row("drain", drain::ours(false, drain::by_fold)?, drain::floor::<false>()?)?;
    row("drain-callchain", drain::ours(true, drain::by_fold)?, drain::floor::<true>()?)?;
    race(
        "drain-for-loop",
        &mut [drain::ours(false, drain::by_for_loop)?, drain::floor::<false>()?],
    );
    race(
        "drain-callchain-for-loop",
        &mut [drain::ours(true, drain::by_for_loop)?, drain::floor::<true>()?],
    );

    let scope_row = |name: &str, options: Options<'_>| -> Result {
        charged(|| options.set_up().and_then(|()| bareperf_probe::attach_thread()))?;
        let ours = Contender::calling(Role::Ours, || subjects::empty_short_scope(&()));
        row(
            name,
            ours,
            Contender::calling(Role::Floor, || [floors::timestamp(), floors::timestamp()]),
        )?;
        allocations::report_and_reset();
        Ok(())
    };
    // A process sets its probes up once.
    os::in_child(|| {
        scope_row("scope-histogram-time", Probes::options().histograms()).expect("a row")
    });
    os::in_child(|| {
        bareperf_probe::set_up(&[SOFTWARE, Event::CYCLES, Event::INSTRUCTIONS]).expect("set-up");
        let attach = || _ = bareperf_probe::attach_thread().expect("a recorder");
        report("attach-stack", Role::Ours, "bytes", os::stack_taken_by(attach));
    });
    os::in_child(|| by_system_call().expect("the rows"));
    scope_row("scope-time", Probes::options())?;

    // The bare poll does nothing, so the whole of this one is what the wrapper adds.
    let wrapped = subjects::never_ready_task();
    let ours = Contender::calling(Role::Ours, move || subjects::poll(&wrapped));
    row(
        "poll-time",
        ours,
        Contender::calling(Role::Floor, || [floors::timestamp(), floors::timestamp()]),
    )?;
    race("span-time", &mut crate::spans::contenders(peers)?);
    allocations::report_and_reset();

    for threads in [1, 2, 64] {
        report(&format!("scope-threads-{threads}"), Role::Ours, "ns", on_one_site(threads));
    }
    Ok(())
}

/// Scopes, opening and attaching with software events, each beside the bare system calls that it cannot do without.
fn by_system_call() -> Result {
    bareperf_probe::set_up(&[SOFTWARE])?;
    let recorder = Recorder::attach()?;
    let handle = Some(recorder.handle());
    let fd = *reference::event_fds().first().ok_or("no descriptor")?;
    let two_reads = move || [floors::read_by_syscall::<4>(&fd), floors::read_by_syscall::<4>(&fd)];
    let ours = Contender::calling(Role::Ours, move || subjects::empty_scope(&handle));
    race("scope-syscall", &mut [ours, Contender::calling(Role::Floor, two_reads)]);

    // The recorder's event stays open meanwhile. Opening a thread's first one takes the kernel far longer.
    let few = |role: Role, work: fn()| {
        Contender::new(role, move |stopwatch| {
            stopwatch(&mut || {
                for _ in 0..20 {
                    work();
                }
                20
            });
        })
    };
    let bare = || few(Role::Floor, floors::open_and_close);
    let open = few(Role::Ours, || _ = ThreadCounters::open([SOFTWARE]).expect("counters"));
    race("open-time", &mut [open, bare()]);
    race(
        "attach-time",
        &mut [few(Role::Ours, || _ = Recorder::attach().expect("a recorder")), bare()],
    );
    Ok(())
}

/// The median CPU time of a scope, since the threads may outnumber the CPUs.
fn on_one_site(threads: usize) -> f64 {
    let all_attached = Barrier::new(threads);
    let hit = || {
        bareperf_probe::attach_thread().expect("a recorder");
        all_attached.wait();
        let begin = cpu_time();
        let calls: u64 = (0..1000).map(|_| repeat(|| subjects::empty_short_scope(&()))).sum();
        (cpu_time() - begin).as_nanos() as f64 / calls as f64
    };
    thread::scope(|scope| {
        let running: Vec<thread::ScopedJoinHandle<'_, f64>> =
            (0..threads).map(|_| scope.spawn(hit)).collect();
        median(running.into_iter().map(|thread| thread.join().expect("no panic")).collect())
    })
}

/// Latencies, which only real counters can give.
pub(crate) fn run_on_the_pmu(peers: &dyn Peers) -> Result {
    let cycles = match in_user_space::<1>(Event::CYCLES) {
        Ok(cycles) => cycles,
        Err(why) => {
            println!("No cycles or nanoseconds from real counters: {why}");
            return Ok(());
        }
    };
    let one = in_user_space(Event::CYCLES.user())?;
    let page = Page::open(0);
    let counter = running(Event::CYCLES.user())?;
    let mut contenders = vec![
        Contender::calling(Role::Ours, move || subjects::read(&one)),
        Contender::calling(Role::Floor, move || floors::read(page.start())),
        Contender::calling(Role::Peer("read(2)"), move || subjects::read_by_syscall(&counter)),
    ];
    contenders.extend(peers.contenders("read-latency")?);
    race("read-latency", &mut contenders);
    let unit = if cycles.events()[0].is_narrowed() { "user cycles" } else { "cycles" };
    race_by("read-cycles", unit, &|| cycles.read_raw().expect("the cycles")[0], &mut contenders);
    Ok(())
}
