//! Programs for tests to run. The test program doubles as each, since guests have no others.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::time::Duration;

use bareperf_rig::os;
use bareperf_rig::workload::*;

use crate::{generators, profile, servant};

const FLAG: &str = "--workload=";

pub fn command(name: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.arg(format!("{FLAG}{name}"));
    command
}

pub fn with_workload<'a>(wrapper: &'a mut Command, name: &str) -> &'a mut Command {
    let workload = command(name);
    wrapper.arg("--").arg(workload.get_program()).args(workload.get_args())
}

pub fn run_if_asked() -> Option<ExitCode> {
    match std::env::args().nth(1)?.strip_prefix(FLAG)? {
        "fault-500" => touch_pages(500),
        "fault" => touch_pages(std::env::args().nth(2)?.parse().ok()?),
        "log-the-argument" => {
            let log = std::fs::File::options().append(true).open(std::env::var_os("LOG")?);
            write!(log.ok()?, "{}", std::env::args().nth(2)?).ok()?;
        }
        "fault-500-five-times-slowly" => {
            (0..5).for_each(|_| (touch_pages(500), std::thread::sleep(Duration::from_millis(30))).0)
        }
        "threads-fault-50000" => {
            std::thread::scope(|scope| (0..5).for_each(|_| _ = scope.spawn(|| touch_pages(10_000))))
        }
        "run-20m-instructions" => run_instructions(20_000_000),
        "spin-100ms" => spin_ms(100),
        "child-spins-300ms" => os::in_child(|| spin_ms(300)),
        "stop" => os::stop(),
        "exec" => exec_the_other_arguments(),
        "exec-on-a-line" => {
            std::io::stdin().read_line(&mut String::new()).unwrap();
            exec_the_other_arguments()
        }
        "remove-own-name-then-exit-5" => {
            std::fs::remove_file(std::env::args().next()?).unwrap();
            return Some(5.into());
        }
        // CPU time carries over an exec, so this is several times all that came before.
        "spin-until-lost" => spin_ms(4 * cpu_time().as_millis() as u64 + 100),
        "child-faults-500-then-exit-7" => {
            os::in_child(|| touch_pages(500));
            println!("hello");
            return Some(7.into());
        }
        "fail-if-events-are-open" => assert_eq!(bareperf_rig::reference::event_fds(), [0; 0]),
        "call-23-times-in-three-tasks" => {
            call_the_probed_function(5);
            std::thread::spawn(|| call_the_probed_function(7)).join().unwrap();
            os::in_child(|| call_the_probed_function(11));
        }
        "print-ignored-signals" => println!("{:?}", os::ignored_at_start()),
        "wait-for-a-line" => _ = std::io::stdin().read_line(&mut String::new()),
        "print-a-line-then-outlive" => {
            println!();
            let process = format!("/proc/{}", std::env::args().nth(2)?);
            while std::fs::exists(&process).unwrap() {
                nap();
            }
        }
        "fault-below-every-kind-of-frame" => profile::unwinding::fault_below_every_kind_of_frame(),
        "serve" => servant::serve(),
        "ask" => servant::ask(&std::env::args().nth(2)?),
        "swap-code-unseen" => generators::swap_code_unseen(),
        "generate-in-a-container" => generators::generate_in_a_container(),
        "fault-2000-then-500-a-second-later" => {
            touch_pages(2000);
            std::thread::sleep(Duration::from_secs(1));
            touch_pages(500);
        }
        "two-functions" => two_functions(),
        "fault-100-on-each-line" => std::io::stdin().lines().for_each(|_| {
            touch_pages(100);
            println!();
        }),
        "wait" => {
            println!("waiting");
            std::thread::sleep(Duration::from_secs(200));
        }
        other => panic!("no workload {other}"),
    }
    Some(ExitCode::SUCCESS)
}

#[inline(never)]
pub fn probed_function() {
    ask_for_the_parent(1);
}

fn call_the_probed_function(times: u32) {
    (0..times).for_each(|_| std::hint::black_box(probed_function as fn())());
}

fn exec_the_other_arguments() -> ! {
    let arguments: Vec<_> = std::env::args().skip(2).collect();
    panic!("{}", Command::new(&arguments[0]).args(&arguments[1..]).exec())
}

/// Spends three quarters of a second in one function, and a quarter in another. They go by the
/// clock, since a loop's speed depends on its alignment.
pub fn two_functions() {
    #[inline(never)]
    fn three_quarters(end: Duration) {
        while cpu_time() < end {
            run_instructions(600_000);
        }
    }
    #[inline(never)]
    fn one_quarter(end: Duration) {
        while cpu_time() < end {
            run_instructions(500_000);
        }
    }
    let start = cpu_time();
    for turn in (0..1000).step_by(40) {
        three_quarters(start + Duration::from_millis(turn + 30));
        one_quarter(start + Duration::from_millis(turn + 40));
    }
}
