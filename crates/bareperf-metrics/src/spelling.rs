//! The ways in which vendors and perf write one event.

use core::fmt::{self, Display};

/// Intel's names, with those that Linux gives the same events.
const INTEL_NAMES: [(&str, &str); 9] = [
    ("TOPDOWN.SLOTS", "slots"),
    ("PERF_METRICS.RETIRING", "topdown-retiring"),
    ("PERF_METRICS.BAD_SPECULATION", "topdown-bad-spec"),
    ("PERF_METRICS.FRONTEND_BOUND", "topdown-fe-bound"),
    ("PERF_METRICS.BACKEND_BOUND", "topdown-be-bound"),
    ("PERF_METRICS.HEAVY_OPERATIONS", "topdown-heavy-ops"),
    ("PERF_METRICS.BRANCH_MISPREDICTS", "topdown-br-mispredict"),
    ("PERF_METRICS.FETCH_LATENCY", "topdown-fetch-lat"),
    ("PERF_METRICS.MEMORY_BOUND", "topdown-mem-bound"),
];

/// Each term that a formula may add to an event, with Intel's suffix for it. The longer suffixes come first.
const TERMS: [(&str, &str); 7] = [
    ("offcore_rsp", "ocr_msr_val="),
    ("eq", "eq"),
    ("cmask", "c"),
    ("edge", "e"),
    ("inv", "i"),
    ("umask", "u"),
    ("percore", "percore"),
];
const CMASK: usize = 2;
const PER_CORE: usize = 6;

/// An event's name in parts, from `cpu/NAME,cmask=1/u` or from `NAME:c1:USER`.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Spelling<'a> {
    pub pmu: Option<&'a str>,
    pub base: &'a str,
    pub(crate) terms: [Option<u64>; TERMS.len()],
    /// perf's letters.
    pub modifiers: &'a str,
}

fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(hex) => u64::from_str_radix(hex, 16).ok(),
        None => text.parse().ok(),
    }
}

fn after<'a>(prefix: &str, text: &'a str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}

impl<'a> Spelling<'a> {
    /// `None` for any other shape, such as a tracepoint's.
    #[must_use]
    pub fn of(text: &'a str) -> Option<Self> {
        let mut this = Self { pmu: None, base: "", terms: [None; _], modifiers: "" };
        if let Some((pmu, rest)) = text.split_once('/') {
            let (inside, modifiers) = rest.split_once('/')?;
            let mut parts = inside.split(',');
            this = Self {
                pmu: Some(pmu),
                base: parts.next()?,
                modifiers: modifiers.trim_start_matches(':'),
                ..this
            };
            for part in parts {
                let (term, value) = part.split_once('=').unwrap_or((part, "1"));
                let position =
                    TERMS.iter().position(|(known, _)| known.eq_ignore_ascii_case(term))?;
                *this.terms.get_mut(position)? = Some(number(value)?);
            }
            // perf prints a narrowed event of a PMU as `cpu/NAME:u/`.
            if let Some((base, modifiers)) = this.base.split_once(':') {
                this = Self { base, modifiers, ..this };
            }
        } else {
            let mut parts = text.split(':');
            this.base = parts.next()?;
            for suffix in parts {
                this.add_suffix(suffix)?;
            }
        }
        if let Some((_, name)) =
            INTEL_NAMES.iter().find(|(intels, _)| intels.eq_ignore_ascii_case(this.base))
        {
            this.base = name;
        } else if this.pmu.is_none() && this.base == "TSC" {
            this = Self { pmu: Some("msr"), base: "tsc", ..this };
        }
        let is_plain = |text: &str| {
            text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
        };
        let are_modifiers = bareperf_core::names::are_modifiers(this.modifiers);
        (is_plain(this.base) && this.pmu.is_none_or(is_plain) && are_modifiers).then_some(this)
    }

    fn add_suffix(&mut self, suffix: &'a str) -> Option<()> {
        let is = |word: &str| suffix.eq_ignore_ascii_case(word);
        let term = TERMS.iter().zip(&mut self.terms).find_map(|((_, prefix), term)| {
            let value = after(prefix, suffix)?;
            Some((term, if *prefix == "percore" && value.is_empty() { 1 } else { number(value)? }))
        });
        match term {
            Some((term, value)) => *term = Some(value),
            // That only says to lead the group, which the plan sees to.
            None if is("perf_metrics") => {}
            None if is("sup") || is("k") => self.modifiers = "k",
            None if is("user") || is("u") => self.modifiers = "u",
            None if self.modifiers.is_empty() => self.modifiers = suffix,
            None => return None,
        }
        Some(())
    }

    /// Whether both have the same terms.
    #[must_use]
    pub fn has_the_terms_of(&self, other: &Spelling<'_>) -> bool {
        self.terms == other.terms
    }

    /// Its code, if it is `slots` or a byte of Intel's metrics register.
    pub(crate) fn top_down_code(&self) -> Option<u64> {
        let position =
            INTEL_NAMES.iter().position(|(_, name)| name.eq_ignore_ascii_case(self.base))?;
        Some(position.checked_sub(1).map_or(0x0400, |byte| 0x8000 | (byte as u64) << 8))
    }

    pub(crate) fn is_per_core(&self) -> bool {
        self.terms[PER_CORE].is_some()
    }

    pub(crate) fn has_terms(&self) -> bool {
        self.terms.iter().any(Option::is_some)
    }

    /// What its terms add to an x86 event's code, unless there are others than a counter mask.
    pub(crate) fn added_bits(&self) -> Option<u64> {
        let mut others = self.terms;
        let mask = others[CMASK].take().unwrap_or(0);
        (mask <= 0xff && others.iter().all(Option::is_none)).then_some(mask << 24)
    }
}

/// As perf takes it. Terms need a PMU.
impl Display for Spelling<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { base, modifiers, .. } = self;
        let Some(pmu) = self.pmu else {
            return write!(f, "{base}{}{modifiers}", if modifiers.is_empty() { "" } else { ":" });
        };
        write!(f, "{pmu}/{base}")?;
        for ((term, _), value) in TERMS.iter().zip(self.terms) {
            value.map_or(Ok(()), |value| write!(f, ",{term}={value:#x}"))?;
        }
        write!(f, "/{modifiers}")
    }
}
