//! The `perf.data` file: a header, the events, the records, and then sections that describe them.
//!
//! The header is rewritten after each batch of records, and never claims a byte that is not there.
//! So the file is readable at any moment.

mod events;
mod features;
mod output;
mod records;
pub(crate) mod synthetic;

use std::io;
use std::path::Path;

use bareperf::Cpu;
use bareperf::record::{Record, Sample};
use events::Events;
use output::Output;

use crate::code::Modules;
use crate::rings::Rings;
use crate::{ProfileError, Subject, symbols};

const HEADER_SIZE: u64 = 104;
/// A section is an offset and a size.
const SECTION_SIZE: u64 = 16;

#[derive(Debug)]
pub(crate) struct PerfData {
    file: Output,
    events: Events,
    data_start: u64,
    data_size: u64,
    pending: Vec<u8>,
}

impl PerfData {
    pub(crate) fn create(
        path: &Path,
        rings: &Rings,
        names: impl Iterator<Item = String>,
        has_stack_copies: bool,
        subject: &Subject,
    ) -> Result<Self, ProfileError> {
        let events = Events::new(rings, names, has_stack_copies, subject);
        let sections = events.sections(HEADER_SIZE);
        let failure = |cause: io::Error| ProfileError::Create { path: path.into(), cause };
        let file = Output::create(path).map_err(failure)?;
        file.write_at(&sections, HEADER_SIZE).map_err(failure)?;
        let mut this = Self {
            file,
            events,
            data_start: HEADER_SIZE + sections.len() as u64,
            data_size: 0,
            // With no data at all, `perf` would take the file for a broken one.
            pending: synthetic::end_of_round(),
        };
        if this.events.include_the_kernel()
            && let Some((address, symbol)) = symbols::kernel::text_start()
        {
            this.push_synthetic(0, &synthetic::kernel_mapping(address, &symbol));
        }
        Ok(this)
    }

    /// Any record but a sample. It must end in its thread and time.
    pub(crate) fn push(&mut self, event: usize, cpu: Cpu, record: &[u8]) {
        records::write_other(&mut self.pending, &self.events, event, cpu, record);
    }

    pub(crate) fn push_synthetic(&mut self, event: usize, record: &[u8]) {
        self.push(event, Cpu::new(0), record);
    }

    pub(crate) fn push_sample(
        &mut self,
        event: usize,
        cpu: Cpu,
        record: &Record<'_>,
        sample: &Sample<'_>,
        user_stack: &[u64],
    ) {
        let sample = records::Unwound { sample, misc: record.misc(), user_stack };
        records::write_sample(&mut self.pending, &self.events, event, cpu, &sample);
    }

    /// Writes the records pushed so far, which must be whole.
    pub(crate) fn commit(&mut self) -> Result<(), ProfileError> {
        if !self.pending.is_empty() {
            self.pending.extend(synthetic::end_of_round());
            self.write(&self.pending, self.data_end())?;
            self.data_size += self.pending.len() as u64;
            self.pending.clear();
            self.write(&self.header(0), 0)?;
            // Until it had a header, the file was of no use.
            self.file.keep();
        }
        Ok(())
    }

    pub(crate) fn finish(mut self, modules: &Modules) -> Result<(), ProfileError> {
        self.commit()?;
        let features = features::all(&self.events, modules);
        let mut table = Vec::new();
        let mut contents = Vec::new();
        let mut present = 0;
        let first = self.data_end() + SECTION_SIZE * features.len() as u64;
        for (feature, content) in features {
            table.extend(
                [first + contents.len() as u64, content.len() as u64]
                    .map(u64::to_ne_bytes)
                    .as_flattened(),
            );
            contents.extend(content);
            present |= 1 << feature as u64;
        }
        self.write(&[table, contents].concat(), self.data_end())?;
        self.write(&self.header(present), 0)?;
        self.file.sync().map_err(|cause| self.failure(cause))
    }

    fn data_end(&self) -> u64 {
        self.data_start + self.data_size
    }

    fn header(&self, features: u64) -> Vec<u8> {
        let entry_size = self.events.entry_size();
        let start = [u64::from_le_bytes(*b"PERFILE2"), HEADER_SIZE, entry_size];
        let attrs = [HEADER_SIZE, entry_size * self.events.list.len() as u64];
        let data = [self.data_start, self.data_size];
        let event_types = [0, 0];
        let features = [features, 0, 0, 0];
        [&start[..], &attrs, &data, &event_types, &features]
            .concat()
            .into_iter()
            .flat_map(u64::to_ne_bytes)
            .collect()
    }

    fn write(&self, bytes: &[u8], offset: u64) -> Result<(), ProfileError> {
        self.file.write_at(bytes, offset).map_err(|cause| self.failure(cause))
    }

    fn failure(&self, cause: io::Error) -> ProfileError {
        ProfileError::Write { path: self.file.path().into(), cause }
    }
}
