//! Sites, and the scopes that are open on them.

use core::ffi::{c_char, c_void};
use core::mem::transmute;
use core::ptr;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use bareperf_probe::__private::{Declaration, ForeignKey, ForeignScope, Scope, current};
use bareperf_probe::{RecorderRef, Site};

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

/// A [`ForeignScope`], which comes back from a call in two registers.
#[derive(Clone, Copy)]
#[repr(C)]
#[allow(non_camel_case_types, reason = "its name in C")]
pub struct bareperf_closing_ {
    pub argument_: *const c_void,
    /// Null for none.
    pub function_: *const c_void,
}

#[repr(C)]
#[allow(non_camel_case_types, reason = "its name in C")]
pub struct bareperf_scope {
    pub closing_: bareperf_closing_,
    pub key_: u64,
}

const _: () = assert!(size_of::<ForeignKey>() == size_of::<u64>());

impl From<ForeignScope> for bareperf_closing_ {
    #[inline(always)]
    fn from(scope: ForeignScope) -> Self {
        // SAFETY: it is two pointers, with the function second.
        unsafe { transmute::<ForeignScope, Self>(scope) }
    }
}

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

type Enter = fn(&'static Site, u32, Option<u64>, Option<RecorderRef>) -> Scope;

#[inline(always)]
unsafe fn begin(
    enter: Enter,
    key_place: *mut u64,
    site: *mut bareperf_site,
    key: usize,
    tag: u64,
) -> bareperf_closing_ {
    let recorder = current().or_else(|| {
        setup::ensure();
        current()
    });
    // SAFETY: the site is null or as the header says, and the place is valid.
    unsafe {
        let scope = site.as_ref().and_then(|site| {
            Some(enter(site.row(key)?, site.one_in, (tag != 0).then_some(tag), recorder))
        });
        ForeignScope::from_scope(scope, &mut *key_place.cast()).into()
    }
}

/// Only the macros call this and the next two, and never with null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bareperf_block_(
    key_place: *mut u64,
    site: *mut bareperf_site,
) -> bareperf_closing_ {
    // SAFETY: the macro passes its own variables.
    unsafe {
        if let Some(row) = (*site).only_row_.load(Acquire).cast::<Site>().as_ref()
            && let Some(scope) = ForeignScope::open(row, &mut *key_place.cast())
        {
            return scope.into();
        }
        bareperf_block_with_(key_place, site, 0, 0)
    }
}

#[unsafe(no_mangle)]
#[inline(never)]
pub unsafe extern "C" fn bareperf_block_with_(
    key_place: *mut u64,
    site: *mut bareperf_site,
    key: usize,
    tag: u64,
) -> bareperf_closing_ {
    // SAFETY: the macro passes its own variable, and a site as the header says.
    unsafe { begin(Scope::enter_one_in, key_place, site, key, tag) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bareperf_block_end_(closing: bareperf_closing_, key: u64) {
    // SAFETY: both came from one begin, and are used once.
    unsafe {
        transmute::<bareperf_closing_, ForeignScope>(closing)
            .close(transmute::<u64, ForeignKey>(key))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bareperf_scope_begin(
    scope: *mut bareperf_scope,
    site: *mut bareperf_site,
    key: usize,
    tag: u64,
) {
    if !scope.is_null() {
        // SAFETY: each pointer is as the header says.
        unsafe {
            (*scope).closing_ = begin(Scope::as_region, &raw mut (*scope).key_, site, key, tag)
        };
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bareperf_scope_end(scope: *mut bareperf_scope) {
    // SAFETY: it is null, has been begun, or is all zeros. Clearing the function makes a second end harmless.
    unsafe {
        if let Some(scope) = scope.as_mut().filter(|scope| !scope.closing_.function_.is_null()) {
            let closing = scope.closing_;
            scope.closing_.function_ = ptr::null();
            bareperf_block_end_(closing, scope.key_);
        }
    }
}
