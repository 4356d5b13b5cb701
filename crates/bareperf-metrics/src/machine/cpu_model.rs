//! Which CPU it is.

use bareperf_linux::file;

#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CpuModel {
    /// Of family 6.
    Intel {
        model: u32,
    },
    Amd {
        family: u32,
        model: u32,
    },
    /// The revision is 0x12 for r1p2.
    Arm {
        implementer: u32,
        part: u32,
        revision: u32,
    },
    Other,
}

impl CpuModel {
    /// From `GenuineIntel-6-8F`, or from Arm's main id register, whole as in `0x410fd493` or short as in `0x41d49`.
    #[must_use]
    pub fn named(id: &str) -> Option<Self> {
        let id = id.trim();
        if let Some(hex) = id.strip_prefix("0x").or(id.strip_prefix("0X")) {
            let id = u32::try_from(u64::from_str_radix(hex, 16).ok()?).ok()?;
            return Some(match id >> 20 {
                0 => Self::Arm { implementer: id >> 12, part: id & 0xfff, revision: 0 },
                _ => Self::Arm {
                    implementer: id >> 24,
                    part: id >> 4 & 0xfff,
                    revision: id >> 16 & 0xf0 | id & 0xf,
                },
            });
        }
        let mut parts = id.split('-');
        let vendor = parts.next()?;
        Some(Self::x86(
            vendor,
            parts.next()?.parse().ok()?,
            u32::from_str_radix(parts.next()?, 16).ok()?,
        ))
    }

    fn x86(vendor: &str, family: u32, model: u32) -> Self {
        match family {
            6 if vendor.eq_ignore_ascii_case("GenuineIntel") => Self::Intel { model },
            _ if vendor.eq_ignore_ascii_case("AuthenticAMD") => Self::Amd { family, model },
            _ => Self::Other,
        }
    }

    /// That of the CPU with this number, as `/proc/cpuinfo` tells.
    pub(super) fn of_this_machine(cpu: u32) -> Option<Self> {
        const FIELDS: [&str; 6] =
            ["cpu family", "model", "CPU implementer", "CPU part", "CPU variant", "CPU revision"];
        let mut numbers = [None; FIELDS.len()];
        let mut vendor = heapless::String::<16>::new();
        let mut is_wanted = false;
        let read = file::lines("/proc/cpuinfo", &[], &mut |line| {
            let Some((name, value)) =
                str::from_utf8(line).ok().and_then(|line| line.split_once(':'))
            else {
                return;
            };
            let name = name.trim();
            let value = value.trim();
            let number = value
                .strip_prefix("0x")
                .map_or_else(|| value.parse().ok(), |hex| u32::from_str_radix(hex, 16).ok());
            if name == "processor" {
                // A container may not list that one.
                is_wanted = number == Some(cpu) || numbers == [None; _];
            } else if is_wanted && name == "vendor_id" {
                vendor = value.try_into().unwrap_or_default();
            } else if is_wanted
                && let Some((_, place)) =
                    FIELDS.iter().zip(&mut numbers).find(|(field, _)| **field == name)
            {
                *place = number;
            }
        });
        read.ok()?;
        match numbers {
            [Some(family), Some(model), ..] => Some(Self::x86(&vendor, family, model)),
            [_, _, Some(implementer), Some(part), Some(variant), Some(revision)] => {
                Some(Self::Arm { implementer, part, revision: variant << 4 | revision })
            }
            _ => None,
        }
    }

    /// Whether it is the CPU of this id, or on Arm a later revision of it.
    pub(crate) fn is_at_least(self, id: &str) -> Option<bool> {
        Some(match (self, Self::named(id)?) {
            (
                Self::Arm { implementer, part, revision },
                Self::Arm { implementer: theirs, part: their_part, revision: first },
            ) => (implementer, part) == (theirs, their_part) && revision >= first,
            (this, other) => this == other,
        })
    }
}
