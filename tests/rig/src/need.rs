//! What a test can need of the machine, each found out by trying.

use std::collections::BTreeMap;
use std::sync::Mutex;

use perf_event_open_sys::bindings as sys;

use crate::os;
use crate::reference::RawEvent;

/// A guest's init lists here what the guest must offer.
const PROMISES: &str = "BAREPERF_GUEST_OFFERS";

macro_rules! needs {
    ($($name:ident $description:literal,)+) => {
        /// Something that not every machine offers.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Need {
            $(#[doc = $description] $name,)+
        }

        impl Need {
            pub(crate) fn description(self) -> &'static str {
                match self { $(Self::$name => $description,)+ }
            }

            pub(crate) fn named(name: &str) -> Option<Self> {
                match name { $(stringify!($name) => Some(Self::$name),)+ _ => None }
            }
        }
    };
}

needs! {
    PerfEvents "permission to open events",
    KernelCounts "permission to count in the kernel",
    Root "root",
    Guest "a disposable guest, as root",
    RealCpu "a CPU that is not emulated",
    TwoCpus "two CPUs",
    RemovableFirstCpu "a first CPU that can go offline",
    LockedMemory "2 MiB of locked memory for each CPU",
    Breakpoints "hardware breakpoints",
    Tracepoints "tracefs with syscall tracepoints, as root",
    QuickTraps "breakpoints that trap within microseconds",
    Bpf "permission to load BPF programs",
    Uprobes "the uprobe PMU",
    Command "the bareperf command on PATH, where `cargo xtask test` puts it",
    Perf "perf on PATH",
    Pmu "a PMU",
    NoPmu "a machine with no PMU",
    Instructions "a PMU that counts instructions",
    UserReads "counters readable from user space",
    NoUserReads "a PMU with user access off",
    UserClock "a clock offered to user space",
    UnsteadyTimestamps "an x86 CPU that does not promise steady timestamps, with a vDSO that tells the time",
    Counters32 "an Arm PMU with only 32-bit counters",
    Counters64 "an Arm PMU with 64-bit counters",
    ExactCounts "an emulator whose counts are exact",
    FastWrap "an emulator that wraps 32-bit counters within seconds",
    RdpmcTraps "an x86 CPU on which rdpmc faults",
    Optimised "an optimised build",
    Thorough "a thorough run",
    X86Model "the x86 PMU of tests/x86-pmu",
    IntelHybrid "an Intel CPU with two kinds of core",
    TopDown "a PMU with top-down slots",
    Linux6 "Linux 6 or later",
}

impl Need {
    /// Whether this machine offers it.
    pub fn is_met(self) -> bool {
        static KNOWN: Mutex<BTreeMap<Need, bool>> = Mutex::new(BTreeMap::new());
        if let Some(known) = KNOWN.lock().unwrap().get(&self) {
            return *known;
        }
        // In a child, since trying may mount, map or crash.
        let met = os::captured(|| assert!(self.try_it())).0 == os::Outcome::Exited(0);
        *KNOWN.lock().unwrap().entry(self).or_insert(met)
    }

    pub(crate) fn promised() -> Option<Vec<String>> {
        Some(std::env::var(PROMISES).ok()?.split_whitespace().map(String::from).collect())
    }

    fn try_it(self) -> bool {
        let hardware = |config: u32, config1: u64| {
            RawEvent::open(sys::PERF_TYPE_HARDWARE, config, |attr| {
                attr.config1 = if cfg!(target_arch = "aarch64") { config1 } else { 0 };
            })
        };
        let user_readable_cycles = || hardware(sys::PERF_COUNT_HW_CPU_CYCLES, 0b10);
        let long_instructions = || hardware(sys::PERF_COUNT_HW_INSTRUCTIONS, 0b11).is_ok();
        let is_arm = cfg!(target_arch = "aarch64");
        match self {
            Self::PerfEvents => RawEvent::task_clock().is_ok(),
            Self::KernelCounts => {
                RawEvent::open(sys::PERF_TYPE_SOFTWARE, 0, |attr| attr.set_exclude_kernel(0))
                    .is_ok()
            }
            Self::Optimised => !cfg!(debug_assertions),
            Self::Thorough => std::env::args().any(|argument| argument == "--include-ignored"),
            Self::IntelHybrid => os::core_pmus().iter().any(|pmu| pmu.ends_with("cpu_atom")),
            Self::TopDown => os::core_pmus().iter().any(|pmu| pmu.join("events/slots").exists()),
            Self::Linux6 => std::fs::read_to_string("/proc/sys/kernel/osrelease")
                .is_ok_and(|release| !release.starts_with(['4', '5'])),
            Self::Root => os::is_root(),
            Self::Guest => os::is_root() && Self::promised().is_some(),
            Self::RealCpu => Self::promised().is_none(),
            Self::TwoCpus => os::allowed_cpus().len() >= 2,
            Self::LockedMemory => {
                let wanted = (os::allowed_cpus().len() as u64) << 21;
                os::is_root() || os::limit(libc::RLIMIT_MEMLOCK) >= wanted
            }
            Self::RemovableFirstCpu => {
                std::path::Path::new("/sys/devices/system/cpu/cpu0/online").exists()
            }
            Self::Breakpoints => RawEvent::open(sys::PERF_TYPE_BREAKPOINT, 0, |attr| {
                (attr.bp_type, attr.bp_addr, attr.bp_len) = (sys::HW_BREAKPOINT_W, 0x1000, 8);
            })
            .is_ok(),
            Self::Tracepoints => os::tracepoint_id("syscalls/sys_enter_getppid") > 0,
            Self::QuickTraps => Self::promised().is_none() || !is_arm,
            Self::Bpf => {
                crate::bpf::Program::keeping_every_second(crate::bpf::Kind::PerfEvent).runs() == 0
            }
            Self::Uprobes => std::path::Path::new("/sys/bus/event_source/devices/uprobe").exists(),
            Self::Command => runs("bareperf"),
            Self::Perf => runs("perf"),
            Self::Pmu => user_readable_cycles().is_ok(),
            Self::NoPmu => os::core_pmus().is_empty(),
            Self::Instructions => hardware(sys::PERF_COUNT_HW_INSTRUCTIONS, 0).is_ok(),
            Self::UserReads => {
                // On a hybrid CPU, the event is for one kind of core.
                let is_readable_on = |cpu: u32| {
                    os::pin_to_cpu(cpu);
                    user_readable_cycles().is_ok_and(|event| event.page().index != 0)
                };
                os::allowed_cpus().into_iter().any(is_readable_on)
                    && !(is_arm && os::core_pmus().len() > 1)
            }
            Self::NoUserReads => {
                user_readable_cycles().is_ok_and(|event| event.page().index == 0)
                    && os::core_pmus().len() == 1
            }
            Self::UserClock => RawEvent::task_clock().is_ok_and(|event| event.offers_clock()),
            Self::Counters32 => is_arm && Self::Instructions.try_it() && !long_instructions(),
            Self::Counters64 => is_arm && long_instructions(),
            // Properties of the emulator's settings, which the tests that need them then check.
            Self::ExactCounts | Self::FastWrap | Self::X86Model => {
                Self::promised().is_some_and(|names| names.contains(&format!("{self:?}")))
            }
            #[cfg(target_arch = "x86_64")]
            Self::RdpmcTraps => crate::emulator::rdpmc_faults(),
            #[cfg(target_arch = "x86_64")]
            Self::UnsteadyTimestamps => {
                const INVARIANT_TSC: u32 = 1 << 8;
                os::refuse_syscall(libc::SYS_clock_gettime, libc::EIO);
                // It panics if it has to ask the kernel.
                let _ = std::time::Instant::now();
                std::arch::x86_64::__cpuid(0x8000_0007).edx & INVARIANT_TSC == 0
            }
            #[cfg(not(target_arch = "x86_64"))]
            Self::RdpmcTraps | Self::UnsteadyTimestamps => false,
        }
    }
}

fn runs(program: &str) -> bool {
    std::process::Command::new(program)
        .arg("--version")
        .status()
        .is_ok_and(|status| status.success())
}
