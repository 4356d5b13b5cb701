//! The benchmark harness, run as cargo and nextest would. The test program doubles as the benchmarks.

mod counts;
mod gate;
mod protocol;

use std::hint::black_box;
use std::process::Command;

use bareperf_bench::Suite;
use bareperf_rig::workload::*;
use serde_json::Value;

use crate::command::outcome;

/// Benchmarks apart by spaces, each as `kind` or `kind:size`. The size is not part of the name.
const SUITE: &str = "TEST_SUITE";

pub fn run_suite_if_asked() {
    if let Ok(benchmarks) = std::env::var(SUITE) {
        bareperf_bench::main(|suite| {
            benchmarks.split(' ').for_each(|benchmark| define(suite, benchmark))
        });
    }
}

fn define(suite: &mut Suite, benchmark: &str) {
    let (kind, size) = benchmark.split_once(':').unwrap_or((benchmark, "0"));
    let size: u64 = size.parse().unwrap();
    let named = suite.bench(kind);
    match kind {
        "loop" => named.elements(size).run(|| run_instructions(size)),
        "set-up" => {
            named.run_with(|| (run_instructions(50_000), touch_pages(30)), |_| touch_pages(size))
        }
        "copy" => named.bytes(size).run_with(|| vec![0u8; size as usize], |bytes| fill(bytes)),
        "allocate" => named.run(|| Vec::from_iter((0..size).map(|n| n.to_string()))),
        "system-call" => named.run(|| ask_for_the_parent(size)),
        "addresses" => named.run(|| {
            let [stack, heap] = [
                black_box(&raw const size).addr(),
                black_box(Box::new(0).as_ref() as *const i32).addr(),
            ];
            run_instructions(2 + 2 * ((stack ^ heap) as u64 % 251));
        }),
        "variable" => named.run(|| assert_eq!(std::env::var_os("SECRET").is_some(), size == 1)),
        "sized" => named.elements(std::env::var("SECRET").map_or(0, |_| 1)).run(|| ()),
        "threads" => named.run(|| std::thread::spawn(|| spin_ms(3)).join()),
        "print" => named.run(|| println!("from the benchmark")),
        "panic" => named.run(|| panic!("on purpose")),
        "exit" => named.run(|| std::process::exit(0)),
        _ => named.run(|| ()),
    }
}

/// On x86_64, with one instruction.
#[allow(unsafe_code, reason = "a string instruction")]
fn fill(bytes: &mut [u8]) {
    // SAFETY: it writes just the slice.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("rep stosb", inout("rdi") bytes.as_mut_ptr() => _, inout("rcx") bytes.len() => _, in("al") 1u8);
    }
    black_box(bytes);
}

/// Each harness works in a directory of its own.
struct Project(tempfile::TempDir);

impl Project {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn command(&self, suite: &str, flags: &str) -> Command {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.current_dir(&self.0).env(SUITE, suite).env_remove("BAREPERF_BENCH_FLAGS");
        command.args(flags.split_whitespace()).args(["--env", SUITE, "--duration", "0.002"]);
        command
    }

    /// The status, standard output and standard error.
    fn bench(&self, suite: &str, flags: &str) -> (i32, String, String) {
        outcome(self.command(suite, flags).arg("--bench"))
    }

    #[track_caller]
    fn passes(&self, suite: &str, flags: &str) -> String {
        let (status, out, errors) = self.bench(suite, flags);
        assert_eq!(status, 0, "{out}{errors}");
        out
    }

    #[track_caller]
    fn ends_with(&self, expected: i32, suite: &str, flags: &str, message: &str) {
        let (status, out, errors) = self.bench(suite, flags);
        assert!(status == expected && errors.contains(message), "{status}\n{out}{errors}");
    }

    /// By benchmark and event.
    #[track_caller]
    fn figures(&self, suite: &str, flags: &str) -> Value {
        self.passes(suite, &format!("--format bencher {flags}")).parse().unwrap()
    }

    fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.0.path().join(file)).unwrap()
    }

    fn write(&self, file: &str, text: &str) {
        std::fs::write(self.0.path().join(file), text).unwrap();
    }
}

fn value(figures: &Value, benchmark: &str, event: &str) -> f64 {
    let value = figures[format!("kernel::{benchmark}")][event]["value"].as_f64();
    value.unwrap_or_else(|| panic!("no {event} of {benchmark} in {figures:#}"))
}
