//! The guests, and what each must offer.

use crate::arch::Arch;
use crate::provision::Kernel;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Qemu {
    Packaged,
    /// Built from source with `tests/x86-pmu`, which takes too long for every run of the tests.
    WithX86Pmu,
}

#[derive(Clone, Copy, Debug)]
pub struct Guest {
    pub name: &'static str,
    pub arch: Arch,
    pub qemu: Qemu,
    pub kernel: Kernel,
    pub cpu: &'static str,
    pub cpus: u8,
    /// With `Some(n)`, time advances by 2^n ns an instruction, and instructions can be counted.
    pub icount_shift: Option<u8>,
    pub user_access: bool,
    /// The needs of tests, by name, that this guest fails without. So none passes by skipping.
    pub offers: &'static str,
    /// The kernel tests that the usual run leaves to the host and the other guests.
    pub leaves_out: &'static [&'static str],
}

/// What every guest offers.
pub const ALWAYS_OFFERED: &str =
    "PerfEvents KernelCounts Root Guest Breakpoints Tracepoints Uprobes Bpf UserClock Command";

pub const ARM_EXACT: Guest = Guest {
    name: "arm-6.12-exact",
    arch: Arch::Aarch64,
    qemu: Qemu::Packaged,
    kernel: Kernel::V6_12,
    cpu: "max,pauth=off",
    cpus: 1,
    icount_shift: Some(0),
    user_access: true,
    offers: "Pmu Instructions UserReads Counters64 ExactCounts Perf",
    leaves_out: &["faults::", "earlier_files_are_kept", "harness::protocol", "command::compare"],
};

pub const X86: Guest = Guest {
    name: "x86-6.12",
    arch: Arch::X86_64,
    qemu: Qemu::Packaged,
    kernel: Kernel::V6_12,
    cpu: "max",
    cpus: 1,
    icount_shift: None,
    user_access: false,
    offers: "NoPmu RdpmcTraps QuickTraps",
    leaves_out: &[
        "faults::",
        "profile::command",
        "ten_times",
        "criterion_counts",
        "harness::gate",
        "harness::protocol",
        "command::compare",
        "command::metrics",
    ],
};

/// Linux takes it for a Zen 2.
pub const X86_AMD: Guest = Guest {
    name: "x86-amd",
    qemu: Qemu::WithX86Pmu,
    cpu: "max,la57=off,vendor=AuthenticAMD,family=23,model=49",
    cpus: 2,
    icount_shift: Some(0),
    offers: "Pmu Instructions UserReads ExactCounts X86Model TwoCpus Perf",
    leaves_out: &[],
    ..X86
};

/// An Alder Lake: CPU 0 is a big core, and CPU 1 a small one.
pub const X86_HYBRID: Guest = Guest {
    name: "x86-hybrid",
    cpu: "max,la57=off,vendor=GenuineIntel,family=6,model=151,level=26",
    offers: "Pmu Instructions UserReads ExactCounts X86Model TwoCpus IntelHybrid TopDown Perf",
    ..X86_AMD
};

/// The slowest first, since they run side by side.
pub const GUESTS: [Guest; 9] = [
    X86_HYBRID,
    // An Ice Lake.
    Guest {
        name: "x86-intel",
        cpu: "max,la57=off,vendor=GenuineIntel,family=6,model=126",
        offers: "Pmu Instructions UserReads ExactCounts X86Model TwoCpus TopDown Perf",
        ..X86_AMD
    },
    X86_AMD,
    Guest { name: "x86-amd-5.10", kernel: Kernel::V5_10, ..X86_AMD },
    ARM_EXACT,
    X86,
    Guest {
        name: "arm-6.1-32bit",
        kernel: Kernel::V6_1,
        cpu: "neoverse-n1",
        offers: "Pmu Instructions UserReads Counters32 ExactCounts",
        leaves_out: &[
            "faults::",
            "profile::",
            "benchmarks::",
            "command::",
            "probes::",
            "tasks::",
            "names::",
            "harness::",
            "sampling::",
            "multiplexing::",
        ],
        ..ARM_EXACT
    },
    Guest {
        name: "arm-6.12-smp",
        cpu: "neoverse-n1",
        cpus: 2,
        icount_shift: Some(3),
        offers: "Pmu UserReads Counters32 TwoCpus FastWrap",
        leaves_out: &[
            "profile::",
            "benchmarks::",
            "probes::",
            "tasks::",
            "harness::",
            "command::compare",
            "command::metrics",
        ],
        ..ARM_EXACT
    },
    Guest {
        name: "arm-6.1-no-access",
        kernel: Kernel::V6_1,
        cpus: 2,
        icount_shift: None,
        user_access: false,
        offers: "Pmu NoUserReads TwoCpus",
        leaves_out: &[
            "faults::",
            "profile::",
            "benchmarks::",
            "command::stat",
            "command::compare",
            "command::metrics",
            "harness::",
            "probes::",
            "tasks::",
        ],
        ..ARM_EXACT
    },
];

impl Guest {
    pub fn named(name: &str) -> Result<Self, String> {
        let names = || GUESTS.map(|guest| guest.name).join(", ");
        GUESTS
            .into_iter()
            .find(|guest| guest.name == name)
            .ok_or_else(|| format!("the guests are {}", names()))
    }
}
