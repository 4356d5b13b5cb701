//! The places in the program that have a probe.

use core::fmt::{self, Write};

use crate::store::{IdCell, SiteId};
use crate::{ProbeError, registry};

/// Which macro made a [`Site`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SiteKind {
    /// [`scope!`](crate::scope), [`region!`](crate::region) or [`Site::register`].
    Scope,
    /// [`branch!`](crate::branch).
    Branch,
}

/// Where a probe stands. Each site has a row in a report.
#[derive(Debug)]
// The linker's section is an array of these, so no static may get a greater alignment than this.
#[repr(C, align(32))]
pub struct Site {
    pub(crate) id: IdCell,
    pub(crate) line: u32,
    pub(crate) kind: SiteKind,
    pub(crate) function: Function,
    pub(crate) file: &'static str,
    pub(crate) label: Option<&'static str>,
    pub(crate) key: Option<SiteKey>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Function {
    /// Gives the path of a function nested in the probed one. No constant can yet.
    Around(fn() -> &'static str),
    Path(&'static str),
    /// The site was registered by name.
    None,
}

/// Which of a probe's rows a site is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SiteKey {
    /// `None` for the row of all the keys that are out of range, and for a key that is only text.
    pub(crate) index: Option<u32>,
    pub(crate) name: Option<&'static str>,
}

/// Stands in for every site while the probes are compiled out.
pub static INERT_SITE: Site = Site::built_in("");

impl Site {
    /// The most bytes in the name of a site that is [registered](Self::register).
    #[doc(hidden)]
    pub const MAX_NAME: usize = 256;

    #[doc(hidden)]
    pub const fn new(
        kind: SiteKind,
        nested_path: fn() -> &'static str,
        file: &'static str,
        line: u32,
        label: Option<&'static str>,
    ) -> Self {
        let function = Function::Around(nested_path);
        Self { id: IdCell::new(), line, kind, function, file, label, key: None }
    }

    /// A site of this crate's own.
    pub(crate) const fn built_in(label: &'static str) -> Self {
        let kind = SiteKind::Scope;
        let function = Function::None;
        Self { id: IdCell::new(), line: 0, kind, function, file: "", label: Some(label), key: None }
    }

    /// A site for each of `N - 1` keys, and a last one for any other.
    #[doc(hidden)]
    pub const fn for_keys<const N: usize>(self, names: &[&'static str]) -> [Self; N] {
        let mut sites = [const { Self::built_in("") }; N];
        let mut index = 0;
        while let Some((_, [site, rest @ ..])) = sites.split_at_mut_checked(index) {
            let name = match names.split_at_checked(index) {
                Some((_, [name, ..])) => Some(*name),
                _ => None,
            };
            let key =
                SiteKey { index: if rest.is_empty() { None } else { Some(index as u32) }, name };
            *site = Self { id: IdCell::new(), key: Some(key), ..self };
            index += 1;
        }
        sites
    }

    /// The site with a name that is known only at run time, for `scope!(site = ...)` and
    /// `region!(site = ...)`. The same name always gives the same site.
    ///
    /// ```
    /// use bareperf_probe::{Site, scope};
    ///
    /// let site = Site::register(format_args!("jit:loop{}", 17))?;
    /// scope!(site = site);
    /// # Ok::<(), bareperf_probe::ProbeError>(())
    /// ```
    ///
    /// It may come before set-up. It hashes the name, so keep the result for a hot path. Such a site
    /// has no function or file, and its line is 0.
    ///
    /// # Errors
    /// If the name is empty or has more than 256 bytes, if 65,536 sites have
    /// been registered, or if there is no memory.
    pub fn register(name: impl fmt::Display) -> Result<&'static Self, ProbeError> {
        if !crate::gate::ENABLED {
            return Ok(&INERT_SITE);
        }
        let mut text = heapless::String::<{ Self::MAX_NAME }>::new();
        if write!(text, "{name}").is_err() || text.is_empty() {
            return Err(ProbeError::BadSiteName);
        }
        registry::by_name(&text)
    }

    /// Every site that the linker gathered, whether or not it has been hit. A report also has those
    /// that were [registered](Self::register), and those of a Rust dylib that were hit.
    #[must_use]
    pub fn all() -> &'static [Self] {
        crate::section::sites()
    }

    /// Which macro made it.
    #[must_use]
    pub fn kind(&self) -> SiteKind {
        self.kind
    }

    /// The path of the function around it.
    #[must_use]
    pub fn function(&self) -> &'static str {
        let path = match self.function {
            Function::Around(nested_path) => nested_path(),
            Function::Path(path) => return path,
            Function::None => return "",
        };
        let mut function = path.strip_suffix("::bareperf_site").unwrap_or(path);
        while let Some(outer) = function.strip_suffix("::{{closure}}") {
            function = outer;
        }
        function
    }

    /// Its source file.
    #[must_use]
    pub fn file(&self) -> &'static str {
        self.file
    }

    /// Its line.
    #[must_use]
    pub fn line(&self) -> u32 {
        self.line
    }

    /// The label that it was given, or failing that the name of its key.
    #[must_use]
    pub fn label(&self) -> Option<&'static str> {
        self.label.or_else(|| self.key?.name)
    }

    /// The key whose row this is, if its probe has keys and this is not the row for all others.
    #[must_use]
    pub fn key(&self) -> Option<usize> {
        Some(self.key?.index? as usize)
    }

    /// Its id, which it gets now if it has none.
    #[inline]
    pub(crate) fn id(&'static self) -> Option<SiteId> {
        match self.id.get() {
            SiteId::UNASSIGNED => registry::assign_id(self),
            id => Some(id),
        }
    }

    /// Its name, and the key that follows it in brackets.
    fn name_and_key(&self) -> (&'static str, Option<SiteKey>) {
        match (self.label, self.key) {
            (None, Some(SiteKey { name: Some(name), .. })) => (name, None),
            (label, key) => (label.unwrap_or_else(|| self.function()), key),
        }
    }

    /// Whether it is displayed as `text`.
    pub(crate) fn is_named(&self, text: &str) -> bool {
        let (name, key) = self.name_and_key();
        let Some(rest) = text.strip_prefix(name) else { return false };
        let Some(key) = key else { return rest.is_empty() };
        let Some(rest) = rest.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) else {
            return false;
        };
        match (key.name, key.index) {
            (Some(name), _) => rest == name,
            (None, Some(index)) => rest.parse() == Ok(index),
            (None, None) => rest == SiteKey::OTHER,
        }
    }
}

impl SiteKey {
    const OTHER: &str = "other";
}

impl fmt::Display for SiteKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.name, self.index) {
            (None, Some(index)) => write!(f, "{index}"),
            (name, _) => f.write_str(name.unwrap_or(Self::OTHER)),
        }
    }
}

/// Its label, or failing that its function. A key follows in brackets, as in `alloc[small]`, but a
/// key's name stands alone if there is no label.
impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name_and_key() {
            (name, None) => f.pad(name),
            (name, Some(key)) => {
                let mut whole = heapless::String::<{ Self::MAX_NAME }>::new();
                match write!(whole, "{name}[{key}]") {
                    Ok(()) => f.pad(&whole),
                    Err(_) => write!(f, "{name}[{key}]"),
                }
            }
        }
    }
}

/// Lets a macro treat a number of keys and a list of their names alike.
#[derive(Clone, Copy, Debug)]
pub struct Keys<T>(pub T);

impl Keys<usize> {
    /// How many there are, and their names.
    pub const fn list(&self) -> (usize, &[&'static str]) {
        (self.0, &[])
    }
}

impl<const N: usize> Keys<[&'static str; N]> {
    /// How many there are, and their names.
    pub const fn list(&self) -> (usize, &[&'static str]) {
        (N, &self.0)
    }
}

impl<const N: usize> Keys<&[&'static str; N]> {
    /// How many there are, and their names.
    pub const fn list(&self) -> (usize, &[&'static str]) {
        (N, self.0)
    }
}

impl Keys<&[&'static str]> {
    /// How many there are, and their names.
    pub const fn list(&self) -> (usize, &[&'static str]) {
        (self.0.len(), self.0)
    }
}

/// The site of a key, among those from [`Site::for_keys`].
#[inline(always)]
pub fn site_of_key(sites: &'static [Site], key: usize) -> &'static Site {
    sites.get(key.min(sites.len().wrapping_sub(1))).unwrap_or(&registry::OVERFLOW)
}
