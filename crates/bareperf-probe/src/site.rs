//! The places in the program that have a probe.

use core::fmt;

/// Which macro made a [`Site`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SiteKind {
    /// [`scope!`](crate::scope).
    Scope,
    /// [`branch!`](crate::branch).
    Branch,
}

/// Where a probe stands.
#[derive(Debug)]
// A size that is a power of two spares each probe a multiplication.
#[repr(C, align(64))]
pub struct Site {
    kind: SiteKind,
    /// Gives the path of a function nested in the probed one. No constant can yet.
    nested_path: fn() -> &'static str,
    file: &'static str,
    line: u32,
    label: Option<&'static str>,
}

impl Site {
    #[doc(hidden)]
    pub const fn new(
        kind: SiteKind,
        nested_path: fn() -> &'static str,
        file: &'static str,
        line: u32,
        label: Option<&'static str>,
    ) -> Self {
        Self { kind, nested_path, file, line, label }
    }

    /// Every site in the program, whether or not it has been hit.
    #[inline(always)]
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
        let path = (self.nested_path)();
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

    /// The label that it was given.
    #[must_use]
    pub fn label(&self) -> Option<&'static str> {
        self.label
    }

    pub(crate) fn name(&self) -> &'static str {
        self.label.unwrap_or_else(|| self.function())
    }

    /// Its position in `sites`, which is [`all`](Self::all).
    #[inline(always)]
    pub(crate) fn index_in(&self, sites: &[Self]) -> usize {
        core::ptr::from_ref(self).addr().wrapping_sub(sites.as_ptr().addr()) / size_of::<Self>()
    }
}

/// Its label, or failing that its function.
impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
