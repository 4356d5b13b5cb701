//! Call chains.

use super::CpuMode;
use crate::DecodeError;
use crate::words::Words;

/// Entries from here up are markers, which say where the following addresses lie.
const FIRST_MARKER: u64 = 4095u64.wrapping_neg();

/// Followed by a cookie, not an address.
const USER_DEFERRED: u64 = 640u64.wrapping_neg();

/// The sampled address and the return addresses above it, innermost first.
#[derive(Clone, Copy, Debug)]
pub struct Callchain<'a>(pub(super) Words<'a>);

/// One address of a [`Callchain`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Frame {
    /// The address.
    pub address: u64,
    /// Whose address space it is in.
    pub mode: CpuMode,
}

impl<'a> Callchain<'a> {
    #[inline]
    pub(super) fn take(rest: &mut Words<'a>) -> Result<Self, DecodeError> {
        let entries = rest.u64()?;
        rest.items(entries, 1).map(Self)
    }

    /// The entries as the kernel wrote them, with its context markers among them.
    #[inline]
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = u64> + Clone + use<'a> {
        self.0.iter()
    }

    /// The addresses, each with the context that the markers gave it.
    #[inline]
    pub fn frames(&self) -> impl Iterator<Item = Frame> + Clone + use<'a> {
        let mut marker = 0;
        self.entries().filter_map(move |entry| {
            let is_cookie = marker == USER_DEFERRED;
            if entry >= FIRST_MARKER || is_cookie {
                marker = if is_cookie { 0 } else { entry };
                return None;
            }
            let mode = match marker.wrapping_neg() {
                32 => CpuMode::Hypervisor,
                128 => CpuMode::Kernel,
                512 => CpuMode::User,
                2176 => CpuMode::GuestKernel,
                2560 => CpuMode::GuestUser,
                _ => CpuMode::Unknown,
            };
            Some(Frame { address: entry, mode })
        })
    }
}
