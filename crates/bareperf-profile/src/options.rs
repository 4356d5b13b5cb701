//! What to sample, and where to write it.

use std::path::PathBuf;

use bareperf::{
    AsEvent, CpuScope, ErrorKind, Event, NamedEvent, PerCpuSampler, Pid, Rate, SampleFields,
    Sampling, SideRecords, Target, current_pid,
};
use bareperf_linux::file::kernel_setting;

use crate::{ProfileError, Profiler};

/// Not a round number, so that sampling does not keep step with a program's timers.
const DEFAULT_HERTZ: u64 = 999;

/// The settings of a [`Profiler`].
///
/// By default it samples stacks 999 times a second, on cycles or failing that on `cpu-clock`, and
/// writes no file.
#[derive(Clone, Debug)]
#[must_use]
pub struct ProfileOptions {
    event: Option<NamedEvent>,
    rate: Option<Rate>,
    stacks: bool,
    ring_bytes: Option<usize>,
    pub(crate) perf_data: Option<PathBuf>,
}

impl Default for ProfileOptions {
    fn default() -> Self {
        Self { event: None, rate: None, stacks: true, ring_bytes: None, perf_data: None }
    }
}

impl ProfileOptions {
    /// Samples this [`Event`] or [`NamedEvent`], and no other in its place.
    pub fn event(mut self, event: impl AsEvent) -> Self {
        self.event = Some(event.to_named());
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

    /// The size of each CPU's ring; see [`Sampling::ring_bytes`]. A larger one loses fewer samples.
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
        Profiler::launch(self, Some(pid))
    }

    /// Profiles the programs that the calling thread starts from now on, each from its `exec`.
    ///
    /// # Errors
    /// As for [`start`](Self::start).
    pub fn start_at_exec(&self) -> Result<Profiler, ProfileError> {
        Profiler::launch(self, None)
    }

    /// The sampler, stopped, and the name of its event.
    pub(crate) fn open(&self, pid: Option<Pid>) -> Result<(PerCpuSampler, String), ProfileError> {
        let children = Target::calling_thread().inherit().enable_on_exec();
        let scope = pid.map_or(CpuScope::target(children), CpuScope::process);
        let open = |event: &NamedEvent| {
            let records = SideRecords::CODE_MAPPINGS | SideRecords::NAMES | SideRecords::TASKS;
            let sampling = self.sampling().side_records(records);
            // Build ids need Linux 5.12.
            PerCpuSampler::open(
                event,
                scope,
                &sampling.side_records(records | SideRecords::BUILD_IDS),
            )
            .or_else(|_| PerCpuSampler::open(event, scope, &sampling))
            .map(|sampler| (sampler, event.name().to_owned()))
        };
        let is_unavailable = |error: &bareperf::Error| {
            matches!(
                error.kind(),
                ErrorKind::NotSupported | ErrorKind::InvalidInput | ErrorKind::NoCounter
            )
        };
        Ok(match &self.event {
            Some(event) => open(event),
            None => match open(&Event::CYCLES.into()) {
                Err(error) if is_unavailable(&error) => open(&Event::CPU_CLOCK.into()),
                opened => opened,
            },
        }?)
    }

    fn sampling(&self) -> Sampling {
        let default_rate = || {
            let limit = kernel_setting("perf_event_max_sample_rate");
            let limit = limit.map_or(u64::MAX, |limit| limit.unsigned_abs().into());
            Rate::Frequency(DEFAULT_HERTZ.min(limit))
        };
        let mut fields =
            SampleFields::IP | SampleFields::TID | SampleFields::TIME | SampleFields::PERIOD;
        fields.set(SampleFields::CALLCHAIN, self.stacks);
        let sampling = Sampling::at(self.rate.unwrap_or_else(default_rate)).fields(fields);
        self.ring_bytes.map_or(sampling, |bytes| sampling.ring_bytes(bytes))
    }
}
