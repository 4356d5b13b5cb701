//! Taking the records from the rings to the file and the stacks.

use std::sync::OnceLock;
use std::time::Duration;

use bareperf::record::{Body, Record, Thread};
use bareperf::{Event, NamedEvent, PerCpuSampler, Pid, Tid, Wake, current_tid};
use bareperf_core::abi::AttrFlags;

use crate::module::Modules;
use crate::perf_data::{PerfData, synthetic};
use crate::processes::{Mapping, Processes};
use crate::stacks::Stacks;
use crate::{ProfileError, ProfileOptions, procfs, symbols};

/// How long the reader may take to see a request to end, and the file to catch up.
const PATIENCE: Duration = Duration::from_millis(25);

/// All that a profile is made from.
#[derive(Debug)]
pub(crate) struct Recorded {
    pub(crate) event: Event,
    pub(crate) event_name: String,
    pub(crate) has_stacks: bool,
    pub(crate) may_miss_threads: bool,
    pub(crate) modules: Modules,
    pub(crate) stacks: Stacks,
    pub(crate) lost: u64,
    pub(crate) throttled: u64,
}

#[derive(Debug)]
pub(crate) struct Recording {
    sampler: PerCpuSampler,
    sink: Sink,
}

#[derive(Debug)]
struct Sink {
    file: Option<PerfData>,
    processes: Processes,
    recorded: Recorded,
    /// The part of the losses that `LOST` records told of.
    lost_in_rings: u64,
}

impl Recording {
    pub(crate) fn start(options: &ProfileOptions, pid: Option<Pid>) -> Result<Self, ProfileError> {
        let (sampler, mut event_name) = options.open(pid)?;
        let (_, first) = sampler.samplers().next().expect("a sampler opens on some CPU");
        let (event, attr) = (first.event(), first.attr());
        if event.is_narrowed() {
            event_name += NamedEvent::narrowing_suffix(&event_name);
        }
        // Started first, so that whatever is mapped meanwhile is in a record or in /proc.
        let earlier = match pid {
            Some(pid) => {
                sampler.start()?;
                procfs::mappings(pid).map_err(|cause| ProfileError::Mappings { pid, cause })?
            }
            None => Vec::new(),
        };
        let create = |path| PerfData::create(path, attr, &event_name);
        let mut sink = Sink {
            file: options.perf_data.as_deref().map(create).transpose()?,
            processes: Processes::default(),
            recorded: Recorded {
                event,
                event_name,
                has_stacks: attr.sample_type.contains(bareperf::SampleFields::CALLCHAIN),
                may_miss_threads: sampler.samplers().any(|(_, sampler)| sampler.may_miss_threads()),
                modules: Modules::default(),
                stacks: Stacks::default(),
                lost: 0,
                throttled: 0,
            },
            lost_in_rings: 0,
        };
        if sink.file.is_some() && !attr.flags.contains(AttrFlags::EXCLUDE_KERNEL) {
            symbols::kernel::text_start().into_iter().for_each(|(address, symbol)| {
                sink.write(&synthetic::kernel_mapping(address, &symbol))
            });
        }
        for (thread, name) in pid.into_iter().flat_map(procfs::threads) {
            sink.write(&synthetic::name(thread, &name));
            sink.processes.name(thread, &name);
        }
        for mapping in earlier {
            sink.write(&synthetic::mapping(&mapping));
            sink.processes.map(mapping, &mut sink.recorded.modules);
        }
        sink.commit()?;
        Ok(Self { sampler, sink })
    }

    /// Records until the target has exited, or `end` is set. Later samples are left out.
    pub(crate) fn run(mut self, end: &OnceLock<Duration>) -> Result<Recorded, ProfileError> {
        let reader = current_tid();
        loop {
            let is_last = end.get().is_some() || self.sampler.wait(Some(PATIENCE))? == Wake::Ended;
            if is_last {
                self.sampler.stop()?;
            }
            let taken: Result<(), bareperf::Error> = self
                .sampler
                .try_drain(|_, record| Ok(self.sink.take(record, reader, end.get().copied())?));
            self.sink.commit()?;
            taken?;
            if is_last {
                // Before Linux 6.0 only the records tell of losses.
                return self.sink.finish(self.sampler.lost().unwrap_or(0));
            }
        }
    }
}

impl Sink {
    fn take(
        &mut self,
        record: Record<'_>,
        reader: Tid,
        end: Option<Duration>,
    ) -> Result<(), bareperf::DecodeError> {
        let Self { processes, recorded, .. } = self;
        match record.decode()? {
            Body::Sample(sample) => {
                let is_wanted = |thread: &Thread| {
                    thread.tid != reader && end.is_none_or(|end| sample.time() <= Some(end))
                };
                let Some(thread) = sample.thread().filter(is_wanted) else { return Ok(()) };
                let stack =
                    processes.locate(thread.pid, &sample, record.cpu_mode(), &mut recorded.modules);
                recorded.stacks.add(
                    processes.name_of(thread.tid),
                    &stack,
                    sample.period().unwrap_or(1),
                );
            }
            Body::Mmap(mapping) => processes.map(Mapping::from(&mapping), &mut recorded.modules),
            Body::Comm(comm) => {
                if comm.by_exec {
                    processes.exec(comm.thread.pid);
                }
                processes.name(comm.thread, &comm.name.iter().collect::<Vec<u8>>());
            }
            Body::Fork(task) => processes.fork(task.parent, task.thread),
            Body::Exit(task) => processes.exit(task.thread),
            Body::Lost(lost) => self.lost_in_rings += lost.records,
            Body::LostSamples { samples, .. } => recorded.lost += samples,
            Body::Throttle(_) => recorded.throttled += 1,
            _ => {}
        }
        let (head, tail) = record.bytes().as_slices();
        self.write(head);
        self.write(tail);
        Ok(())
    }

    fn write(&mut self, bytes: &[u8]) {
        self.file.iter_mut().for_each(|file| file.push(bytes));
    }

    fn commit(&mut self) -> Result<(), ProfileError> {
        self.file.as_mut().map_or(Ok(()), PerfData::commit)
    }

    fn finish(mut self, lost: u64) -> Result<Recorded, ProfileError> {
        // The kernel writes no record for the losses at the end of a run.
        if let untold @ 1.. = lost.saturating_sub(self.lost_in_rings) {
            self.write(&synthetic::lost(untold));
        }
        self.recorded.lost += lost.max(self.lost_in_rings);
        self.file.map_or(Ok(()), |file| file.finish(&self.recorded.modules))?;
        Ok(self.recorded)
    }
}
