//! Instructions by the counter of a guest whose counts are exact, kernel included, under Linux's own drivers.

#![allow(unsafe_code, reason = "a function that is one instruction")]

use std::env::consts::ARCH;
use std::hint::black_box;
use std::mem::MaybeUninit;

use bareperf::{Event, Fixed, ThreadCounters};
use bareperf_probe::{Options, Probes, RecorderRef};
use bareperf_rig::os;
use bareperf_rig::workload::{nap, run_instructions};

use crate::allocations::{self, charged};
use crate::floors::{self, Page};
use crate::subjects::{self, in_user_space, running};
use crate::{Result, Role, report};

type Subject<A, R> = fn(&A) -> MaybeUninit<R>;

/// It is never on the cycle counter, whose read is one instruction shorter than the others'.
const EVENT: Event = Event::INSTRUCTIONS;
const EVENT_NUMBER: u32 = 1;

struct Ruler(ThreadCounters<Fixed<1>>);

impl Ruler {
    /// Counts cycles, which in these guests advance once for each instruction.
    fn new() -> Result<Self> {
        let ruler = Self(in_user_space(Event::CYCLES)?);
        let known = ruler.cost(
            |()| {
                run_instructions(1000);
                MaybeUninit::new(())
            },
            &(),
            || (),
        );
        assert!((1000..1020).contains(&known), "counts are not exact: {known} for 1,000");
        Ok(ruler)
    }

    /// What a call usually takes, less what a bare return does, which is one instruction.
    fn cost<A, R>(&self, function: Subject<A, R>, argument: &A, before_each: fn()) -> u64 {
        #[unsafe(naked)]
        extern "C" fn just_return() {
            std::arch::naked_asm!("ret")
        }
        // SAFETY: it touches no register, and its result need not be initialised. An empty function of that type would
        // not do, since on x86_64 it hands back the address of a large result.
        let nothing = unsafe { std::mem::transmute::<extern "C" fn(), Subject<A, R>>(just_return) };
        let [gross, bare] = [function, nothing]
            .map(|function| self.usual(black_box(function), argument, before_each));
        gross - bare + 1
    }

    #[inline(never)]
    fn usual<A, R>(&self, function: Subject<A, R>, argument: &A, before_each: fn()) -> u64 {
        let once = |_| {
            before_each();
            self.0.measure(|| _ = black_box(function(argument))).expect("the ruler").1[0]
        };
        // The middle one, since an interrupt adds to a call, and a sample that it spoils is dropped early.
        let mut counts: [u64; 51] = std::array::from_fn(once);
        counts.sort_unstable();
        counts[counts.len() / 2]
    }

    fn count<A, R>(&self, row: &str, role: Role, function: Subject<A, R>, argument: &A) {
        let instructions = charged(|| self.cost(function, argument, || ()));
        report(&format!("{row}-{ARCH}"), role, "instructions", instructions);
    }

    fn ours<A, R>(&self, row: &str, function: Subject<A, R>, argument: &A) {
        self.count(row, Role::Ours, function, argument);
    }

    fn group<const N: usize>(&self) -> Result {
        let counters = in_user_space(EVENT)?;
        self.ours(&format!("read{N}-registers"), subjects::read_registers::<N>, &counters);
        self.ours(&format!("read{N}-or-fall-back"), subjects::read_group::<N>, &counters);
        drop(counters);
        self.count(
            &format!("read{N}"),
            Role::Floor,
            floors::read_group::<N>,
            &[EVENT_NUMBER; N].map(Page::open),
        );
        Ok(())
    }
}

/// A process sets its probes up once.
fn with_probes(
    options: Options<'_>,
    events: &[Event],
    measure: impl FnOnce(&Ruler, &Option<RecorderRef>),
) {
    os::in_child(|| {
        let ruler = Ruler::new().expect("a ruler");
        measure(&ruler, &Some(subjects::recorder(options, events).handle()));
        allocations::report_and_reset();
    });
}

fn scope_row(row: &str, options: Options<'_>, events: &[Event]) {
    with_probes(options, events, |ruler, recorder| {
        ruler.ours(row, subjects::empty_scope, recorder)
    });
}

pub(crate) fn run() -> Result {
    #[cfg(target_arch = "x86_64")]
    if os::core_pmus().len() > 1 {
        return on_a_hybrid_cpu();
    }
    // On x86_64 the ruler takes one of the six counters.
    let most_events = if cfg!(target_arch = "x86_64") { 5 } else { bareperf_probe::MAX_EVENTS };
    for events in 0..=most_events {
        scope_row(&format!("scope{events}"), Probes::options(), &vec![EVENT; events]);
    }
    with_probes(Probes::options(), &[EVENT; 2], |ruler, recorder| {
        ruler.ours("scope-skipped", subjects::sampled_scope, recorder);
        ruler.ours("probe-region2", subjects::empty_probe_region, recorder);
        bareperf_probe::attach_thread().expect("a second recorder");
        ruler.ours("short-scope2", subjects::empty_short_scope, &());
    });
    for (row, options) in subjects::OPTION_ROWS {
        scope_row(row, options, &[EVENT; 2]);
    }
    scope_row("scope8-multiplexed", Probes::options(), &[EVENT; 8]);
    // A floor's events stay open, so this one must be the first in its process.
    os::in_child(|| {
        let ruler = Ruler::new().expect("a ruler");
        ruler.count(
            "scope8-multiplexed",
            Role::Floor,
            floors::multiplexed_scope,
            &[EVENT_NUMBER; 8].map(Page::open),
        );
    });
    #[cfg(target_arch = "x86_64")]
    os::in_child(|| {
        // The guest's CPU does not say that its timestamps are steady, and now its kernel cannot either.
        os::hide_directory("/sys/devices/system/clocksource");
        scope_row("scope2-kernel-clock", Probes::options(), &[EVENT; 2]);
    });
    let ruler = Ruler::new()?;
    reads(&ruler)?;
    let pages = || [EVENT_NUMBER; 2].map(Page::open);
    ruler.ours("idle-scope", subjects::empty_scope, &None);
    ruler.count("region2", Role::Floor, floors::empty_region, &pages());
    ruler.count("scope2", Role::Floor, floors::empty_scope, &(pages(), Default::default()));
    ruler.count("scope-skipped", Role::Floor, floors::skipped_call, &Default::default());
    #[cfg(target_arch = "x86_64")]
    ruler.count(
        "scope2-kernel-clock",
        Role::Floor,
        floors::scope_by_the_kernels_clock,
        &(pages(), Default::default()),
    );
    let groups = [
        Ruler::group::<2>,
        Ruler::group::<3>,
        Ruler::group::<4>,
        Ruler::group::<5>,
        Ruler::group::<6>,
    ];
    for measure in &groups[..most_events - 1] {
        measure(&ruler)?;
    }
    allocations::report_and_reset();
    Ok(())
}

fn reads(ruler: &Ruler) -> Result {
    let one = in_user_space(EVENT)?;
    ruler.ours("read-registers", subjects::read_register, &one);
    ruler.ours("read-or-fall-back", subjects::read, &one);
    ruler.ours("scaled-registers", subjects::read_register_timed, &one);
    ruler.ours("scaled-or-fall-back", subjects::read_with_times, &one);
    report(
        &format!("switched-{ARCH}"),
        Role::Ours,
        "instructions",
        ruler.cost(subjects::read, &one, nap),
    );
    ruler.ours("fenced", subjects::read, &one.fenced());
    ruler.count("read", Role::Floor, floors::read, Page::open(EVENT_NUMBER).start());
    ruler.count("scaled", Role::Floor, floors::read_with_times, Page::open(EVENT_NUMBER).start());
    ruler.count("read", Role::Peer("read(2)"), subjects::read_by_syscall, &running(EVENT)?);
    if cfg!(target_arch = "aarch64") {
        ruler.ours("read-64-bit", subjects::read, &in_user_space(EVENT.with_config1(1))?);
    }
    let two = in_user_space(EVENT)?;
    ruler.ours("region2-registers", subjects::empty_register_region, &two);
    ruler.ours("region2-or-fall-back", subjects::empty_region, &two);
    Ok(())
}

#[cfg(target_arch = "x86_64")]
fn on_a_hybrid_cpu() -> Result {
    scope_row("scope2-hybrid", Probes::options(), &[EVENT; 2]);
    let ruler = Ruler::new()?;
    let one = in_user_space(EVENT)?;
    ruler.ours("read-hybrid-registers", subjects::read_register, &one);
    ruler.ours("read-hybrid-or-fall-back", subjects::read, &one);
    ruler.ours("scaled-hybrid-registers", subjects::read_register_timed, &one);
    drop(one);
    ruler.ours("read2-hybrid-registers", subjects::read_registers::<2>, &in_user_space(EVENT)?);
    let pair = || Page::open_pair(EVENT_NUMBER);
    ruler.count("read-hybrid", Role::Floor, floors::hybrid_read, &[pair()]);
    ruler.count("read2-hybrid", Role::Floor, floors::hybrid_read, &[pair(), pair()]);
    ruler.count(
        "scope2-hybrid",
        Role::Floor,
        floors::hybrid_scope,
        &([pair(), pair()], Default::default()),
    );
    Ok(())
}
