//! Reading programs and libraries, wherever they are kept.

mod call_frames;
mod debug_file;
mod root;

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

pub(crate) use call_frames::{CallFrames, FrameEntry, FrameUse, Row, SectionBytes};
pub(crate) use debug_file::DebugFiles;
use object::elf::{FileHeader64, NT_GNU_BUILD_ID, PT_LOAD};
use object::read::elf::{ElfFile, FileHeader, NoteIterator, ProgramHeader};
use object::{NativeEndian, ReadCache};
pub(crate) use root::Root;

/// The kernel's records hold no more.
pub(crate) const MAX_BUILD_ID: usize = 20;

type Header = FileHeader64<NativeEndian>;
/// Reads only the parts that are asked for, and keeps them. Mapping the file instead would crash the
/// process if the file were cut short.
pub(crate) type Reader = ReadCache<Box<dyn Source>>;
pub(crate) type Elf<'a> = ElfFile<'a, Header, &'a Reader>;

pub(crate) trait Source: Read + Seek {}
impl<T: Read + Seek> Source for T {}

#[derive(Clone, Debug)]
pub(crate) enum Contents {
    File(Arc<File>),
    Memory(Arc<[u8]>),
}

impl Contents {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        Ok(Self::File(open_regular(path)?.into()))
    }

    pub(crate) fn reader(&self) -> Reader {
        ReadCache::new(match self {
            Self::File(file) => Box::new(Arc::clone(file)) as Box<dyn Source>,
            Self::Memory(bytes) => Box::new(Cursor::new(Arc::clone(bytes))),
        })
    }

    /// Fewer bytes at the end, and none after an error.
    pub(crate) fn read_at(&self, offset: u64, len: usize) -> Vec<u8> {
        match self {
            Self::File(file) => {
                let mut bytes = vec![0; len];
                let len = file.read_at(&mut bytes, offset).unwrap_or(0);
                bytes.truncate(len);
                bytes
            }
            Self::Memory(bytes) => {
                let rest = bytes.get(offset as usize..).unwrap_or_default();
                rest[..len.min(rest.len())].to_vec()
            }
        }
    }

    /// The CRC-32 of it all, as in a debug link.
    pub(crate) fn checksum(&self) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        let mut offset = 0;
        loop {
            let bytes = self.read_at(offset, 1 << 18);
            if bytes.is_empty() {
                return hasher.finalize();
            }
            hasher.update(&bytes);
            offset += bytes.len() as u64;
        }
    }
}

pub(crate) fn open_regular(path: &Path) -> io::Result<File> {
    // Opening a device or a pipe could block, or act on it.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    File::open(path)
}

/// What a file's program headers tell. They are quick to read, as they must be while sampling.
#[derive(Clone, Debug, Default)]
pub(crate) struct Outline {
    pub(crate) build_id: Option<Vec<u8>>,
    pub(crate) entry_point: u64,
    segments: Vec<Segment>,
}

#[derive(Clone, Copy, Debug)]
struct Segment {
    offset: u64,
    len: u64,
    address: u64,
}

impl Outline {
    /// `None` unless it is a 64-bit ELF file.
    pub(crate) fn of(contents: &Contents) -> Option<Self> {
        let reader = contents.reader();
        let header = Header::parse(&reader).ok()?;
        let mut outline = Self { entry_point: header.e_entry(NativeEndian), ..Self::default() };
        for part in header.program_headers(NativeEndian, &reader).ok()? {
            if part.p_type(NativeEndian) == PT_LOAD {
                let (offset, len) = part.file_range(NativeEndian);
                outline.segments.push(Segment { offset, len, address: part.p_vaddr(NativeEndian) });
            } else if let Ok(Some(notes)) = part.notes(NativeEndian, &reader) {
                outline.build_id = outline.build_id.or_else(|| build_id_among(notes));
            }
        }
        Some(outline)
    }

    /// The address that the file's own tables give to the byte at this offset.
    pub(crate) fn address_of(&self, offset: u64) -> Option<u64> {
        self.segments.iter().find_map(|segment| {
            let within = offset.checked_sub(segment.offset)?;
            if within < segment.len { segment.address.checked_add(within) } else { None }
        })
    }

    /// The bytes that are loaded at this address, up to `len` or the segment's end.
    pub(crate) fn read(&self, contents: &Contents, address: u64, len: u64) -> Vec<u8> {
        for segment in &self.segments {
            let within = address.wrapping_sub(segment.address);
            if within < segment.len {
                let len = len.min(segment.len - within);
                return contents.read_at(segment.offset.saturating_add(within), len as usize);
            }
        }
        Vec::new()
    }

    pub(crate) fn lowest_address(&self) -> u64 {
        self.segments.iter().map(|segment| segment.address).min().unwrap_or(0)
    }
}

pub(crate) fn build_id_among(notes: NoteIterator<'_, Header>) -> Option<Vec<u8>> {
    let mut notes = notes.map_while(Result::ok);
    let note =
        notes.find(|note| note.name() == b"GNU" && note.n_type(NativeEndian) == NT_GNU_BUILD_ID)?;
    (note.desc().len() <= MAX_BUILD_ID).then(|| note.desc().to_vec())
}
