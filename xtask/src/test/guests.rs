//! The tests in QEMU.

use std::sync::Mutex;
use std::time::Instant;

use anyhow::Result;

use super::report::Report;
use super::suite::{Depth, EXHAUSTIVE, Selection, Suite};
use crate::arch::Arch;
use crate::bench::{self, Figures};
use crate::build;
use crate::c::Installed;
use crate::guest::{ARM_EXACT, Boot, Guest, Plan, Qemu, Session, User, X86, X86_AMD};

const AS_ROOT: &str = "root";
const AS_USER: &str = "ordinary user";
const BENCHMARK: &str = "instruction counts";
const DRIVER_BENCHMARK: &str = "instruction counts under the driver";
const C_BENCHMARK: &str = "instruction counts of C";

pub fn run(report: &mut Report, guests: &[Guest], selection: Selection<'_>) {
    // They run in a guest only if the host could not run them.
    let skipped = if report.could_not_run(EXHAUSTIVE[0]) { &[][..] } else { &EXHAUSTIVE };
    let passed = Vec::from_iter(report.passed().into_iter().map(String::from));
    let mut ready = Vec::new();
    for guest in guests {
        match Boot::prepare(*guest) {
            Err(why) => report.not_run(guest.name, &why),
            Ok(boot) => match plan(&boot, guest, selection, skipped, &passed) {
                Ok(plan) => ready.push((guest, boot, plan)),
                Err(error) => report.failure(guest.name, "building", &format!("{error:#}")),
            },
        }
    }
    let queue = Mutex::new(ready.into_iter());
    let report = Mutex::new(report);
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
    selection: Selection<'_>,
    skipped: &[&str],
    passed_on_the_host: &[String],
) -> Result<Plan> {
    let suite = Suite::build(guest.arch, selection)?;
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
    } else if guest.name == X86.name
        && guest.arch == Arch::HOST
        && selection.filter.is_none()
        && !passed_on_the_host.is_empty()
    {
        // This guest is much like the host, and so runs just what that could not.
        let passed = Vec::from_iter(passed_on_the_host.iter().map(String::as_str));
        run(AS_ROOT, User::Root, [selection.arguments(&passed), vec!["--exact".into()]].concat());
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
    // Building the C libraries for a second CPU takes too long for every run.
    let has_exact_counts = guest.offers.contains("ExactCounts");
    if selection.filter.is_none() && selection.depth == Depth::Thorough && has_exact_counts {
        let installed = Installed::temporarily(guest.arch)?;
        plan.run("C with no libc", User::Nobody, &installed.without_libc()?, &[]);
        for name in ["exact", "counters", "probes"] {
            plan.run(
                &format!("C, {name}"),
                User::Nobody,
                &installed.build(name, &["-pthread"])?,
                &[],
            );
        }
        if guest.name == X86_AMD.name {
            plan.run(C_BENCHMARK, User::Root, &installed.build("instructions", &[])?, &[]);
            let benchmark = build::example(guest.arch, "bareperf-figures")?;
            plan.run(DRIVER_BENCHMARK, User::Root, &benchmark, &["counted".into()]);
        }
    }
    if selection.filter.is_none() && [ARM_EXACT.name, X86.name].contains(&guest.name) {
        let benchmark = build::example(guest.arch, "bareperf-figures")?;
        plan.run(BENCHMARK, User::Root, &benchmark, &["instructions".into()]);
    }
    Ok(plan)
}

fn needs_the_x86_driver(row: &str) -> bool {
    row.starts_with("c-") || row.contains("kernel-clock")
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
                        let is_of_no_cpu = !Arch::ALL.iter().any(|arch| row.ends_with(arch.name()));
                        (row.ends_with(arch.name()) || is_of_no_cpu) && !needs_the_x86_driver(row)
                    })
                })
            }
            C_BENCHMARK | DRIVER_BENCHMARK if transcript.success => {
                report.check(&format!("{guest}, {AS_ROOT}"), label, || {
                    let is_its_row = |row: &str| {
                        needs_the_x86_driver(row) && row.starts_with("c-") == (label == C_BENCHMARK)
                    };
                    bench::check_limits(&Figures::parse(&transcript.text), is_its_row)
                })
            }
            _ => report.add_command(&format!("{guest}, {AS_USER}"), label, transcript),
        }
    }
    if let Some(trouble) = session.trouble {
        report.failure(guest, "running", &trouble);
    }
}
