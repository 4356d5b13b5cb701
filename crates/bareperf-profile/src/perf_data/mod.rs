//! The `perf.data` file: a header, one attr, the records, and then sections that describe them.
//!
//! The header is rewritten after each batch of records, and never claims a byte that is not there.
//! So the file is readable at any moment.

mod features;
mod output;
pub(crate) mod synthetic;

use std::io;
use std::path::Path;

use bareperf::PmuType;
use bareperf_core::abi::Attr;
use output::Output;

use crate::ProfileError;
use crate::module::Modules;

const HEADER_SIZE: u64 = 104;
/// A section is an offset and a size.
const SECTION_SIZE: u64 = 16;
/// `perf` refuses an attr longer than its own. This is that of Linux 4.1.
const SHORTEST_ATTR: usize = 112;

#[derive(Debug)]
pub(crate) struct PerfData {
    file: Output,
    attr: Vec<u8>,
    event_name: String,
    data_size: u64,
    pending: Vec<u8>,
}

impl PerfData {
    pub(crate) fn create(
        path: &Path,
        mut attr: Attr,
        event_name: &str,
    ) -> Result<Self, ProfileError> {
        // `perf` would want a tracepoint's format, though no sample here has its fields.
        if attr.type_ == PmuType::TRACEPOINT.get() {
            attr.type_ = PmuType::RAW.get();
        }
        let used =
            attr.to_bytes().as_ref().iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1);
        let len = used.next_multiple_of(8).max(SHORTEST_ATTR);
        attr.size = len as u32;
        let attr = attr.to_bytes().as_ref()[..len].to_vec();

        let file = Output::create(path).and_then(|file| {
            // The attr is followed by an empty section of ids.
            file.write_at(&[&attr[..], &[0; SECTION_SIZE as usize]].concat(), HEADER_SIZE)
                .map(|()| file)
        });
        Ok(Self {
            file: file.map_err(|cause| ProfileError::Create { path: path.into(), cause })?,
            attr,
            event_name: event_name.into(),
            data_size: 0,
            // With no data at all, `perf` would take the file for a broken one.
            pending: synthetic::end_of_round(),
        })
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.pending.extend_from_slice(bytes);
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
        let features = features::all(&self.attr, &self.event_name, modules);
        let (mut table, mut contents, mut present) = (Vec::new(), Vec::new(), 0);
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

    fn attr_size(&self) -> u64 {
        self.attr.len() as u64 + SECTION_SIZE
    }

    fn data_end(&self) -> u64 {
        HEADER_SIZE + self.attr_size() + self.data_size
    }

    fn header(&self, features: u64) -> Vec<u8> {
        let start = [u64::from_le_bytes(*b"PERFILE2"), HEADER_SIZE, self.attr_size()];
        let attrs = [HEADER_SIZE, self.attr_size()];
        let data = [HEADER_SIZE + self.attr_size(), self.data_size];
        let (event_types, features) = ([0, 0], [features, 0, 0, 0]);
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
