//! The ways to find a sample's callers.

/// How a sample's callers are found.
///
/// ```
/// use bareperf_profile::{CallGraph, Profiler};
///
/// let profiler = Profiler::options().call_graph(CallGraph::Unwound).start()?;
/// std::hint::black_box(vec![1u8; 1 << 24]);
/// profiler.finish()?.write_folded(std::io::stdout())?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CallGraph {
    /// The kernel follows frame pointers. This costs the least, but all the code must be built with
    /// them, and it misses the caller of a function that sets up no frame.
    #[default]
    FramePointers,
    /// Each sample copies the top of the stack, which the profiler unwinds at once by the tables in
    /// each program and library. This gives whole stacks for programs as they ship. The `perf.data`
    /// file gets the finished stacks, and so stays small.
    Unwound,
}
