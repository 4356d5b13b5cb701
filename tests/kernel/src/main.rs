//! Tests against a real kernel. Each runs in its own process, as root and as an ordinary user, on
//! the host and in every guest that offers what it needs.

#[cfg(target_arch = "aarch64")]
mod arm_registers;
mod counter;
#[cfg(target_arch = "x86_64")]
mod emulated;
mod errors;
mod fork;
mod group;
mod hardware;
mod multiplexing;
mod permissions;
mod support;
mod targets;
mod thread_counters;

fn main() -> std::process::ExitCode {
    // A test's way to `exec` a program that exists in every guest.
    if std::env::args().nth(1).is_some_and(|argument| argument == support::TOUCH_500_PAGES) {
        bareperf_rig::workload::touch_pages(500);
        return std::process::ExitCode::SUCCESS;
    }
    bareperf_rig::harness::main()
}
