//! Giving each site an id, which is its position in every table of the store.
//!
//! This crate's own sites come first. Those of the linker's section follow in its order, so threads
//! that race for one agree. The rest are registered at run time, in a hash table that only grows. It
//! has those that users name, and a copy of each site from another linker section, such as a Rust
//! dylib's. The copy keeps a report safe if that library is unloaded.

use core::ptr;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use crate::site::{Function, SiteKey};
use crate::store::{Arena, IdCell, Link, SiteId};
use crate::{ProbeError, Site};

const MAX_REGISTERED: usize = 1 << 16;
const BUCKETS: usize = 1 << 12;

/// Holds what must outlast a fork.
pub(crate) static KEPT: Arena<false> = Arena::new();

/// Takes the hits of a dylib's sites that could not be registered.
pub(crate) static OVERFLOW: Site = Site::built_in("(sites past the limit)");
/// An empty scope, and one around it, which measure the overhead.
pub(crate) static EMPTY_SCOPE: Site = Site::built_in("");
pub(crate) static SCOPE_AROUND_IT: Site = Site::built_in("");
/// For the turns of tasks that have no site.
pub(crate) static OWNERLESS: Site = Site::built_in("");

static BUILT_IN: [&Site; 4] = [&EMPTY_SCOPE, &SCOPE_AROUND_IT, &OWNERLESS, &OVERFLOW];
/// No site has the id 0.
const FIRST_BUILT_IN: usize = 1;
const FIRST_IN_SECTION: usize = FIRST_BUILT_IN + BUILT_IN.len();

static REGISTERED: AtomicUsize = AtomicUsize::new(0);
static TABLE: Link<[Link<Entry>; BUCKETS]> = Link::new();

struct Entry {
    site: Site,
    /// The address of the site or span that this stands for, or 0.
    original: usize,
    /// For a span: how many keys have rows.
    keys: AtomicUsize,
    next: Link<Entry>,
}

/// Every id is below this.
pub(crate) fn site_capacity() -> usize {
    FIRST_IN_SECTION + Site::all().len() + MAX_REGISTERED
}

/// Whether no report lists the site.
#[inline]
pub(crate) fn is_hidden(site: SiteId) -> bool {
    site.index() < FIRST_IN_SECTION - 1
}

/// Each site that a report may list, with the index of its id.
pub(crate) fn sites() -> impl Iterator<Item = (usize, &'static Site)> {
    let overflow =
        (OVERFLOW.id.get() != SiteId::UNASSIGNED).then_some((FIRST_IN_SECTION - 1, &OVERFLOW));
    let buckets = TABLE.get().into_iter().flatten();
    let entries = buckets.flat_map(|bucket| bucket.iter(|entry| &entry.next));
    let registered = entries.map(|entry| (entry.site.id.get().index(), &entry.site));
    overflow.into_iter().chain((FIRST_IN_SECTION..usize::MAX).zip(Site::all())).chain(registered)
}

/// The index that [`sites`] gives with a site.
pub(crate) fn index_of(site: &Site) -> usize {
    Site::all()
        .element_offset(site)
        .map_or(site.id.get().index(), |position| FIRST_IN_SECTION + position)
}

#[cold]
pub(crate) fn assign_id(site: &'static Site) -> Option<SiteId> {
    let id = if let Some(position) = Site::all().element_offset(site) {
        SiteId::new(FIRST_IN_SECTION + position)?
    } else if let Some(position) = BUILT_IN.iter().position(|own| ptr::eq(*own, site)) {
        SiteId::new(FIRST_BUILT_IN + position)?
    } else {
        copy_of(site).unwrap_or(&OVERFLOW).id()?
    };
    site.id.set(id);
    Some(id)
}

pub(crate) fn by_name(name: &str) -> Result<&'static Site, ProbeError> {
    let is_it = |entry: &Entry| entry.original == 0 && entry.site.label == Some(name);
    Ok(&find_or_add(0, name, &is_it, &|| Some(Site::built_in(KEPT.keep_text(name)?)))?.site)
}

fn copy_of(site: &'static Site) -> Result<&'static Site, ProbeError> {
    let original = ptr::from_ref(site).addr();
    // Another library may since have been loaded at that address.
    let is_it = |entry: &Entry| {
        let copy = &entry.site;
        entry.original == original
            && (copy.line, copy.file, copy.label()) == (site.line, site.file, site.label())
    };
    let keep = |text: Option<&str>| text.map_or(Some(None), |text| KEPT.keep_text(text).map(Some));
    let copy = || {
        let key = match site.key {
            Some(key) => Some(SiteKey { name: keep(key.name)?, ..key }),
            None => None,
        };
        Some(Site {
            id: IdCell::new(),
            function: Function::Path(KEPT.keep_text(site.function())?),
            file: KEPT.keep_text(site.file)?,
            label: keep(site.label)?,
            key,
            ..*site
        })
    };
    Ok(&find_or_add(original, "", &is_it, &copy)?.site)
}

/// Where a span of `tracing` is made.
#[derive(Clone, Copy, Debug)]
pub struct SpanSite {
    /// Not 0, and the same only for spans of one place.
    pub address: usize,
    /// Its name.
    pub name: &'static str,
    /// Its module.
    pub module: &'static str,
    /// Its source file.
    pub file: &'static str,
    /// Its line.
    pub line: u32,
}

/// The row for a span, or for one of its keys. Keys past the limits share a row.
pub fn site_of_span(span: SpanSite, key: Option<&str>) -> &'static Site {
    const MAX_KEYS: usize = 256;
    let has_key = |entry: &Entry, key: Option<Option<&str>>| {
        entry.original == span.address && entry.site.key.map(|key| key.name) == key
    };
    let add = |key: Option<Option<&str>>| {
        let make = || {
            let key = match key {
                Some(Some(name)) => {
                    Some(SiteKey { index: None, name: Some(KEPT.keep_text(name)?) })
                }
                other => other.map(|_| SiteKey { index: None, name: None }),
            };
            let function = Function::Path(span.module);
            Some(Site {
                function,
                file: span.file,
                line: span.line,
                key,
                ..Site::built_in(span.name)
            })
        };
        find_or_add(
            span.address,
            key.flatten().unwrap_or_default(),
            &|entry| has_key(entry, key),
            &make,
        )
        .ok()
    };
    let entry = match key {
        _ if !crate::gate::ENABLED => None,
        None => add(None),
        Some(key) => {
            let entries = bucket(span.address, key)
                .into_iter()
                .flat_map(|bucket| bucket.iter(|entry| &entry.next));
            { entries }.find(|entry| has_key(entry, Some(Some(key)))).or_else(|| {
                let others = add(Some(None))?;
                let has_room =
                    key.len() <= Site::MAX_NAME && others.keys.fetch_add(1, Relaxed) < MAX_KEYS;
                if has_room { add(Some(Some(key))) } else { Some(others) }
            })
        }
    };
    entry.map_or(&OVERFLOW, |entry| &entry.site)
}

fn find_or_add(
    original: usize,
    text: &str,
    is_it: &dyn Fn(&Entry) -> bool,
    make: &dyn Fn() -> Option<Site>,
) -> Result<&'static Entry, ProbeError> {
    let bucket = bucket(original, text).ok_or(ProbeError::NoMemory)?;
    let mut made = None;
    loop {
        let head = bucket.get();
        let mut entries = core::iter::successors(head, |entry| entry.next.get());
        // If another thread has just added the same site, ours is never used.
        if let Some(entry) = entries.find(|entry| is_it(entry)) {
            return Ok(entry);
        }
        let entry = match made {
            Some(entry) => entry,
            None => *made.insert(new_entry(original, make)?),
        };
        if let Some(head) = head {
            entry.next.set(head);
        }
        if bucket.replace(head, entry) {
            return Ok(entry);
        }
    }
}

fn bucket(original: usize, text: &str) -> Option<&'static Link<Entry>> {
    if TABLE.get().is_none() {
        TABLE.replace(None, KEPT.zeros()?);
    }
    // FNV-1a, whose high bits are the better ones.
    let hash =
        original.to_ne_bytes().iter().chain(text.as_bytes()).fold(0x811c_9dc5_u32, |hash, byte| {
            (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193)
        });
    TABLE.get()?.get((hash ^ hash >> 16) as usize % BUCKETS)
}

fn new_entry(
    original: usize,
    make: &dyn Fn() -> Option<Site>,
) -> Result<&'static Entry, ProbeError> {
    let full = ProbeError::Full { capacity: MAX_REGISTERED };
    let one_more = |count: usize| (count < MAX_REGISTERED).then_some(count + 1);
    let position = REGISTERED.fetch_update(Relaxed, Relaxed, one_more).map_err(|_| full)?;
    let site = make().ok_or(ProbeError::NoMemory)?;
    site.id.set(SiteId::new(FIRST_IN_SECTION + Site::all().len() + position).ok_or(full)?);
    KEPT.keep(Entry { site, original, keys: AtomicUsize::new(0), next: Link::new() })
        .ok_or(ProbeError::NoMemory)
}
