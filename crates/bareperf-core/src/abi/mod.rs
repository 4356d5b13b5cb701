//! The kernel's structures, for programs that make their own system calls.
//!
//! Fields have the kernel's names. No field is a Rust enum, so values from a newer kernel pass
//! through.

mod attr;
mod page;
mod times;

pub use attr::{Attr, AttrFlags};
#[doc(hidden)]
pub use page::{Capabilities, Page, Timebase, Width};
pub use times::Times;

/// Asserts the size of a kernel structure and the offset of each field.
macro_rules! assert_layout {
    ($name:ident, size $size:literal, $($field:ident $offset:literal),+ $(,)?) => {
        static_assertions::assert_eq_size!($name, [u8; $size]);
        $(static_assertions::const_assert_eq!(core::mem::offset_of!($name, $field), $offset);)+
    };
}
use assert_layout;
