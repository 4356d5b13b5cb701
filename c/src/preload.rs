//! `libbareperf-malloc.so`: the C library's allocation functions, each measured and passed on to the next library.
//!
//! Each has a pointer to the next one, which at first leads to a stub that looks them all up. So the usual
//! call tests nothing but whether it is the one in N, and ends in a jump.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::fmt::Write;
use core::ptr;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};

use bareperf_linux::signals::without_fatal_writes;
use bareperf_linux::write_all;
use bareperf_probe::__private::{AnySize, SizeClasses, keep_clear_of_the_host};
use bareperf_probe::Probes;

const SLOWEST_CALLS: usize = 4;
const ENOMEM: c_int = 12;
const NULL: *mut c_void = ptr::null_mut();

static ONE_IN: AtomicU32 = AtomicU32::new(1);

unsafe extern "C" {
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    fn dlerror() -> *mut c_char;
    fn secure_getenv(name: *const c_char) -> *const c_char;
}

/// Defines each function. After `=>` come its rows with its size, and its result if there is no next one.
macro_rules! interpose {
    ($(fn $name:ident($($argument:ident: $type:ty),+) -> $result:ty => $rows:ident($size:expr), $failure:expr;)+) => {
        $(mod $name {
            use super::*;

            type Function = unsafe extern "C" fn($($type),+) -> $result;

            pub(super) static NEXT: AtomicPtr<c_void> = AtomicPtr::new(first as *mut c_void);

            #[inline(always)]
            fn next() -> Function {
                // SAFETY: it holds `first`, or the C function of this name.
                unsafe { core::mem::transmute::<*mut c_void, Function>(NEXT.load(Relaxed)) }
            }

            unsafe extern "C" fn first($($argument: $type),+) -> $result {
                let stub = NEXT.load(Relaxed);
                look_all_up();
                // An old `dlsym` allocates, and copes if that fails.
                if NEXT.load(Relaxed) == stub {
                    return $failure;
                }
                // SAFETY: the caller's promise.
                unsafe { next()($($argument),+) }
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($argument: $type),+) -> $result {
                // SAFETY: the caller's promise.
                unsafe { if $rows.skips($size) { next()($($argument),+) } else { measured($($argument),+) } }
            }

            #[cold]
            #[inline(never)]
            unsafe extern "C" fn measured($($argument: $type),+) -> $result {
                let _scope = $rows.begin($size, ONE_IN.load(Relaxed));
                // SAFETY: the caller's promise.
                unsafe { next()($($argument),+) }
            }
        })+

        /// It first runs before the program can have a second thread, since starting one allocates.
        fn look_all_up() {
            const RTLD_NEXT: *mut c_void = ptr::without_provenance_mut(usize::MAX);
            static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
            if HAS_BEGUN.swap(true, Relaxed) {
                return;
            }
            for (name, next) in [$((concat!(stringify!($name), "\0"), &$name::NEXT)),+] {
                // SAFETY: the name ends in a NUL.
                match unsafe { dlsym(RTLD_NEXT, name.as_ptr().cast()) } {
                    // SAFETY: it takes nothing. The host must not find our error there.
                    NULL => _ = unsafe { dlerror() },
                    found => next.store(found, Relaxed),
                }
            }
        }
    };
}

static MALLOC: SizeClasses = SizeClasses::new("malloc");
static CALLOC: SizeClasses = SizeClasses::new("calloc");
static REALLOC: SizeClasses = SizeClasses::new("realloc");
static ALIGNED_ALLOC: SizeClasses = SizeClasses::new("aligned_alloc");
static POSIX_MEMALIGN: SizeClasses = SizeClasses::new("posix_memalign");
static MEMALIGN: SizeClasses = SizeClasses::new("memalign");
static VALLOC: SizeClasses = SizeClasses::new("valloc");
static PVALLOC: SizeClasses = SizeClasses::new("pvalloc");
/// Asking the allocator for a block's size would cost more than many a `free`.
static FREE: AnySize = AnySize::new("free");

interpose! {
    fn free(block: *mut c_void) -> () => FREE(0), Default::default();
    fn malloc(size: usize) -> *mut c_void => MALLOC(size), NULL;
    fn calloc(count: usize, size: usize) -> *mut c_void => CALLOC(count.saturating_mul(size)), NULL;
    fn realloc(block: *mut c_void, size: usize) -> *mut c_void => REALLOC(size), NULL;
    fn aligned_alloc(alignment: usize, size: usize) -> *mut c_void => ALIGNED_ALLOC(size), NULL;
    fn posix_memalign(place: *mut *mut c_void, alignment: usize, size: usize) -> c_int => POSIX_MEMALIGN(size), ENOMEM;
    fn memalign(alignment: usize, size: usize) -> *mut c_void => MEMALIGN(size), NULL;
    fn valloc(size: usize) -> *mut c_void => VALLOC(size), NULL;
    fn pvalloc(size: usize) -> *mut c_void => PVALLOC(size), NULL;
}

/// The library's constructor. With no report to write, it measures nothing.
#[unsafe(no_mangle)]
extern "C" fn preload_start() {
    look_all_up();
    if variable(c"BAREPERF_REPORT").is_empty() {
        return;
    }
    match variable(c"BAREPERF_ONE_IN") {
        [] => {}
        text => match str::from_utf8(text).ok().and_then(|text| text.parse().ok()) {
            Some(one_in @ 1..) => ONE_IN.store(one_in, Relaxed),
            _ => complain(
                "BAREPERF_ONE_IN is ignored: it must be a whole number from 1 to 4294967295",
            ),
        },
    }
    // SAFETY: the name ends in a NUL, and `dlerror` takes nothing. A null handle stands for the whole program.
    if unsafe { !dlsym(NULL, c"bareperf_probes_set_up".as_ptr()).is_null() || dlerror().is_null() }
    {
        complain(
            "this program has probes of its own, whose report may replace that of its allocator",
        );
    }
    keep_clear_of_the_host();
    let options = Probes::options().histograms().slowest(SLOWEST_CALLS).attach_on_first_hit();
    if let Err(why) = options.set_up_from_env() {
        complain(why);
    }
}

fn variable(name: &CStr) -> &'static [u8] {
    // SAFETY: the result is null or a C string, and no other thread runs while constructors do.
    let value = unsafe { secure_getenv(name.as_ptr()).as_ref().map(|start| CStr::from_ptr(start)) };
    value.unwrap_or_default().to_bytes().trim_ascii()
}

fn complain(what: impl core::fmt::Display) {
    let mut line = [0u8; 256];
    // SAFETY: the buffer has that many bytes.
    let _ = writeln!(
        unsafe { crate::text::Message::new(line.as_mut_ptr().cast(), line.len()) },
        "bareperf: {what}"
    );
    let line = CStr::from_bytes_until_nul(&line).unwrap_or_default();
    let _ = without_fatal_writes(|| write_all(2, line.to_bytes()));
}
