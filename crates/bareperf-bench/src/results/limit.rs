//! `--limit EVENT=1%`.

use std::str::FromStr;

use super::figure::{BYTES, NANOSECONDS};

/// Each suffix, with the unit that it is a multiple of.
const SUFFIXES: [(&str, &str, f64); 12] = [
    ("ns", NANOSECONDS, 1.0),
    ("us", NANOSECONDS, 1e3),
    ("µs", NANOSECONDS, 1e3),
    ("ms", NANOSECONDS, 1e6),
    ("s", NANOSECONDS, 1e9),
    ("b", BYTES, 1.0),
    ("kb", BYTES, 1e3),
    ("mb", BYTES, 1e6),
    ("gb", BYTES, 1e9),
    ("kib", BYTES, 1024.0),
    ("mib", BYTES, 1_048_576.0),
    ("gib", BYTES, 1_073_741_824.0),
];

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Limit {
    pub(super) event: String,
    pub(super) bound: Bound,
    /// That of its suffix, if it has one.
    pub(super) unit: Option<&'static str>,
    pub(super) as_written: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Bound {
    RiseInPercent(f64),
    /// For a metric of which more is better.
    FallInPercent(f64),
    Rise(f64),
    Ceiling(f64),
}

impl Bound {
    pub(super) fn needs_a_reference(self) -> bool {
        !matches!(self, Self::Ceiling(_))
    }
}

impl Limit {
    pub(super) fn refused(&self, why: &str) -> anyhow::Error {
        super::bad_input(format!("--limit {}={}: {why}", self.event, self.as_written))
    }
}

impl FromStr for Limit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const FORMS: &str = "write a limit as instructions=1%, page-faults=+5, time=2ms or ipc=-2%, with one --limit for each";
        // An event's own terms have equals signs too.
        let (event, bound) = text.rsplit_once('=').ok_or(FORMS)?;
        let event = event.trim();
        let as_written = bound.trim();
        let digits =
            as_written.trim_end_matches(|letter: char| letter.is_alphabetic() || letter == '%');
        let suffix = as_written[digits.len()..].to_lowercase();
        let number: f64 = digits.trim().replace('_', "").parse().map_err(|_| FORMS)?;
        if event.is_empty() || event.contains('%') {
            return Err(FORMS.into());
        } else if !number.is_finite() || number.is_sign_negative() && suffix != "%" {
            return Err("a limit must be a number from 0 up, or a fall such as -2%".into());
        }
        let (unit, factor) = match SUFFIXES.iter().find(|(known, ..)| *known == suffix) {
            Some((_, unit, factor)) => (Some(*unit), *factor),
            None if suffix.is_empty() || suffix == "%" => (None, 1.0),
            None => {
                return Err(format!(
                    "`{suffix}` is no unit; use %, ns, us, ms, s, KB, MB, GB, KiB, MiB or GiB"
                ));
            }
        };
        let bound = match (suffix.as_str(), digits.starts_with('+')) {
            ("%", _) if number.is_sign_negative() => Bound::FallInPercent(-number),
            ("%", _) => Bound::RiseInPercent(number),
            (_, true) => Bound::Rise(number * factor),
            (_, false) => Bound::Ceiling(number * factor),
        };
        Ok(Self { event: event.into(), bound, unit, as_written: as_written.into() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_has_its_bound() {
        use Bound::*;
        let texts =
            ["a=0.5%", " a = +1 % ", "a=+5", "a=2_000", "a=1.5 MS", "a=+1KiB", "a=1e3", "a=-2%"];
        let bounds = [
            RiseInPercent(0.5),
            RiseInPercent(1.0),
            Rise(5.0),
            Ceiling(2000.0),
            Ceiling(1.5e6),
            Rise(1024.0),
            Ceiling(1000.0),
            FallInPercent(2.0),
        ];
        assert_eq!(texts.map(|text| text.parse::<Limit>().unwrap().bound), bounds);
        assert_eq!(
            "cpu/event=1,umask=2/=1%".parse::<Limit>().unwrap().event,
            "cpu/event=1,umask=2/"
        );
    }

    #[test]
    fn what_is_unclear_is_refused() {
        for text in [
            "a",
            "=1%",
            "a=",
            "a=%",
            "a=-1",
            "a=1,5%",
            "a=inf",
            "a=NaN",
            "a=1e999",
            "a=5k",
            "a=1%%",
            "a=1%,b=2%",
        ] {
            assert!(text.parse::<Limit>().is_err(), "{text}");
        }
    }
}
