//! Events opened through libc and generated bindings, as a second opinion.

#![allow(unsafe_code, reason = "calls the kernel directly")]

use std::cell::OnceCell;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd};

use perf_event_open_sys::bindings::{self as sys, perf_event_attr, perf_event_mmap_page};

/// A running event on the calling thread, counting user space.
#[derive(Debug)]
pub struct RawEvent {
    file: File,
    page: OnceCell<*const perf_event_mmap_page>,
}

impl RawEvent {
    /// Its descriptor's number.
    pub fn fd(&self) -> i32 {
        self.file.as_raw_fd()
    }

    /// Opens an event, after `adjust` has had its say.
    pub fn open(
        type_: u32,
        config: u32,
        adjust: impl FnOnce(&mut perf_event_attr),
    ) -> io::Result<Self> {
        let mut attr = perf_event_attr {
            type_,
            config: config.into(),
            size: sys::PERF_ATTR_SIZE_VER7,
            ..Default::default()
        };
        attr.read_format =
            (sys::PERF_FORMAT_TOTAL_TIME_ENABLED | sys::PERF_FORMAT_TOTAL_TIME_RUNNING).into();
        attr.set_exclude_kernel(1);
        attr.set_exclude_hv(1);
        adjust(&mut attr);
        // SAFETY: the attr is valid for its size.
        match unsafe { perf_event_open_sys::perf_event_open(&mut attr, 0, -1, -1, 0) } {
            -1 => Err(io::Error::last_os_error()),
            // SAFETY: the descriptor is new, and nothing else owns it.
            fd => Ok(Self { file: unsafe { File::from_raw_fd(fd) }, page: OnceCell::new() }),
        }
    }

    /// The thread's time on a CPU.
    pub fn task_clock() -> io::Result<Self> {
        Self::open(sys::PERF_TYPE_SOFTWARE, sys::PERF_COUNT_SW_TASK_CLOCK, |_| ())
    }

    /// The value, the time enabled and the time running.
    pub fn read(&self) -> [u64; 3] {
        read_words(self.file.as_raw_fd()).try_into().expect("three words")
    }

    /// The event's page, which is mapped on first use and stays.
    pub fn page_address(&self) -> *const u8 {
        self.page.get_or_init(|| map_ring(self.file.as_raw_fd(), 1).cast()).cast()
    }

    /// A copy of that page.
    pub fn page(&self) -> perf_event_mmap_page {
        // SAFETY: the page is mapped.
        unsafe { self.page_address().cast::<perf_event_mmap_page>().read_volatile() }
    }

    pub(crate) fn offers_clock(&self) -> bool {
        // SAFETY: every variant of the union is plain bits.
        unsafe { self.page().__bindgen_anon_1.__bindgen_anon_1.cap_user_time() == 1 }
    }
}

/// Maps an event's ring once more, for good.
pub fn map_ring(fd: i32, len: usize) -> *const u64 {
    // SAFETY: a new mapping at an address of the kernel's choice.
    let ring =
        unsafe { libc::mmap(std::ptr::null_mut(), len, libc::PROT_READ, libc::MAP_SHARED, fd, 0) };
    assert_ne!(ring, libc::MAP_FAILED);
    ring.cast_const().cast()
}

/// What one `read(2)` of an event's descriptor returns.
pub fn read_words(fd: i32) -> Vec<u64> {
    // SAFETY: the caller's descriptor is only borrowed, since the file is never dropped.
    let mut file = std::mem::ManuallyDrop::new(unsafe { File::from_raw_fd(fd) });
    let mut bytes = [0; 512];
    let len = file.read(&mut bytes).expect("reading an event");
    bytes[..len].as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect()
}

/// Starts or stops every event that this thread opened, behind the library's back.
pub fn set_all_enabled(enabled: bool) {
    let option =
        if enabled { libc::PR_TASK_PERF_EVENTS_ENABLE } else { libc::PR_TASK_PERF_EVENTS_DISABLE };
    // SAFETY: the call touches no memory.
    assert_eq!(unsafe { libc::prctl(option) }, 0);
}

/// The descriptors of this process's events, oldest first.
pub fn event_fds() -> Vec<i32> {
    let is_event = |fd: &i32| {
        std::fs::read_link(format!("/proc/self/fd/{fd}"))
            .is_ok_and(|to| to.ends_with("anon_inode:[perf_event]"))
    };
    crate::os::open_fds().into_iter().filter(is_event).collect()
}

/// Opens a task-clock with an attr of 256 bytes that ends in `last_byte`. Returns the errno, if
/// any, and the size that the attr then holds.
pub fn open_oversized(attr: &[u8], last_byte: u8) -> (Option<i32>, u32) {
    let mut bytes = [0; 256];
    bytes[..attr.len()].copy_from_slice(attr);
    bytes[4..8].copy_from_slice(&256u32.to_ne_bytes());
    bytes[255] = last_byte;
    // SAFETY: the buffer is as long as its size field says.
    let fd = unsafe { libc::syscall(libc::SYS_perf_event_open, bytes.as_mut_ptr(), 0, -1, -1, 0) };
    let errno = io::Error::last_os_error().raw_os_error().filter(|_| fd < 0);
    (errno, u32::from_ne_bytes(bytes[4..8].try_into().expect("four bytes")))
}
