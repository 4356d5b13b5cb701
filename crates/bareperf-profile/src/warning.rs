//! What a profile lacks.

use std::fmt;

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
    /// Over a tenth of the stacks pass through a function with no frame pointer.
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
    /// A module's functions have no names.
    #[non_exhaustive]
    NoSymbols {
        /// The module.
        module: String,
        /// Why not.
        reason: String,
    },
    /// Nothing was sampled.
    NoSamples,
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
                 build with `-C force-frame-pointers=yes`, or C with `-fno-omit-frame-pointer`",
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
        }
    }
}
