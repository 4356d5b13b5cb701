//! Starting and stopping the probes.

use core::ffi::c_char;

use bareperf_probe::__private::{keep_clear_of_the_host, on_first_use};
use bareperf_probe::{Options, Probes};

use crate::status::{self, *};
use crate::text::Message;

pub const BAREPERF_HISTOGRAMS: u32 = 1;
pub const BAREPERF_SELF_COST: u32 = 2;
pub const BAREPERF_FIBERS: u32 = 4;

#[derive(Clone, Copy)]
#[repr(C)]
#[allow(non_camel_case_types, reason = "its name in C")]
pub struct bareperf_options {
    pub size: usize,
    pub events: *const c_char,
    pub flags: u32,
    pub slowest: u32,
    pub timeline: u32,
    pub descriptors: u32,
}

/// Sets the probes up from the environment, unless that has been done in any way.
#[inline]
pub(crate) fn ensure() {
    on_first_use(|| {
        keep_clear_of_the_host();
        let _ = Probes::from_env();
    });
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bareperf_probes_set_up(
    options: *const bareperf_options,
    message: *mut c_char,
    capacity: usize,
) -> Status {
    // SAFETY: each pointer is null, or as the header says.
    let (given, mut message) = unsafe { (known_part(options), Message::new(message, capacity)) };
    status::of(message.with_room(|message| {
        let given = given.map_err(|why| message.fail(BAREPERF_ERROR_BAD_ARGUMENT, why))?;
        // SAFETY: it is null or a C string.
        let events = unsafe {
            let has_events = given.events.as_ref().is_some_and(|first| *first != 0);
            has_events.then(|| message.events(given.events)).transpose()?
        };
        keep_clear_of_the_host();
        let options = given.in_rust().named_events(events.as_deref().unwrap_or_default());
        options.set_up_from_env().map_err(|why| match of_probes(why) {
            status @ BAREPERF_ERROR_ALREADY_SET_UP => message.fail(
                status,
                format_args!("{why}; their first use sets them up too, so call this earlier"),
            ),
            status => message.fail(status, why),
        })
    }))
}

/// A later header may have more fields, which are harmless while they are zero.
unsafe fn known_part(options: *const bareperf_options) -> Result<bareperf_options, &'static str> {
    const KNOWN: usize = size_of::<bareperf_options>();
    const LARGEST: usize = 4096;
    // SAFETY: the pointer is null, or to as many bytes as its first field says.
    unsafe {
        let size = *options.cast::<usize>().as_ref().ok_or("the options are null")?;
        if !(KNOWN..=LARGEST).contains(&size) {
            return Err("the options have no valid size; start them as BAREPERF_OPTIONS");
        }
        let is_newer = (KNOWN..size).any(|offset| options.cast::<u8>().add(offset).read() != 0);
        if is_newer
            || (*options).flags & !(BAREPERF_HISTOGRAMS | BAREPERF_SELF_COST | BAREPERF_FIBERS) != 0
        {
            return Err(
                "an option is set that this library does not know; use one as new as the header",
            );
        }
        Ok(*options)
    }
}

impl bareperf_options {
    fn in_rust(self) -> Options<'static> {
        let mut options = Probes::options()
            .attach_on_first_hit()
            .slowest(self.slowest as usize)
            .timeline(self.timeline as usize);
        if self.flags & BAREPERF_HISTOGRAMS != 0 {
            options = options.histograms();
        }
        if self.flags & BAREPERF_SELF_COST != 0 {
            options = options.self_cost();
        }
        if self.flags & BAREPERF_FIBERS != 0 {
            options = options.fibers();
        }
        if self.descriptors != 0 {
            options = options.descriptors(self.descriptors);
        }
        options
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn bareperf_probes_shut_down() {
    bareperf_probe::shut_down();
}
