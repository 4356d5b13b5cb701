//! The linker section that gathers every site of the program and its dependencies.
//!
//! Registry crates check their section at run time and can panic, which a probe must not. The
//! name's version changes with the layout of [`Site`].

#![allow(unsafe_code, reason = "the linker's symbols")]

use crate::Site;

/// Makes the section exist in a program that has no probe.
#[cfg(feature = "enabled")]
#[used]
#[unsafe(link_section = "bareperf_sites_v2")]
static mut NO_SITES: [Site; 0] = [];

/// Never inlined, since in another shared object these symbols would mean its own section.
#[inline(never)]
pub(crate) fn sites() -> &'static [Site] {
    unsafe extern "Rust" {
        static __start_bareperf_sites_v2: Site;
        static __stop_bareperf_sites_v2: Site;
    }
    if !crate::gate::ENABLED {
        return &[];
    }
    let start = &raw const __start_bareperf_sites_v2;
    let stop = &raw const __stop_bareperf_sites_v2;
    // SAFETY: the section holds only the macros' statics. Each is a site or an array of them, so
    // there is no padding between them.
    unsafe { core::slice::from_raw_parts(start, (stop.addr() - start.addr()) / size_of::<Site>()) }
}
