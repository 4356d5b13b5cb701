//! Instructions on aarch64, by the counter of a guest whose counts are exact, kernel included.

use std::hint::black_box;
use std::mem::MaybeUninit;

use bareperf::{Event, Fixed, ThreadCounters};
use bareperf_probe::Probes;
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
    /// Counts on the cycle counter, which in this guest advances once for each instruction.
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

    /// The least that a call takes, less what a bare return does, which is one instruction.
    fn cost<A, R>(&self, function: Subject<A, R>, argument: &A, before_each: fn()) -> u64 {
        #[inline(never)]
        fn nothing<A, R>(_: &A) -> MaybeUninit<R> {
            MaybeUninit::uninit()
        }
        let [gross, bare] = [function, nothing]
            .map(|function| self.least(black_box(function), argument, before_each));
        gross - bare + 1
    }

    #[inline(never)]
    fn least<A, R>(&self, function: Subject<A, R>, argument: &A, before_each: fn()) -> u64 {
        let once = |_| {
            before_each();
            self.0.measure(|| _ = black_box(function(argument))).expect("the ruler").1[0]
        };
        (0..50).map(once).min().expect("some calls")
    }

    fn count<A, R>(&self, row: &str, role: Role, function: Subject<A, R>, argument: &A) {
        let instructions = charged(|| self.cost(function, argument, || ()));
        report(&format!("{row}-aarch64"), role, "instructions", instructions);
    }

    fn group<const N: usize>(&self) -> Result {
        self.count(
            &format!("read{N}"),
            Role::Ours,
            subjects::read_group::<N>,
            &in_user_space(EVENT)?,
        );
        self.count(
            &format!("read{N}"),
            Role::Floor,
            floors::read_group::<N>,
            &[EVENT_NUMBER; N].map(Page::open),
        );
        Ok(())
    }
}

pub(crate) fn run() -> Result {
    for events in 0..=bareperf_probe::MAX_EVENTS {
        // A process sets its probes up once.
        os::in_child(|| {
            let (ruler, recorder) = (
                Ruler::new().expect("a ruler"),
                subjects::recorder(Probes::options(), &vec![EVENT; events]),
            );
            ruler.count(
                &format!("scope{events}"),
                Role::Ours,
                subjects::empty_scope,
                &Some(recorder.handle()),
            );
            if events == 2 {
                ruler.count(
                    "scope-skipped",
                    Role::Ours,
                    subjects::sampled_scope,
                    &Some(recorder.handle()),
                );
                ruler.count(
                    "probe-region2",
                    Role::Ours,
                    subjects::empty_probe_region,
                    &Some(recorder.handle()),
                );
                bareperf_probe::attach_thread().expect("a second recorder");
                ruler.count("short-scope2", Role::Ours, subjects::empty_short_scope, &());
            }
            allocations::report_and_reset();
        });
    }
    for (row, options) in subjects::OPTION_ROWS {
        os::in_child(|| {
            let ruler = Ruler::new().expect("a ruler");
            let recorder = subjects::recorder(options, &[EVENT; 2]);
            ruler.count(row, Role::Ours, subjects::empty_scope, &Some(recorder.handle()));
            allocations::report_and_reset();
        });
    }
    let ruler = Ruler::new()?;
    ruler.count("idle-scope", Role::Ours, subjects::empty_scope, &None);
    ruler.count("read", Role::Ours, subjects::read, &in_user_space(EVENT)?);
    ruler.count("read", Role::Floor, floors::read, Page::open(EVENT_NUMBER).start());
    ruler.count("read", Role::Peer("read(2)"), subjects::read_by_syscall, &running(EVENT)?);
    report(
        "switched-aarch64",
        Role::Ours,
        "instructions",
        ruler.cost(subjects::read, &in_user_space(EVENT)?, nap),
    );
    ruler.count("fenced", Role::Ours, subjects::read, &in_user_space(EVENT)?.fenced());
    ruler.count("scaled", Role::Ours, subjects::read_with_times, &in_user_space(EVENT)?);
    ruler.count("region2", Role::Ours, subjects::empty_region, &in_user_space(EVENT)?);
    let pages = || [EVENT_NUMBER; 2].map(Page::open);
    ruler.count("region2", Role::Floor, floors::empty_region, &pages());
    ruler.count("scope2", Role::Floor, floors::empty_scope, &(pages(), Default::default()));
    [Ruler::group::<2>, Ruler::group::<3>, Ruler::group::<4>, Ruler::group::<5>, Ruler::group::<6>]
        .into_iter()
        .try_for_each(|measure| measure(&ruler))?;
    allocations::report_and_reset();
    Ok(())
}
