//! The records of a ring buffer, decoded lazily and in place.
//!
//! [`Records`] walks the ring and yields each [`Record`]. Nothing is copied or allocated, also
//! where a record wraps around the ring's end. Malformed bytes give a
//! [`DecodeError`](crate::DecodeError), and records of unknown kinds pass through.

mod body;
mod branch;
mod bytes;
mod callchain;
mod fields;
mod header;
mod kernel;
mod layout;
mod memory;
mod registers;
mod sample;
mod task;
mod walk;

pub use body::{Body, Lost, ReadRecord, Throttle};
pub use branch::{Branch, BranchFilter, BranchStack};
pub use bytes::Bytes;
pub use callchain::{Callchain, Frame};
pub use fields::SampleFields;
pub use header::{CpuMode, Origin, Record, RecordKind};
pub use kernel::{
    Aux, AuxFlags, BpfEvent, BpfEventKind, Cgroup, KernelSymbol, KernelSymbolKind, TextPoke,
};
pub use layout::Layout;
pub use memory::{DataSource, Weight};
pub use registers::Registers;
pub use sample::Sample;
pub use task::{Comm, FileId, Mmap, Namespace, Namespaces, Switch, Task, Thread};
pub use walk::Records;
