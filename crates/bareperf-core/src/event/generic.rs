//! The hardware and software events that every kernel knows by number.

use super::Event;
use crate::PmuType;

/// Defines the constants of one PMU, and a table of their names in perf, indexed by `config`.
macro_rules! events {
    ($table:ident of $pmu:ident: $($(#[$doc:meta])* $name:ident = $config:literal, $names:literal;)+) => {
        impl Event {
            $($(#[$doc])* pub const $name: Self = Self::new(PmuType::$pmu, $config);)+
        }

        pub(crate) const $table: &[&str] = &[$($names),+];
    };
}

events! { HARDWARE_NAMES of HARDWARE:
    /// Core clock cycles, whose rate follows the CPU's frequency.
    CYCLES = 0, "cycles cpu-cycles";
    /// Instructions retired.
    INSTRUCTIONS = 1, "instructions";
    /// Cache accesses, on most CPUs those of the last level.
    CACHE_REFERENCES = 2, "cache-references";
    /// The misses among [`CACHE_REFERENCES`](Self::CACHE_REFERENCES).
    CACHE_MISSES = 3, "cache-misses";
    /// Branches retired.
    BRANCHES = 4, "branches branch-instructions";
    /// Branches that were mispredicted.
    BRANCH_MISSES = 5, "branch-misses";
    /// Cycles of the bus clock.
    BUS_CYCLES = 6, "bus-cycles";
    /// Cycles in which the front end delivered no instruction.
    STALLED_CYCLES_FRONTEND = 7, "stalled-cycles-frontend idle-cycles-frontend";
    /// Cycles in which the back end accepted no instruction.
    STALLED_CYCLES_BACKEND = 8, "stalled-cycles-backend idle-cycles-backend";
    /// Cycles at a fixed reference rate, whatever the frequency.
    REF_CYCLES = 9, "ref-cycles";
}

events! { SOFTWARE_NAMES of SOFTWARE:
    /// Nanoseconds by the CPU's clock. Counts kernel time too, whatever the modifiers.
    CPU_CLOCK = 0, "cpu-clock";
    /// Nanoseconds that the thread spent on a CPU. Counts kernel time too, whatever the modifiers.
    TASK_CLOCK = 1, "task-clock";
    /// Page faults.
    PAGE_FAULTS = 2, "page-faults faults";
    /// Context switches. Needs permission to count in the kernel.
    CONTEXT_SWITCHES = 3, "context-switches cs";
    /// Moves to another CPU. Needs permission to count in the kernel.
    CPU_MIGRATIONS = 4, "cpu-migrations migrations";
    /// Page faults that needed no I/O.
    MINOR_FAULTS = 5, "minor-faults";
    /// Page faults that waited for I/O.
    MAJOR_FAULTS = 6, "major-faults";
    /// Unaligned accesses that the kernel fixed up.
    ALIGNMENT_FAULTS = 7, "alignment-faults";
    /// Instructions that the kernel emulated.
    EMULATION_FAULTS = 8, "emulation-faults";
    /// Never happens. It carries records other than samples.
    DUMMY = 9, "dummy";
    /// Carries what BPF programs write.
    BPF_OUTPUT = 10, "bpf-output";
    /// Switches to a task of another cgroup. Needs permission to count in the kernel.
    CGROUP_SWITCHES = 11, "cgroup-switches";
}

/// The first of the space-separated names at `index`.
pub(crate) fn usual_name(table: &[&'static str], index: u64) -> Option<&'static str> {
    table.get(usize::try_from(index).ok()?)?.split_ascii_whitespace().next()
}
