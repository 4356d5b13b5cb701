//! What a profile lacks.

use std::fmt;

const UNWIND: &str =
    "unwind them, as `--flamegraph`, `--call-graph dwarf` and `CallGraph::Unwound` do";

/// A way in which a [`Profile`](crate::Profile) is less than whole. Its message has the cure.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Warning {
    /// Records were dropped.
    #[non_exhaustive]
    Lost {
        /// How many.
        records: u64,
    },
    /// The kernel suspended sampling.
    #[non_exhaustive]
    Throttled {
        /// How often.
        times: u64,
    },
    /// The kernel was left out, for lack of permission.
    UserSpaceOnly,
    /// Threads kept starting while the profiler attached.
    MayMissThreads,
    /// Over a tenth of the stacks pass through code that was built without frame pointers.
    #[non_exhaustive]
    NoFramePointers {
        /// Their share of the samples, from 0 to 1.
        share: f64,
        /// The module in which most of them break off.
        module: String,
    },
    /// Stacks reached the kernel's limit, and lack their outermost frames.
    #[non_exhaustive]
    DeepStacks {
        /// How many.
        samples: u64,
        /// The limit.
        max_frames: usize,
    },
    /// A module could not be read, or over 1% of the samples have a frame in it with no name.
    #[non_exhaustive]
    NoSymbols {
        /// The module.
        module: String,
        /// Why not.
        reason: String,
    },
    /// Nothing was sampled.
    NoSamples,
    /// Records of new code were dropped, so for a while it was not known what lay where.
    #[non_exhaustive]
    LostMappings {
        /// The samples that are shown as `[unknown]` for that reason.
        samples: u64,
    },
    /// Over a tenth of the stacks lack callers that only unwinding can find. They are in a function
    /// that needs no frame, or in a system's library that has no frame pointers.
    #[non_exhaustive]
    MissingCallers {
        /// Their share of the samples, from 0 to 1.
        share: f64,
        /// The module that has most of them.
        module: String,
    },
    /// Over 1% of the stacks were larger than the part that was copied, and are marked as truncated.
    #[non_exhaustive]
    LargeStacks {
        /// Their share of the samples, from 0 to 1.
        share: f64,
        /// How much each sample copied.
        stack_bytes: u32,
    },
    /// Over 1% of the stacks end in code with no unwind table or frame pointer, and are marked as truncated.
    #[non_exhaustive]
    NoUnwindTable {
        /// Their share of the samples, from 0 to 1.
        share: f64,
        /// The module in which most of them end, which for generated code is `anon`.
        module: String,
    },
    /// Over 1% of the stacks could not be copied or followed past some point, and are marked as truncated.
    #[non_exhaustive]
    UnreadableStacks {
        /// Their share of the samples, from 0 to 1.
        share: f64,
    },
    /// There were too many different stacks to keep, so the rarest end in `[rare calls]`.
    #[non_exhaustive]
    RareCalls {
        /// Their share of the samples, from 0 to 1.
        share: f64,
    },
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lost { records } => write!(f, "{records} records were lost; sample less often, or use a larger ring"),
            Self::Throttled { times } => write!(
                f,
                "the kernel throttled sampling {times} times; sample less often, or raise kernel.perf_event_max_sample_rate"
            ),
            Self::UserSpaceOnly => f.write_str(
                "only user space was sampled; the kernel needs CAP_PERFMON or `sysctl kernel.perf_event_paranoid=1`",
            ),
            Self::MayMissThreads => f.write_str("threads kept starting while the profiler attached, and some may be missing"),
            Self::NoFramePointers { share, module } => write!(
                f,
                "{:.0}% of the stacks are cut short for want of frame pointers, most of them in {module}; \
                 {UNWIND}, or build with `-C force-frame-pointers=yes`, or C with `-fno-omit-frame-pointer`",
                100.0 * share
            ),
            Self::DeepStacks { samples, max_frames } => write!(
                f,
                "{samples} stacks lack their outermost frames; kernel.perf_event_max_stack is {max_frames}"
            ),
            Self::NoSymbols { module, reason } => write!(f, "no symbols for {module}: {reason}"),
            Self::NoSamples => f.write_str(
                "there are no samples: the event was too rare, the run too short, or the program set-user-id",
            ),
            Self::LostMappings { samples } => write!(
                f,
                "{samples} samples are [unknown], since records of which code was mapped were lost; use a larger ring"
            ),
            Self::MissingCallers { share, module } => write!(
                f,
                "{:.0}% of the stacks lack callers, most of them since a function in {module} sets up no frame; {UNWIND}",
                100.0 * share
            ),
            Self::LargeStacks { share, stack_bytes } => write!(
                f,
                "{:.0}% of the stacks are [truncated] after {stack_bytes} bytes; {}",
                100.0 * share,
                if *stack_bytes < 60_000 {
                    "copy more with `--call-graph dwarf,65528` or `stack_bytes`, into a ring of some megabytes"
                } else {
                    "the kernel copies no more, so only frame pointers in all the code can reach farther"
                }
            ),
            Self::NoUnwindTable { share, module } => write!(
                f,
                "{:.0}% of the stacks are [truncated] in code with no unwind table, most of them in {module}; {}",
                100.0 * share,
                if module == "anon" {
                    "have the runtime keep frame pointers, as Java does with -XX:+PreserveFramePointer"
                } else {
                    "build it with `-fasynchronous-unwind-tables`, or give its assembly .cfi directives"
                }
            ),
            Self::UnreadableStacks { share } => write!(
                f,
                "{:.0}% of the stacks are [truncated] where they could not be read, as at an untouched page of a large \
                 buffer or on a signal's own stack; frame pointers in all the code get past a buffer",
                100.0 * share
            ),
            Self::RareCalls { share } => write!(
                f,
                "to bound memory, the innermost frames of the rarest stacks ({:.0}% of the samples) are merged \
                 into [rare calls]; perf.data has them all",
                100.0 * share
            ),
        }
    }
}
