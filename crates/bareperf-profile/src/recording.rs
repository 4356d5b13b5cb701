//! Taking the records from the rings to the file and the stacks.

use std::io;
use std::sync::OnceLock;
use std::time::Duration;

use bareperf::__private::ShownName;
use bareperf::record::{Body, Record, Sample};
use bareperf::{Cpu, DecodeError, Event, Pid, Tid, Wake, current_tid};

use crate::code::{Code, Knowledge, Mapping, Modules, Runtimes};
use crate::perf_data::{PerfData, synthetic};
use crate::procfs::{self, ClockId};
use crate::rings::{Rings, Stream};
use crate::stacks::Stacks;
use crate::unwind::Unwinder;
use crate::{CallGraph, ProfileError, ProfileOptions, Subject};

/// How long the reader may take to see a request to end, and the file to catch up.
const PATIENCE: Duration = Duration::from_millis(25);

/// All that the profiles are made from.
#[derive(Debug)]
pub(crate) struct Recorded {
    pub(crate) events: Vec<Sampled>,
    pub(crate) modules: Modules,
    pub(crate) runtimes: Runtimes,
    pub(crate) clock: ClockId,
}

/// What one event gave.
#[derive(Debug)]
pub(crate) struct Sampled {
    pub(crate) event: Event,
    pub(crate) name: String,
    pub(crate) call_graph: Option<CallGraph>,
    /// How much of the stack each sample copied.
    pub(crate) stack_bytes: u32,
    pub(crate) may_miss_threads: bool,
    pub(crate) stacks: Stacks,
    pub(crate) lost: u64,
    /// The part of the losses that `LOST` records told of.
    lost_in_rings: u64,
    pub(crate) throttled: u64,
    /// The samples from times when their process's mappings were not known.
    pub(crate) unplaced: u64,
}

#[derive(Debug)]
pub(crate) struct Recording {
    rings: Rings,
    sink: Sink,
}

#[derive(Debug)]
struct Sink {
    file: Option<PerfData>,
    code: Code,
    unwinder: Unwinder,
    events: Vec<Sampled>,
    /// A profile of the machine shows what profiling costs it. Any other leaves the reader out.
    shows_the_reader: bool,
    writes_data_mappings: bool,
}

impl Sampled {
    fn new(rings: &Rings, position: usize, call_graph: Option<CallGraph>) -> Self {
        let stream = Stream::Samples(position);
        let event = rings.first(stream).event();
        let name =
            ShownName { name: rings.events()[position].name(), is_narrowed: event.is_narrowed() };
        Self {
            event,
            name: name.to_string(),
            call_graph,
            stack_bytes: rings.first(stream).attr().sample_stack_user,
            may_miss_threads: rings.samplers(stream).any(|sampler| sampler.may_miss_threads()),
            stacks: Stacks::default(),
            lost: 0,
            lost_in_rings: 0,
            throttled: 0,
            unplaced: 0,
        }
    }
}

impl Recording {
    pub(crate) fn start(options: &ProfileOptions, subject: &Subject) -> Result<Self, ProfileError> {
        let rings = Rings::open(options, subject)?;
        let call_graph = options.chosen_call_graph();
        let positions = 0..rings.events().len();
        let events: Vec<Sampled> =
            positions.clone().map(|position| Sampled::new(&rings, position, call_graph)).collect();
        let mut file = None;
        if let Some(path) = &options.perf_data {
            let names = events.iter().map(|event| event.name.clone());
            file =
                Some(PerfData::create(path, &rings, names, options.perf_will_unwind(), subject)?);
        }
        let mut sink = Sink {
            file,
            code: Code::new(rings.clock()),
            unwinder: Unwinder::default(),
            events,
            shows_the_reader: subject.is_the_machine(),
            writes_data_mappings: options.perf_will_unwind(),
        };
        if !matches!(subject, Subject::Children) {
            // In this order all code is in a record or in /proc, and is known before it is sampled.
            rings.start(Stream::Side)?;
            for pid in subject.running_processes() {
                match sink.read_process(pid, Duration::ZERO) {
                    // On a whole machine, some have always just exited or are out of reach.
                    Err(cause) if !subject.is_the_machine() => {
                        return Err(ProfileError::Mappings { pid, cause });
                    }
                    _ => {}
                }
            }
            for position in positions {
                rings.start(Stream::Samples(position))?;
            }
        }
        sink.commit()?;
        Ok(Self { rings, sink })
    }

    pub(crate) fn clock(&self) -> ClockId {
        self.rings.clock()
    }

    /// Records until the target has exited, or `end` is set. Later samples are left out.
    pub(crate) fn run(mut self, end: &OnceLock<Duration>) -> Result<Recorded, ProfileError> {
        let reader = current_tid();
        loop {
            let is_last = end.get().is_some() || self.rings.wait(PATIENCE)? == Wake::Ended;
            if is_last {
                self.rings.stop()?;
            }
            let now = self.rings.now();
            if self.rings.has_lost_side_records() {
                self.sink.code.forget_all_mappings();
            }
            let taken = self.rings.drain(now, |stream, cpu, record| {
                Ok(self.sink.take(stream, cpu, record, reader, end.get().copied())?)
            });
            self.sink.commit()?;
            taken?;
            if is_last {
                return self.sink.finish(&self.rings);
            }
        }
    }
}

impl Sink {
    fn take(
        &mut self,
        stream: Stream,
        cpu: Cpu,
        record: Record<'_>,
        reader: Tid,
        end: Option<Duration>,
    ) -> Result<(), DecodeError> {
        // Losses among the side records count as the first event's.
        let position = match stream {
            Stream::Side => 0,
            Stream::Samples(position) => position,
        };
        let time = record.origin()?.time.unwrap_or_default();
        let event = &mut self.events[position];
        match record.decode()? {
            Body::Sample(sample) => {
                let is_the_readers = sample.thread().is_some_and(|thread| thread.tid == reader);
                if (self.shows_the_reader || !is_the_readers) && end.is_none_or(|end| time <= end) {
                    self.take_sample(position, cpu, &record, &sample, time);
                }
                return Ok(());
            }
            Body::Mmap(mapping) if mapping.is_executable => {
                self.code.map(&Mapping::from(&mapping), time)
            }
            Body::Comm(comm) => {
                if comm.by_exec {
                    self.code.exec(comm.thread.pid, time);
                }
                self.code.name(comm.thread, &comm.name.iter().collect::<Vec<u8>>());
            }
            Body::Fork(task) => self.code.fork(task.parent, task.thread, time),
            Body::Exit(task) => self.code.exit(task.thread),
            Body::Lost(lost) => event.lost_in_rings += lost.records,
            Body::LostSamples { samples, .. } => event.lost += samples,
            Body::Throttle(_) => event.throttled += 1,
            _ => {}
        }
        if let Some(file) = &mut self.file {
            let (head, tail) = record.bytes().as_slices();
            file.push(position, cpu, &[head, tail].concat());
        }
        Ok(())
    }

    fn take_sample(
        &mut self,
        position: usize,
        cpu: Cpu,
        record: &Record<'_>,
        sample: &Sample<'_>,
        time: Duration,
    ) {
        let Some(thread) = sample.thread() else { return };
        if self.code.knowledge_of(thread.pid, time) == Knowledge::NotYetRead {
            let _ = self.read_process(thread.pid, time);
        }
        let is_placed = self.code.knowledge_of(thread.pid, time) == Knowledge::Known;
        let event = &mut self.events[position];
        let mut view = self.code.view(thread.pid, time);
        let stack = self.unwinder.stack(&mut view, sample, record.cpu_mode(), event.stack_bytes);

        event.unplaced += u64::from(!is_placed && stack.reaches_user_space());
        let events = sample.period().unwrap_or(1);
        event.stacks.add(self.code.name_of(thread.tid), &stack.locations, events);
        if let Some(file) = &mut self.file {
            file.push_sample(position, cpu, record, sample, &stack.user_addresses);
        }
    }

    /// Learns a running process from /proc. In the file, what it finds is dated `time`.
    fn read_process(&mut self, pid: Pid, time: Duration) -> io::Result<()> {
        let mut records = Vec::new();
        for (thread, name) in procfs::threads(pid) {
            records.push(synthetic::name(thread, &name, time));
            self.code.name(thread, &name);
        }
        let code = self.code.read_mappings(pid)?;
        for mapping in &code {
            records.push(synthetic::code_mapping(mapping, time));
        }
        if self.writes_data_mappings {
            for region in procfs::regions(pid)?.iter().filter(|region| !region.is_code) {
                let mut data = Mapping::of_region(pid, region);
                // perf finds a file's unwind tables from its lowest mapping, which must be known as the same file.
                if let Some(of_file) = code.iter().find(|mapping| mapping.path == data.path) {
                    data.identity = of_file.identity.clone();
                }
                records.push(synthetic::data_mapping(&data, time));
            }
        }
        if let Some(file) = &mut self.file {
            for record in records {
                file.push_synthetic(0, &record);
            }
        }
        Ok(())
    }

    fn commit(&mut self) -> Result<(), ProfileError> {
        self.file.as_mut().map_or(Ok(()), PerfData::commit)
    }

    fn finish(mut self, rings: &Rings) -> Result<Recorded, ProfileError> {
        for (position, event) in self.events.iter_mut().enumerate() {
            let of_side_records = if position == 0 { rings.lost(Stream::Side) } else { 0 };
            let lost = rings.lost(Stream::Samples(position)) + of_side_records;
            // The kernel writes no record for the losses at the end of a run.
            if let Some(file) = &mut self.file
                && lost > event.lost_in_rings
            {
                file.push_synthetic(position, &synthetic::lost(lost - event.lost_in_rings));
            }
            event.lost += lost.max(event.lost_in_rings);
        }
        let (modules, runtimes) = self.code.into_files();
        if let Some(file) = self.file {
            file.finish(&modules)?;
        }
        Ok(Recorded { events: self.events, modules, runtimes, clock: rings.clock() })
    }
}
