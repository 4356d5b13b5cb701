//! The tests in QEMU.

use std::sync::Mutex;
use std::time::Instant;

use anyhow::Result;

use super::report::Report;
use super::suite::{EXHAUSTIVE, Suite, harness_arguments};
use crate::bench::{self, Figures};
use crate::build;
use crate::guest::{ARM_EXACT, Boot, Guest, Plan, Session, User, X86};

const AS_ROOT: &str = "root";
const AS_USER: &str = "ordinary user";
const BENCHMARK: &str = "instruction counts";

pub fn run(report: &mut Report, guests: &[Guest], filter: Option<&str>, is_quick: bool) {
    // They run in a guest only if the host could not run them.
    let skipped = if report.skipped_any(EXHAUSTIVE[0]) { &[][..] } else { &EXHAUSTIVE };
    let mut ready = Vec::new();
    for guest in guests {
        match Boot::prepare(*guest) {
            Err(why) => report.not_run(guest.name, &why),
            Ok(boot) => match plan(&boot, guest, filter, skipped, is_quick) {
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

fn plan(
    boot: &Boot,
    guest: &Guest,
    filter: Option<&str>,
    skipped: &[&str],
    is_quick: bool,
) -> Result<Plan> {
    let suite = Suite::build(guest.arch, filter.is_some())?;
    let mut plan = Plan::default();
    plan.copy(&suite.command, "bin/bareperf");
    boot.add_perf(&mut plan)?;
    let left_out = if is_quick { guest.leaves_out } else { &[] };
    // In a quick run, one guest shows what an ordinary user gets from a PMU.
    let users = if is_quick && guest.name != ARM_EXACT.name { 1 } else { 2 };
    let slow = if is_quick { &["profile::", "benchmarks::"][..] } else { &[] };
    let runs = [
        (AS_ROOT, User::Root, [skipped, left_out].concat()),
        (AS_USER, User::Nobody, [&EXHAUSTIVE, left_out, slow].concat()),
    ];
    for (label, user, skipped) in runs.into_iter().take(users) {
        boot.promise(&mut plan, user == User::Root);
        plan.run(label, user, &suite.kernel_tests, &harness_arguments(filter, &skipped));
    }
    for (label, program) in &suite.programs {
        plan.run(label, User::Nobody, program, &[]);
    }
    if filter.is_none() && [ARM_EXACT.name, X86.name].contains(&guest.name) {
        let benchmark = build::for_guests(guest.arch)?.get("bareperf-bench")?;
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
