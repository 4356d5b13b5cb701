//! Sites, and the scopes that are open on them.

use core::ffi::{c_char, c_void};
use core::mem::MaybeUninit;
use core::ptr;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use bareperf_probe::__private::{Declaration, Scope, current};
use bareperf_probe::Site;

use crate::status::{self, *};
use crate::{setup, text};

pub const BAREPERF_MAX_KEYS: u32 = 4096;

#[repr(C)]
#[allow(non_camel_case_types, reason = "its name in C")]
pub struct bareperf_site {
    /// The first of its rows, once they are made.
    pub rows_: AtomicPtr<c_void>,
    /// The same, if it has no keys and every call is measured.
    pub only_row_: AtomicPtr<c_void>,
    pub size: u32,
    pub line: u32,
    pub name: *const c_char,
    pub function: *const c_char,
    pub file: *const c_char,
    pub key_names: *const *const c_char,
    pub keys: u32,
    pub one_in: u32,
}

/// Room for a [`Scope`]. Zeros are one that measures nothing.
#[repr(C)]
#[allow(non_camel_case_types, reason = "its name in C")]
pub struct bareperf_scope {
    pub state_: MaybeUninit<[u64; 4]>,
}

// SAFETY: the compiler rejects this if zeros are not valid.
const _: () = core::mem::forget(unsafe { core::mem::zeroed::<Scope>() });
const _: () = assert!(size_of::<Scope>() <= size_of::<bareperf_scope>());

impl bareperf_site {
    /// The row of a key. `None` if the site is not valid, or there is no memory.
    pub(crate) unsafe fn row(&self, key: usize) -> Option<&'static Site> {
        let mut rows = self.rows_.load(Acquire);
        if rows.is_null() {
            // SAFETY: the caller's promise.
            rows = unsafe { self.make_rows() }?;
        }
        // SAFETY: there is a row for each key, and one more.
        Some(unsafe { &*rows.cast::<Site>().add(key.min(self.keys())) })
    }

    /// Keys past the limit share the row for all others.
    fn keys(&self) -> usize {
        self.keys.min(BAREPERF_MAX_KEYS) as usize
    }

    #[cold]
    unsafe fn make_rows(&self) -> Option<*mut c_void> {
        if (self.size as usize) < size_of::<Self>() {
            return None;
        }
        // SAFETY: each pointer is null, or as the header says.
        let made = unsafe {
            let declaration = Declaration {
                label: text::lenient(self.name)?,
                function: text::lenient(self.function).unwrap_or_default(),
                file: text::lenient(self.file).unwrap_or_default(),
                line: self.line,
                keys: self.keys() as u32,
            };
            let name_of = |key: u32| {
                text::lenient(*self.key_names.as_ref().map(|_| self.key_names.add(key as usize))?)
            };
            declaration.sites(name_of)?.as_ptr().cast_mut().cast()
        };
        // If another thread was quicker, ours are never hit, and so never shown.
        let rows = self
            .rows_
            .compare_exchange(ptr::null_mut(), made, AcqRel, Acquire)
            .err()
            .unwrap_or(made);
        if self.keys == 0 && self.one_in <= 1 {
            self.only_row_.store(rows, Release);
        }
        Some(rows)
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bareperf_site_register(
    site: *mut bareperf_site,
    name: *const c_char,
) -> Status {
    if site.is_null() || name.is_null() {
        return BAREPERF_ERROR_BAD_ARGUMENT;
    }
    // SAFETY: it is a C string.
    let row = unsafe { text::strict(name) }
        .ok_or(BAREPERF_ERROR_BAD_NAME)
        .and_then(|name| Site::register(name).map_err(of_probes));
    let first = row.map_or(ptr::null_mut(), |row| ptr::from_ref(row).cast_mut().cast());
    let registered = bareperf_site {
        rows_: AtomicPtr::new(first),
        only_row_: AtomicPtr::new(first),
        size: size_of::<bareperf_site>() as u32,
        line: 0,
        name: ptr::null(),
        function: ptr::null(),
        file: ptr::null(),
        key_names: ptr::null(),
        keys: 0,
        one_in: 1,
    };
    // SAFETY: the caller lends the place.
    unsafe { site.write(registered) };
    status::of(row.map(drop))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bareperf_scope_begin(
    scope: *mut bareperf_scope,
    site: *mut bareperf_site,
) {
    // SAFETY: each pointer is null, or as the header says. Two that share a bit are not null.
    unsafe {
        if scope.addr() & site.addr() != 0
            && let Some(row) = (*site).only_row_.load(Acquire).cast::<Site>().as_ref()
            && let Some(entered) = Scope::enter_if_attached(row)
        {
            return scope.cast::<Scope>().write(entered);
        }
        bareperf_scope_begin_with(scope, site, 0, 0);
    }
}

#[unsafe(no_mangle)]
#[inline(never)]
pub unsafe extern "C" fn bareperf_scope_begin_with(
    scope: *mut bareperf_scope,
    site: *mut bareperf_site,
    key: usize,
    tag: u64,
) {
    if scope.is_null() {
        return;
    }
    let recorder = current().or_else(|| {
        setup::ensure();
        current()
    });
    // SAFETY: each pointer is null, or as the header says.
    unsafe {
        let entered = match site.as_ref().and_then(|site| Some((site.row(key)?, site.one_in))) {
            Some((row, one_in)) => {
                Scope::enter_one_in(row, one_in, (tag != 0).then_some(tag), recorder)
            }
            None => Scope::NONE,
        };
        scope.cast::<Scope>().write(entered);
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bareperf_scope_end(scope: *mut bareperf_scope) {
    // SAFETY: it is null, has been begun, or is all zeros.
    if let Some(scope) = unsafe { scope.cast::<Scope>().as_mut() } {
        scope.close_on_any_thread();
    }
}
