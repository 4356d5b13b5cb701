//! Instructions on x86_64, by single-stepping against the emulated PMU.

use bareperf::{Event, Fixed, ThreadCounters};
use bareperf_probe::{Fiber, Probes, Site};
use bareperf_rig::emulator::{Config, Cores, count_instructions, install, machine};
use bareperf_rig::os;

use crate::allocations::{self, charged};
use crate::floors::{self, Page};
use crate::subjects::{self, in_user_space};
use crate::{Peers, Result, Role, report};

fn step<A, R>(row: &str, role: Role, function: fn(&A) -> R, argument: &A) {
    // The emulator allocates, but not for the register instructions alone.
    if role == Role::Ours {
        charged(|| function(argument));
    }
    report(&format!("{row}-x86_64"), role, "instructions", count_instructions(function, argument));
}

/// The emulator and the probes' set-up are both for good, so each part has its own process.
fn on_machine(config: Config, measure: impl FnOnce() -> Result) {
    os::in_child(|| {
        install(config);
        measure().expect("a measurement");
        allocations::report_and_reset();
    });
}

fn on_fresh_machine(clock: bool, measure: impl FnOnce() -> Result) {
    on_machine(Config { clock, ..Config::default() }, measure);
}

/// A read of counters that have run on both kinds of core.
fn hybrid<const N: usize, R>(row: &str, read: fn(&ThreadCounters<Fixed<N>>) -> R) {
    on_machine(Config { cores: Cores::IntelHybrid, ..Config::default() }, || {
        let counters = in_user_space(Event::CYCLES)?;
        machine(|machine| {
            machine.work(1000);
            machine.migrate();
        });
        counters.read_raw()?;
        step(row, Role::Ours, read, &counters);
        Ok(())
    });
}

fn pages<const N: usize>() -> [Page; N] {
    let pages = [0; N].map(Page::open);
    machine(|machine| machine.reschedule());
    pages
}

fn group<const N: usize>() {
    on_fresh_machine(false, || {
        let counters = in_user_space(Event::CYCLES)?;
        step(&format!("read{N}-registers"), Role::Ours, subjects::read_registers::<N>, &counters);
        step(&format!("read{N}-or-fall-back"), Role::Ours, subjects::read_group::<N>, &counters);
        step(&format!("read{N}"), Role::Floor, floors::read_group::<N>, &pages());
        Ok(())
    });
}

pub(crate) fn run(peers: &dyn Peers) {
    // With no clock to read, the peers are at their best.
    on_fresh_machine(false, || {
        let (one, [page]) = (in_user_space(Event::CYCLES)?, pages());
        step("read-registers", Role::Ours, subjects::read_register, &one);
        step("read-or-fall-back", Role::Ours, subjects::read, &one);
        step("read", Role::Floor, floors::read, page.start());
        machine(|machine| machine.reschedule());
        report(
            "switched-x86_64",
            Role::Ours,
            "instructions",
            count_instructions(subjects::read, &one),
        );
        step("fenced", Role::Ours, subjects::read, &one.fenced());
        peers.step("read-x86_64")
    });
    on_fresh_machine(true, || {
        let one = in_user_space(Event::CYCLES)?;
        step("scaled-registers", Role::Ours, subjects::read_register_timed, &one);
        step("scaled-or-fall-back", Role::Ours, subjects::read_with_times, &one);
        step("scaled", Role::Floor, floors::read_with_times, pages::<1>()[0].start());
        peers.step("scaled-x86_64")
    });
    hybrid("read-hybrid-registers", subjects::read_register);
    hybrid("read-hybrid-or-fall-back", subjects::read);
    hybrid("read2-hybrid-registers", subjects::read_registers::<2>);
    hybrid("read2-hybrid-or-fall-back", subjects::read_group::<2>);
    hybrid("read4-hybrid-registers", subjects::read_registers::<4>);
    hybrid("read4-hybrid-or-fall-back", subjects::read_group::<4>);
    hybrid("scaled-hybrid-registers", subjects::read_register_timed);
    hybrid("scaled-hybrid-or-fall-back", subjects::read_with_times);
    on_machine(Config { cores: Cores::IntelHybrid, ..Config::default() }, || {
        let recorder = subjects::recorder(Probes::options(), &[Event::CYCLES; 2]);
        step("scope2-hybrid", Role::Ours, subjects::empty_scope, &Some(recorder.handle()));
        Ok(())
    });
    for measure in [group::<2>, group::<3>, group::<4>, group::<5>, group::<6>] {
        measure();
    }
    on_fresh_machine(false, || {
        let two = in_user_space(Event::CYCLES)?;
        step("region2-registers", Role::Ours, subjects::empty_register_region, &two);
        step("region2-or-fall-back", Role::Ours, subjects::empty_region, &two);
        drop(two);
        step("scope-skipped", Role::Floor, floors::skipped_call, &Default::default());
        step("region2", Role::Floor, floors::empty_region, &pages());
        step("scope2", Role::Floor, floors::empty_scope, &(pages(), Default::default()));
        step("idle-scope", Role::Ours, subjects::empty_scope, &None);
        Ok(())
    });
    for events in 0..=bareperf_probe::MAX_EVENTS {
        on_fresh_machine(false, || {
            let recorder = subjects::recorder(Probes::options(), &vec![Event::CYCLES; events]);
            step(
                &format!("scope{events}"),
                Role::Ours,
                subjects::empty_scope,
                &Some(recorder.handle()),
            );
            if events == 2 {
                step(
                    "scope-skipped",
                    Role::Ours,
                    subjects::sampled_scope,
                    &Some(recorder.handle()),
                );
                step(
                    "probe-region2",
                    Role::Ours,
                    subjects::empty_probe_region,
                    &Some(recorder.handle()),
                );
                bareperf_probe::attach_thread()?;
                step("short-scope2", Role::Ours, subjects::empty_short_scope, &());
                let task = subjects::never_ready_task();
                let added = least(|| count_instructions(subjects::poll, &task))
                    - count_instructions(subjects::poll, &subjects::NeverReady.into());
                report("poll2-x86_64", Role::Ours, "instructions", added);
            }
            Ok(())
        });
    }
    for (row, options) in subjects::OPTION_ROWS {
        on_fresh_machine(false, || {
            let recorder = subjects::recorder(options, &[Event::CYCLES; 2]);
            let handle = Some(recorder.handle());
            let instructions = least(|| count_instructions(subjects::empty_scope, &handle));
            report(&format!("{row}-x86_64"), Role::Ours, "instructions", instructions);
            Ok(())
        });
    }
    on_fresh_machine(false, || {
        let recorder = subjects::recorder(Probes::options().fibers(), &[Event::CYCLES; 2]);
        let fiber = || Fiber::new(Site::register("fiber")?).map(|fiber| (recorder.handle(), fiber));
        let fibers = [fiber()?, fiber()?];
        let mut turns = fibers.iter().cycle();
        let instructions =
            least(|| turns.next().map_or(0, |next| count_instructions(subjects::switch, next)));
        report("switch2-x86_64", Role::Ours, "instructions", instructions);
        Ok(())
    });
}

/// A call that sets a new extreme, or is among the slowest, takes more. Few do.
fn least(count: impl FnMut() -> usize) -> usize {
    std::iter::repeat_with(count).take(50).min().unwrap_or(0)
}
