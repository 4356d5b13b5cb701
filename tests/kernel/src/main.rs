//! Tests against a real kernel. Each runs in its own process, as root and as an ordinary user, on
//! the host and in every guest that offers what it needs.

#[cfg(target_arch = "aarch64")]
mod arm_registers;
mod benchmarks;
mod command;
mod comparisons;
mod counter;
mod descriptors;
#[cfg(target_arch = "x86_64")]
mod emulated;
mod errors;
mod faults;
mod fork;
mod generators;
mod group;
mod hardware;
mod harness;
mod inheritance;
mod lean;
mod metrics;
mod multiplexing;
mod names;
mod per_cpu;
mod permissions;
mod probes;
mod profile;
mod sampling;
mod servant;
mod session;
mod support;
mod targets;
mod tasks;
mod thread_counters;
mod workloads;
#[cfg(target_arch = "x86_64")]
mod x86;

fn main() -> std::process::ExitCode {
    harness::run_suite_if_asked();
    workloads::run_if_asked().unwrap_or_else(bareperf_rig::harness::main)
}
