//! A metric as text, before it is parsed.

/// Metrics that a [`Machine`](crate::Machine) can choose from, such as a `bareperf_vendor::MetricTable`.
pub trait Definitions: Sync {
    #[doc(hidden)]
    fn definition(&self, position: usize) -> Option<Definition<'_>>;
}

#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Definition<'a> {
    pub name: &'a str,
    pub formula: &'a str,
    /// The factor for the result. Another formula that names this metric gets it without.
    pub scale: f64,
    pub unit: &'a str,
    pub description: &'a str,
    /// With semicolons between.
    pub groups: &'a str,
    /// In the top-down tree, the metric that this is a part of, which is empty at the top.
    pub parent: Option<&'a str>,
    /// On a hybrid CPU, the PMU of the kind of core that it is for. Otherwise it is empty.
    pub core: &'a str,
}

impl<'a> Definition<'a> {
    #[must_use]
    pub const fn new(name: &'a str, formula: &'a str) -> Self {
        Self {
            name,
            formula,
            scale: 1.0,
            unit: "",
            description: "",
            groups: "",
            parent: None,
            core: "",
        }
    }

    pub(crate) fn is_in_group(&self, group: &str) -> bool {
        self.groups.split(';').any(|own| is_same_name(own.trim(), group))
    }
}

/// Letter case makes no difference, and nor does a hyphen for an underscore.
pub(crate) fn is_same_name(one: &str, other: &str) -> bool {
    let plain = |byte: u8| if byte == b'-' { b'_' } else { byte.to_ascii_lowercase() };
    one.len() == other.len() && one.bytes().map(plain).eq(other.bytes().map(plain))
}

/// perf puts `tma_` before the names of Intel's top-down metrics, and Intel does not.
pub(crate) fn without_tma(name: &str) -> &str {
    match name.split_at_checked(4) {
        Some((prefix, rest)) if is_same_name(prefix, "tma_") => rest,
        _ => name,
    }
}

/// Where a definition comes from, which is where the metrics that it names are looked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    User,
    Vendor,
    BuiltIn,
}
