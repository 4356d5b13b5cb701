//! Data that cannot be decoded.

use core::fmt;

/// Bytes that do not have the layout they should.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
// In a `Result`, a smaller error would share a word with the record, and split it in two.
#[repr(u64)]
pub enum DecodeError {
    /// The bytes end before a field does.
    Truncated,
    /// A sample goes on after its last field, so its layout is not the one assumed.
    TrailingBytes,
    /// A record's or a field's size is impossible.
    BadSize,
    /// The format has a flag whose layout this version does not know.
    UnknownFormat,
    /// A sample in a shared ring has an id that none of the events has.
    UnknownEvent,
    /// The caller's buffer is too small.
    BufferTooSmall,
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Truncated => "the data ends in the middle of a field",
            Self::TrailingBytes => "the sample has bytes after its last field",
            Self::BadSize => "a record or field has an impossible size",
            Self::UnknownFormat => "the format has a flag whose layout is unknown",
            Self::UnknownEvent => "the sample comes from an unknown event",
            Self::BufferTooSmall => "the buffer is too small for the data",
        })
    }
}

impl core::error::Error for DecodeError {}
