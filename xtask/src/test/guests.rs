//! The tests in QEMU.

use std::sync::Mutex;
use std::time::Instant;

use anyhow::Result;

use super::report::Report;
use super::suite::{Depth, EXHAUSTIVE, Selection, Suite};
use crate::bench::{self, Figures};
use crate::build;
use crate::guest::{ARM_EXACT, Boot, Guest, Plan, Qemu, Session, User, X86};

const AS_ROOT: &str = "root";
const AS_USER: &str = "ordinary user";
const BENCHMARK: &str = "instruction counts";

pub fn run(report: &mut Report, guests: &[Guest], selection: Selection<'_>) {
    // They run in a guest only if the host could not run them.
    let skipped = if report.could_not_run(EXHAUSTIVE[0]) { &[][..] } else { &EXHAUSTIVE };
    let mut ready = Vec::new();
    for guest in guests {
        match Boot::prepare(*guest) {
            Err(why) => report.not_run(guest.name, &why),
            Ok(boot) => match plan(&boot, guest, selection, skipped) {
                Ok(plan) => ready.push((guest, boot, plan)),
                Err(error) => report.failure(guest.name, "building", &format!("{error:#}")),
            },
        }
    }
    let (queue, report) = (Mutex::new(ready.into_iter()), Mutex::new(report));
    let next = || queue.lock().expect("no worker panics").next();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some((guest, boot, plan)) = next() {
                    let started = Instant::now();
                    let session = boot.run(plan);
                    eprintln!("{}: {} s", guest.name, started.elapsed().as_secs());
                    record(&mut report.lock().expect("no worker panics"), guest, session);
                }
            });
        }
    });
}

fn plan(boot: &Boot, guest: &Guest, selection: Selection<'_>, skipped: &[&str]) -> Result<Plan> {
    let suite = Suite::build(guest.arch, selection.filter.is_some())?;
    let mut plan = Plan::default();
    plan.copy(&suite.command, "bin/bareperf");
    boot.add_perf(&mut plan)?;
    let mut run = |label: &str, user: User, arguments: Vec<String>| {
        boot.promise(&mut plan, user == User::Root);
        plan.run(label, user, &suite.kernel_tests, &arguments);
    };
    // These tests bring a PMU of their own, and so would show nothing new on another.
    let skipped = if guest.qemu == Qemu::WithX86Pmu { &["emulated::"] } else { skipped };
    if selection.depth == Depth::Thorough {
        run(AS_ROOT, User::Root, selection.arguments(skipped));
        run(AS_USER, User::Nobody, selection.arguments(&[skipped, &EXHAUSTIVE].concat()));
    } else {
        run(AS_ROOT, User::Root, selection.arguments(&[skipped, guest.leaves_out].concat()));
        // One guest shows what an ordinary user gets from a PMU.
        if guest.name == ARM_EXACT.name {
            let hardware = Selection { filter: Some("hardware::"), ..selection };
            run(AS_USER, User::Nobody, hardware.arguments(&[]));
        }
    }
    for (label, program) in &suite.programs {
        plan.run(label, User::Nobody, program, &[]);
    }
    if selection.filter.is_none() && [ARM_EXACT.name, X86.name].contains(&guest.name) {
        let benchmark = build::example(guest.arch, "bareperf-bench")?;
        plan.run(BENCHMARK, User::Root, &benchmark, &["instructions".into()]);
    }
    Ok(plan)
}

fn record(report: &mut Report, &Guest { name: guest, arch, .. }: &Guest, session: Result<Session>) {
    let session = match session {
        Ok(session) => session,
        Err(error) => return report.failure(guest, "booting", &format!("{error:#}")),
    };
    for (label, transcript) in &session.steps {
        match label.as_str() {
            AS_ROOT | AS_USER => report.add_tests(&format!("{guest}, {label}"), transcript),
            BENCHMARK if transcript.success => {
                report.check(&format!("{guest}, {AS_ROOT}"), BENCHMARK, || {
                    let figures = Figures::parse(&(bench::sizes()? + &transcript.text));
                    bench::check_limits(&figures, |row| {
                        row.ends_with(arch.name()) || !row.contains('-')
                    })
                })
            }
            _ => report.add_command(&format!("{guest}, {AS_USER}"), label, transcript),
        }
    }
    if let Some(trouble) = session.trouble {
        report.failure(guest, "running", &trouble);
    }
}
