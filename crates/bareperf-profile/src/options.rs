//! What to sample, and where to write it.

use std::path::PathBuf;

use bareperf::{AsEvent, Clock, NamedEvent, Pid, Rate, current_pid};

use crate::{CallGraph, ProfileError, Profiler, Subject};

/// The settings of a [`Profiler`].
///
/// By default it samples 999 times a second, on cycles or failing that on `cpu-clock`, follows frame
/// pointers, and writes no file.
#[derive(Clone, Debug)]
#[must_use]
pub struct ProfileOptions {
    pub(crate) events: Vec<NamedEvent>,
    pub(crate) rate: Option<Rate>,
    stacks: bool,
    call_graph: CallGraph,
    pub(crate) stack_bytes: Option<u32>,
    keeps_stack_copies: bool,
    pub(crate) clock: Clock,
    pub(crate) ring_bytes: Option<usize>,
    pub(crate) perf_data: Option<PathBuf>,
}

impl Default for ProfileOptions {
    fn default() -> Self {
        Self {
            events: Vec::new(),
            rate: None,
            stacks: true,
            call_graph: CallGraph::default(),
            stack_bytes: None,
            keeps_stack_copies: false,
            clock: Clock::default(),
            ring_bytes: None,
            perf_data: None,
        }
    }
}

impl ProfileOptions {
    /// Samples this [`Event`](bareperf::Event) or [`NamedEvent`], and no other in its place. Unless
    /// a [rate](Self::rate) is given, every hit of a tracepoint, breakpoint or probe is a sample.
    pub fn event(self, event: impl AsEvent) -> Self {
        self.events(vec![event.to_named()])
    }

    #[doc(hidden)]
    pub fn events(mut self, events: Vec<NamedEvent>) -> Self {
        self.events = events;
        self
    }

    #[doc(hidden)]
    pub fn clock(mut self, clock: Clock) -> Self {
        self.clock = clock;
        self
    }

    /// Samples this often.
    pub fn rate(mut self, rate: Rate) -> Self {
        self.rate = Some(rate);
        self
    }

    /// Whether to record each sample's callers.
    pub fn stacks(mut self, stacks: bool) -> Self {
        self.stacks = stacks;
        self
    }

    /// How to find those callers.
    pub fn call_graph(mut self, call_graph: CallGraph) -> Self {
        self.call_graph = call_graph;
        self
    }

    /// How much of the stack each sample copies for [unwinding](CallGraph::Unwound), up to 65,528
    /// bytes. By default that follows from the rate and the ring's size, and is from 8 to 63 KiB.
    pub fn stack_bytes(mut self, bytes: u32) -> Self {
        self.stack_bytes = Some(bytes.checked_next_multiple_of(8).unwrap_or(bytes));
        self
    }

    /// Writes those copies to the file in place of the finished stacks, as perf does.
    #[doc(hidden)]
    pub fn keep_stack_copies(mut self) -> Self {
        self.keeps_stack_copies = true;
        self
    }

    /// The size of each CPU's ring; see [`bareperf::Sampling::ring_bytes`]. A larger one loses fewer
    /// samples. The default is 256 KiB, or for unwinding up to 8 MiB, as far as memory may be locked.
    pub fn ring_bytes(mut self, bytes: usize) -> Self {
        self.ring_bytes = Some(bytes);
        self
    }

    /// Streams the samples to a new file that `perf` reads. A file that exists is an error. Only its
    /// owner may read the new one, since it has addresses and paths.
    pub fn perf_data(mut self, path: impl Into<PathBuf>) -> Self {
        self.perf_data = Some(path.into());
        self
    }

    /// Profiles this process: its threads, and the threads and processes that they start.
    ///
    /// # Errors
    /// If the event cannot be sampled, or the file cannot be created.
    pub fn start(&self) -> Result<Profiler, ProfileError> {
        self.attach(current_pid())
    }

    /// Profiles a running process in the same way.
    ///
    /// # Errors
    /// As for [`start`](Self::start), and if the process is not there or not yours.
    pub fn attach(&self, pid: Pid) -> Result<Profiler, ProfileError> {
        Profiler::launch(self, &Subject::Processes(vec![pid]))
    }

    /// Profiles the programs that the calling thread starts from now on, each from its `exec`.
    ///
    /// # Errors
    /// As for [`start`](Self::start).
    pub fn start_at_exec(&self) -> Result<Profiler, ProfileError> {
        Profiler::launch(self, &Subject::Children)
    }

    /// If so, the file needs the mappings of data too, among which perf finds the unwind tables.
    pub(crate) fn perf_will_unwind(&self) -> bool {
        self.keeps_stack_copies && self.chosen_call_graph() == Some(CallGraph::Unwound)
    }

    /// `None` for no stacks.
    pub(crate) fn chosen_call_graph(&self) -> Option<CallGraph> {
        self.stacks.then_some(self.call_graph)
    }
}
