//! The rings of a recording.
//!
//! Each event has its own on each CPU. The records of new code and threads have theirs too, so a
//! flood of samples cannot push them out, and their loss can be told from a loss of samples.

use std::num::NonZero;
use std::time::Duration;

use bareperf::record::Record;
use bareperf::{
    Cpu, CpuScope, Error, ErrorKind, Event, NamedEvent, Operation, PerCpuSampler, PmuType, Rate,
    SampleFields, Sampler, Sampling, SideRecords, Wake,
};
use bareperf_linux::file::kernel_setting;

use crate::unwind::SAMPLED_REGISTERS;
use crate::{CallGraph, ProfileOptions, Subject, procfs};

/// Not a round number, so that sampling does not keep step with a program's timers.
const DEFAULT_HERTZ: u64 = 999;
const KIB: usize = 1 << 10;
const PLAIN_RING: usize = 256 * KIB;
/// A mapping with the longest path.
const LARGEST_SIDE_RECORD: usize = 4 * KIB + 256;

/// What a ring carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stream {
    /// Mappings, names, forks and exits.
    Side,
    /// Those of the event at this position.
    Samples(usize),
}

#[derive(Debug)]
struct Ring {
    stream: Stream,
    last_drained_bytes: usize,
    known_losses: u64,
}

#[derive(Debug)]
pub(crate) struct Rings {
    merged: PerCpuSampler,
    /// In the order of its samplers.
    rings: Vec<Ring>,
    /// As they were asked for, or as the default turned out.
    events: Vec<NamedEvent>,
}

impl Rings {
    /// Opens them stopped. Unless the user chose their size, they shrink to what may be locked.
    pub(crate) fn open(options: &ProfileOptions, subject: &Subject) -> Result<Self, Error> {
        let open = |bytes: usize| Self::open_sized(options, subject, bytes);
        match options.ring_bytes {
            Some(bytes) => open(bytes),
            None => as_large_as_allowed(preferred_size(options), 64 * KIB, open),
        }
    }

    fn open_sized(
        options: &ProfileOptions,
        subject: &Subject,
        bytes: usize,
    ) -> Result<Self, Error> {
        let open = |event: &NamedEvent| {
            open_on_all(event, &subject.scopes(), &sampling(options, event, bytes))
        };
        // The events come first, since their errors are the ones that mean something to the user.
        let mut events = options.events.clone();
        let mut samplers = events.iter().map(open).collect::<Result<Vec<_>, _>>()?;
        if events.is_empty() {
            events.push(Event::CYCLES.into());
            samplers.push(match open(&events[0]) {
                Err(error) if is_unavailable(&error) => {
                    events[0] = Event::CPU_CLOCK.into();
                    open(&events[0])?
                }
                opened => opened?,
            });
        }
        let side_bytes = (bytes / 2).clamp(32 * KIB, 512 * KIB);
        // A size that the user chose may leave little to spare.
        let least = if options.ring_bytes.is_some() { 8 * KIB } else { side_bytes };
        let mut merged = as_large_as_allowed(side_bytes, least, |bytes| {
            open_side_rings(options, subject, bytes)
        })?;
        let mut streams = vec![Stream::Side; merged.samplers().len()];
        for (position, sampler) in samplers.into_iter().enumerate() {
            streams.extend(sampler.samplers().map(|_| Stream::Samples(position)));
            merged.merge(sampler)?;
        }
        let ring = |stream: Stream| Ring { stream, last_drained_bytes: 0, known_losses: 0 };
        Ok(Self { merged, rings: streams.into_iter().map(ring).collect(), events })
    }

    pub(crate) fn events(&self) -> &[NamedEvent] {
        &self.events
    }

    pub(crate) fn samplers(&self, stream: Stream) -> impl Iterator<Item = &Sampler> {
        let all = self.rings.iter().zip(self.merged.samplers());
        all.filter(move |(ring, _)| ring.stream == stream).map(|(_, (_, sampler))| sampler)
    }

    pub(crate) fn first(&self, stream: Stream) -> &Sampler {
        self.samplers(stream).next().expect("a sampler opens on some CPU")
    }

    pub(crate) fn start(&self, stream: Stream) -> Result<(), Error> {
        self.samplers(stream).try_for_each(Sampler::start)
    }

    pub(crate) fn stop(&self) -> Result<(), Error> {
        self.merged.stop()
    }

    pub(crate) fn wait(&mut self, timeout: Duration) -> Result<Wake, Error> {
        self.merged.wait(Some(timeout))
    }

    /// The time by the samples' clock.
    pub(crate) fn now(&self) -> Duration {
        procfs::sample_time(self.clock())
    }

    pub(crate) fn clock(&self) -> procfs::ClockId {
        procfs::ClockId(self.first(Stream::Side).attr().clockid)
    }

    /// Before Linux 6.0 the kernel does not say, and this is 0.
    pub(crate) fn lost(&self, stream: Stream) -> u64 {
        self.samplers(stream).map(|sampler| sampler.lost().unwrap_or(0)).sum()
    }

    /// Whether side records may have been dropped since the last call, which came before a drain.
    ///
    /// The kernel's own notice is too late, since it waits for the ring's next record. But a ring
    /// drops nothing until it is full, and all that filled it is still unread or was in that drain.
    pub(crate) fn has_lost_side_records(&mut self) -> bool {
        let mut has_lost = false;
        for (ring, (_, sampler)) in self.rings.iter_mut().zip(self.merged.samplers()) {
            let most_bytes = std::mem::take(&mut ring.last_drained_bytes) + sampler.unread_bytes();
            if ring.stream == Stream::Side
                && most_bytes + LARGEST_SIDE_RECORD > sampler.ring_bytes()
            {
                has_lost |= match sampler.lost() {
                    Ok(losses) => std::mem::replace(&mut ring.known_losses, losses) != losses,
                    Err(_) => true,
                };
            }
        }
        has_lost
    }

    /// Visits the records from before `now`, oldest first.
    pub(crate) fn drain(
        &mut self,
        now: Duration,
        mut visit: impl FnMut(Stream, Cpu, Record<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.merged.try_drain_as_of(now, |position, cpu, record| {
            let ring = &mut self.rings[position];
            ring.last_drained_bytes += record.bytes().len();
            visit(ring.stream, cpu, record)
        })
    }
}

fn as_large_as_allowed<T>(
    mut bytes: usize,
    least: usize,
    open: impl Fn(usize) -> Result<T, Error>,
) -> Result<T, Error> {
    loop {
        match open(bytes) {
            Err(error) if error.operation() == Operation::Map && bytes > least => bytes /= 2,
            opened => return opened,
        }
    }
}

fn is_unavailable(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::NotSupported | ErrorKind::InvalidInput | ErrorKind::NoCounter)
}

fn open_on_all(
    event: &NamedEvent,
    scopes: &[CpuScope<'_>],
    sampling: &Sampling,
) -> Result<PerCpuSampler, Error> {
    let (first, others) = scopes.split_first().expect("a subject has some process or thread");
    let mut merged = PerCpuSampler::open(event, *first, sampling)?;
    for scope in others {
        merged.merge(PerCpuSampler::open(event, *scope, sampling)?)?;
    }
    Ok(merged)
}

fn open_side_rings(
    options: &ProfileOptions,
    subject: &Subject,
    bytes: usize,
) -> Result<PerCpuSampler, Error> {
    let sampling = Sampling::period(1)
        .fields(SampleFields::TID | SampleFields::TIME)
        .clock(options.clock)
        .ring_bytes(bytes)
        .wake_after_bytes(bytes as u32 / 8);
    let scopes = subject.scopes_of_mappings();
    let open = |records: SideRecords| {
        open_on_all(&Event::DUMMY.user().into(), &scopes, &sampling.side_records(records))
    };
    let mut records = SideRecords::CODE_MAPPINGS | SideRecords::NAMES | SideRecords::TASKS;
    if options.perf_will_unwind() {
        records |= SideRecords::DATA_MAPPINGS;
    }
    // Build ids need Linux 5.12.
    open(records | SideRecords::BUILD_IDS).or_else(|_| open(records))
}

fn preferred_size(options: &ProfileOptions) -> usize {
    const FOR_ALL_CPUS: usize = 128 * KIB * KIB;
    if matches!(options.chosen_call_graph(), None | Some(CallGraph::FramePointers)) {
        return PLAIN_RING;
    }
    let cpus = std::thread::available_parallelism().map_or(1, NonZero::get);
    (FOR_ALL_CPUS / cpus.next_power_of_two()).clamp(2 * KIB * KIB, 8 * KIB * KIB)
}

fn sampling(options: &ProfileOptions, event: &NamedEvent, ring_bytes: usize) -> Sampling {
    let own_rate = event.period().map(|period| Rate::Period(period.get()));
    let rate = own_rate.or(options.rate).unwrap_or_else(|| default_rate(event));
    let mut fields =
        SampleFields::IP | SampleFields::TID | SampleFields::TIME | SampleFields::PERIOD;
    fields.set(SampleFields::CALLCHAIN, options.chosen_call_graph().is_some());
    let sampling = Sampling::at(rate).fields(fields).clock(options.clock).ring_bytes(ring_bytes);
    let stack_bytes = match options.chosen_call_graph() {
        None | Some(CallGraph::FramePointers) => return sampling,
        Some(CallGraph::Unwound) => {
            options.stack_bytes.unwrap_or_else(|| stack_bytes_for(rate, ring_bytes))
        }
    };
    sampling
        .user_registers(SAMPLED_REGISTERS)
        .user_stack(stack_bytes)
        .wake_after_bytes((ring_bytes / 8) as u32)
}

fn default_rate(event: &NamedEvent) -> Rate {
    let pmu = event.event().pmu();
    if event.probe().is_some() || matches!(pmu, Some(PmuType::TRACEPOINT | PmuType::BREAKPOINT)) {
        return Rate::Period(1);
    }
    let limit = kernel_setting("perf_event_max_sample_rate");
    Rate::Frequency(DEFAULT_HERTZ.min(limit.map_or(u64::MAX, |limit| limit.unsigned_abs().into())))
}

/// As much as leaves room in the ring for the samples that come while the reader is busy.
fn stack_bytes_for(rate: Rate, ring_bytes: usize) -> u32 {
    const LEAST: usize = 8 * KIB;
    const MOST: usize = 63 * KIB;
    let wanted = match rate {
        Rate::Frequency(hertz) => ring_bytes / (hertz as usize / 8).max(32),
        // These can come in bursts of any length.
        _ => LEAST,
    };
    wanted.clamp(LEAST, MOST).min(ring_bytes / 4).max(KIB).next_multiple_of(8) as u32
}
