//! `cargo xtask bench`.

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::Result;

use crate::arch::Arch;
use crate::build;
use crate::guest::{ARM_EXACT, Boot, Plan, User, X86_EXACT};
use crate::shell::Run;

const ROWS: [(&str, &str); 8] = [
    ("read", "one raw read"),
    ("fenced", "the same, fenced"),
    ("read4", "four events"),
    ("scaled", "one event with its times"),
    ("region2", "an empty region, two events"),
    ("syscall", "read(2), kernel included"),
    ("idle-probe", "a scope before set-up"),
    ("probe2", "an empty scope, two events"),
];

pub fn run() -> Result<()> {
    let program = |arch: Arch| build::for_guests(arch)?.get("bareperf-bench");
    let mut lines = Command::new(program(Arch::HOST)?).arg("hardware").read()?;
    lines += &Command::new(program(Arch::HOST)?).arg("drains").read()?;
    for guest in [X86_EXACT, ARM_EXACT] {
        let (boot, mut plan) = (Boot::prepare(guest)?, Plan::default());
        plan.run("emulated", User::Root, &program(guest.arch)?, &["emulated".into()]);
        if guest.arch == Arch::X86_64 {
            plan.run("stepped", User::Root, &program(guest.arch)?, &["stepped".into()]);
        }
        lines += &boot.run(plan)?.output()?;
    }
    let figures: BTreeMap<&str, &str> =
        lines.lines().filter_map(|line| line.split_once('\t')).collect();
    let figure = |name: &str| figures.get(name).copied().unwrap_or("-");

    println!("Instructions from entry to return, under emulation. They are not latencies.\n");
    println!("{:<30}{:>8}{:>9}", "", "x86_64", "aarch64");
    for (row, work) in ROWS {
        let [x86, arm] = Arch::ALL.map(|arch| figure(&format!("{row}-{}", arch.name())));
        println!("{work:<30}{x86:>8}{arm:>9}");
    }
    println!("\nNanoseconds to drain a sample, on this machine.\n");
    println!("{:<30}{:>8}{:>9}{:>8}", "", "bareperf", "bare", "ratio");
    println!("{:<30}{}", "IP, TID, TIME and PERIOD", figure("drain"));
    println!("{:<30}{}", "the same with 18 frames", figure("drain-callchain"));
    match figures.get("no-hardware") {
        Some(why) => println!("\nNo times from real counters: {why}"),
        None => println!(
            "\nOn this machine's PMU: a raw read takes {} ns, and read(2) {} ns.",
            figure("read-ns"),
            figure("syscall-ns")
        ),
    }
    Ok(())
}
