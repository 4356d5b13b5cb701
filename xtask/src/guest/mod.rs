//! QEMU guests: a Debian kernel, and an initramfs with just the programs to run.

mod boot;
pub mod example;
mod image;
mod machines;

pub use boot::{Boot, Session};
pub use image::{Plan, User};
pub use machines::{ARM_EXACT, GUESTS, Guest, Qemu, X86, X86_AMD, X86_HYBRID};
