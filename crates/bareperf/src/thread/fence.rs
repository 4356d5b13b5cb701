//! Whether reads wait for the instructions around them.

use core::fmt::Debug;

use bareperf_linux::arch;

use crate::sealed::Sealed;

/// [`Fenced`] or [`Unfenced`].
pub trait Fence: Sealed + Debug {
    #[doc(hidden)]
    fn fence();
}

/// The CPU may overlap a read with the instructions around it. This costs least, and blurs a
/// region's edges by some tens of instructions.
#[derive(Clone, Copy, Debug)]
pub enum Unfenced {}

/// An `lfence` or `isb` stands before and after each read, for sharp edges on short regions.
#[derive(Clone, Copy, Debug)]
pub enum Fenced {}

impl Sealed for Unfenced {}
impl Fence for Unfenced {
    #[inline(always)]
    fn fence() {}
}

impl Sealed for Fenced {}
impl Fence for Fenced {
    #[inline(always)]
    fn fence() {
        arch::fence();
    }
}
